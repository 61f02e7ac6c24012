"""The one list of the databases and drivers that the runner knows, and of where other packages offer theirs.

Nothing is imported until it is asked for. Ours come first, since reading the entry points is slow.
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple, TypeVar

from ..errors import UsageError
from .dialect import Dialect
from .drivers import Driver

T = TypeVar("T")

DIALECTS_GROUP = "sqlmigrate_runner.dialects"
DRIVERS_GROUP = "sqlmigrate_runner.drivers"
RULES_GROUP = "sqlmigrate_runner.guard"


class Database(NamedTuple):
    # Its package in `database.dialects`.
    dialect: str
    # Its module in `guard.dialects`, if lint has rules for it.
    rules: str | None = None
    aliases: tuple[str, ...] = ()


DATABASES = {
    "postgres": Database("postgres", "postgres", ("postgresql", "postgis", "pgsql", "psql")),
    "mysql": Database("mysql", "mysql", ("mysql2",)),
    "mariadb": Database("mysql", "mariadb"),
    "sqlite": Database("sqlite", "sqlite", ("sqlite3",)),
    "sqlserver": Database("sqlserver", "sqlserver", ("mssql",)),
    "duckdb": Database("duckdb"),
    "h2": Database("h2"),
    "hsqldb": Database("hsqldb"),
    "pgwire": Database("pgwire"),
    "mysqlwire": Database("mysqlwire"),
    "generic": Database("generic"),
}
# The modules of `database.drivers` that are named after a DB-API package.
_DRIVERS = ("psycopg", "psycopg2", "mysqldb", "pymysql", "sqlite3", "duckdb", "pyodbc", "pymssql", "jaydebeapi")


def known_database(name: str) -> Database | None:
    """By its name or an alias, in any case."""
    name = name.lower()
    return next((database for own, database in DATABASES.items() if name == own or name in database.aliases), None)


def offered(group: str, base: type[T], name: str | None = None) -> Iterator[type[T]]:
    """The classes that other packages offer under an entry point: all of them, or those with this name."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=group):
        if name in (None, entry.name):
            yield subclass_of(base, entry.load(), f"the entry point {entry.name} of {group}")


def subclass_of(base: type[T], found: object, source: str) -> type[T]:
    """Checks what a plug-in gave, so that its mistake is named here and not met in the middle of a run."""
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{source} must be a subclass of {base.__name__}", hint="mend or remove its package")
    return found


def dialect_class(name: str) -> type[Dialect]:
    if database := known_database(name):
        own: type[Dialect] = import_module(f".dialects.{database.dialect}", __package__).DIALECT
        return own
    for dialect in offered(DIALECTS_GROUP, Dialect, name.lower()):
        return dialect
    hint = "use postgresql, mysql, mariadb, sqlite, duckdb or sqlserver"
    raise UsageError(f"unknown kind of database: {name.lower()}", hint=hint)


def driver_class(*packages: str) -> type[Driver] | None:
    """The driver for the first of these DB-API packages that has one."""
    for package in packages:
        # A package's compiled half often has the same name after an underscore.
        if (module := package.lower().strip("_")) in _DRIVERS:
            own: type[Driver] = import_module(f".drivers.{module}", __package__).DRIVER
            return own
    for package in packages:
        for driver in offered(DRIVERS_GROUP, Driver, package):
            return driver
    return None
