from sqlmigrate_runner.database.dialects.sqlite import catalog

from . import used


def read(session, only=None):
    used("catalog")
    return catalog.read(session, only)
