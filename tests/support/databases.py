"""An empty database for one test, and the ways to look into it that do not go through the runner."""

import importlib
import os
import sqlite3
import subprocess
import uuid
from contextlib import closing
from urllib.parse import unquote, urlsplit

from .servers import Missing, program


def driver(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"the driver {name} is not installed") from None


class Database:
    """`kind` is postgres, mariadb, mysql or sqlite; `family` calls MariaDB mysql."""

    def __init__(self):
        self._lent = []

    def connect(self, name=None, **options):
        """A connection in autocommit mode unless told otherwise, closed after the test."""
        self._lent.append(self._connect(name or self.drivers[0], **options))
        return self._lent[-1]

    def rows(self, *statements):
        """Runs statements on a fresh connection and returns the last one's rows."""
        with closing(self._connect(self.drivers[0])) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    execute = rows

    def column(self, query):
        return [row[0] for row in self.rows(query)]

    def value(self, query):
        return self.rows(query)[0][0]

    def tables(self):
        """The tables that are not the runner's."""
        return {name for name in self.all_tables() if not name.startswith("sqlmigrate_versions")}

    def all_tables(self):
        return set(self.column(self.tables_query))

    def versions(self):
        if "sqlmigrate_versions" not in self.all_tables():
            return []
        return self.column("SELECT version FROM sqlmigrate_versions ORDER BY applied_order")

    def load(self, path):
        """Runs a file with the server's own client."""
        with open(path, "rb") as file:
            self._run(self.client_command(), stdin=file)

    def dump(self, *options):
        return self._run(self.dump_command(*options))

    def _run(self, command, **options):
        done = subprocess.run(command, capture_output=True, env={**os.environ, **self.client_env}, **options)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    def drop(self):
        for connection in self._lent:
            try:
                connection.close()
            except Exception as error:  # the test closed or broke it
                print(f"closing: {error!r}")


class SQLite(Database):
    kind = family = "sqlite"
    drivers = ("sqlite3",)
    client_env = {}
    tables_query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"

    def __init__(self, folder):
        super().__init__()
        self.name = str(folder / f"{uuid.uuid4().hex[:8]}.db")
        self.url = self.sqlalchemy_url = f"sqlite:///{self.name}"
        self.django = {"ENGINE": "django.db.backends.sqlite3", "NAME": self.name}

    def _connect(self, name, autocommit=True, **options):
        level = None if autocommit else ""
        return sqlite3.connect(self.name, isolation_level=level, check_same_thread=False, timeout=30, **options)

    def sleep(self, seconds):
        count = int(seconds * 8e6)
        return f"SELECT (WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < {count}) SELECT max(n) FROM c)"  # noqa: E501

    def client_command(self):
        return [program("sqlite", "sqlite3"), "-bail", self.name]

    def dump_command(self, *options):
        return [program("sqlite", "sqlite3"), self.name, " ".join([".dump", *options])]


class OnServer(Database):
    def __init__(self, kind, server_url, name=None):
        super().__init__()
        self.kind, self.server = kind, urlsplit(server_url)
        self.user, self.password = unquote(self.server.username), unquote(self.server.password or "")
        self.name = name or f"t_{uuid.uuid4().hex[:12]}"
        self.url = self.server._replace(path=f"/{self.name}").geturl()
        self.sqlalchemy_url = f"{self.sqlalchemy_scheme}://{self.url.partition('://')[2]}"
        self.django = {
            "ENGINE": f"django.db.backends.{self.django_backend}",
            "NAME": self.name,
            "USER": self.user,
            "PASSWORD": self.password,
            "HOST": self.server.hostname,
            "PORT": self.server.port,
        }
        self.administer(f"CREATE DATABASE {self.name}")

    def administer(self, statement):
        with closing(self._connect(self.drivers[0], database=self.server.path[1:])) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    @property
    def address(self):
        return {"host": self.server.hostname, "port": self.server.port, "user": self.user, "password": self.password}


class Postgres(OnServer):
    family = "postgres"
    drivers = ("psycopg", "psycopg2")
    sqlalchemy_scheme, django_backend = "postgresql+psycopg", "postgresql"
    client_env = {}
    tables_query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"

    def _connect(self, name, autocommit=True, database=None, **options):
        connection = driver(name).connect(dbname=database or self.name, **{**self.address, **options})
        connection.autocommit = autocommit
        return connection

    def sleep(self, seconds):
        return f"SELECT pg_sleep({seconds})"

    def client_command(self):
        return [program("postgres", "psql"), "-X", "-q", "-v", "ON_ERROR_STOP=1", self.url]

    def dump_command(self, *options):
        return [program("postgres", "pg_dump"), *options, self.url]

    def drop(self):
        super().drop()
        self.administer(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")


class MySQL(OnServer):
    family = "mysql"
    sqlalchemy_scheme, django_backend = "mysql+pymysql", "mysql"
    tables_query = (
        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'"
    )

    @property
    def drivers(self):
        """Most tests use the first, so that between them the two servers cover both."""
        return ("MySQLdb", "pymysql") if self.kind == "mariadb" else ("pymysql", "MySQLdb")

    def _connect(self, name, autocommit=True, database=None, **options):
        options = {"charset": "utf8mb4", **self.address, **options}
        return driver(name).connect(database=database or self.name, autocommit=autocommit, **options)

    def sleep(self, seconds):
        return f"SELECT SLEEP({seconds})"

    @property
    def client_env(self):
        return {"MYSQL_PWD": self.password}

    def _tool(self, name):
        address = [f"-h{self.server.hostname}", f"-P{self.server.port}", f"-u{self.user}"]
        return [program(self.kind, name), "--no-defaults", "--default-character-set=utf8mb4", *address]

    def client_command(self):
        return [*self._tool(self.kind), self.name]

    def dump_command(self, *options):
        return [*self._tool("mysqldump" if self.kind == "mysql" else "mariadb-dump"), *options, self.name]

    def drop(self):
        super().drop()
        for (session,) in self.administer(f"SELECT id FROM information_schema.processlist WHERE db = '{self.name}'"):
            try:
                self.administer(f"KILL {session}")
            except driver(self.drivers[0]).OperationalError as error:  # it ended by itself
                print(f"ending a session: {error!r}")
        self.administer(f"DROP DATABASE IF EXISTS {self.name}")


ON_SERVERS = {"postgres": Postgres, "mariadb": MySQL, "mysql": MySQL}
