from sqlmigrate_runner.database.dialects.generic import state

from . import used


class AcmeState(state.STATE):
    def prepare(self, program):
        used("state")


STATE = AcmeState
