"""A PostgreSQL server that streams from another."""

from .servers import Postgres, program


class Standby(Postgres):
    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def install(self):
        options = "-D data --write-recovery-conf --checkpoint=fast --no-sync --no-manifest"
        self.prepare(program("postgres", "pg_basebackup"), "-d", self.primary.url, *options.split())

    def url_for(self, url):
        return url.replace(f":{self.primary.port}/", f":{self.port}/")
