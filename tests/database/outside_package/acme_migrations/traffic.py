from sqlmigrate_runner.database.dialects.generic import traffic

from . import used


class AcmeTraffic(traffic.TRAFFIC):
    def start_file(self, *, in_transaction):
        used("traffic")


TRAFFIC = AcmeTraffic
