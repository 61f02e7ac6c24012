"""What a server does. A dialect is a package: its `DIALECT` class, and parts that are loaded when first needed.

language   LANGUAGE: syntax, and what statements mean for a run
state      STATE: keeps what a file sets away from everything after it
traffic    TRAFFIC: short waits for table locks, and index builds
others     whatever a command asks for by name, such as catalog; a missing one makes the command unsupported
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from ...errors import DatabaseError, Unsupported, UsageError
from ..lock import Lock

if TYPE_CHECKING:
    from ..session import Session

T = TypeVar("T")

_ALIASES = {
    "postgresql": "postgres",
    "postgis": "postgres",
    "pgsql": "postgres",
    "psql": "postgres",
    "mariadb": "mysql",
    "mysql2": "mysql",
    "sqlite3": "sqlite",
    "mssql": "sqlserver",
}
# A driver for one of these cannot reach another.
_NATIVE = {"postgres", "mysql", "sqlite", "sqlserver", "duckdb"}


class Isolation(Enum):
    # Each statement sees what has committed by then.
    COMMITTED = "READ COMMITTED"
    # No row changes unnoticed between two statements that read it.
    SNAPSHOT = "REPEATABLE READ"


class Dialect:
    """The defaults are standard SQL."""

    name = "generic"
    # The kind of server whose SQL a feature may send it. MariaDB's is mysql.
    family = "generic"
    # The packages that can open its URLs, best first, and what to install to get one.
    drivers: Sequence[str] = ()
    requirement = "its driver"
    # The dialect for a server that turns out only to speak this one's protocol.
    lookalike = "generic"
    in_a_file = False
    # Whether it works through a DB-API module that has no driver of its own here.
    any_driver = False
    # Tells such a module whether the session has uncommitted work.
    uncommitted_query: str | None = None
    transactional_ddl = True
    # Set when the server says that a rollback of the runner's has left changes behind.
    rollback_fell_short = False
    types = {"key": "varchar(255)", "text": "varchar(4000)", "number": "bigint"}
    # Whether `commit(lazily=True)` differs from a plain one.
    commits_lazily = False
    # Whether statements that are sent together, outside a transaction, commit or fail together.
    batch_is_transaction = False
    # Milliseconds spent on the batch under way, which the client cannot yet know.
    batch_milliseconds = "0"
    # Whether the session reads backslashes in strings as escapes, where that is a setting.
    backslash_escapes: bool | None = None

    def __init__(self, session: Session) -> None:
        self.session = session
        schema, _, self.table = session.settings.table.rpartition(".")
        self.schema: str | None = schema or None
        self.database: str | None = None
        self.version: tuple[int, ...] = ()

    @classmethod
    def recognise(cls, session: Session) -> Dialect:
        """The dialect of the server at the other end, which may only be speaking this one's protocol."""
        if cls.name != (actual := session.driver.dialect) and {cls.name, actual} <= _NATIVE:
            raise cls.mismatch(actual)
        if not (cls.any_driver or session.driver.specific):
            package = type(session.driver.connection).__module__.partition(".")[0]
            raise Unsupported(
                f"the lock and safeguards for {cls.name} do not work through {package}",
                hint=f"connect with {' or '.join(cls.drivers)}, or set `dialect` to generic to do without them",
            )
        try:
            return cls(session)
        except Lookalike:
            return offered_dialect(session) or dialect_class(cls.lookalike)(session)

    @classmethod
    def mismatch(cls, actual: str) -> UsageError:
        hint = "leave `dialect` out, or connect to the database that you meant"
        return UsageError(f"`dialect` is {cls.name}, but the connection is to {actual}", hint=hint)

    @classmethod
    def claims(cls, session: Session) -> bool:
        """Asked of another package's dialect when the server is not one of ours: whether it is that dialect's."""
        return False

    @classmethod
    def part(cls, name: str) -> Any:
        """The module of that name from this dialect's package, or from that of a dialect it extends."""
        for dialect in cls.__mro__[:-2]:
            module = f"{dialect.__module__}.{name}"
            try:
                return import_module(module)
            except ModuleNotFoundError as error:
                if error.name != module:
                    raise
        if name in ("language", "state", "traffic"):
            return import_module(f"{__name__}.generic.{name}")
        raise Unsupported(f"this is not supported on {cls.name} databases, whose dialect has no {name} part")

    def choose(self, by_family: Mapping[str, T], purpose: str) -> T:
        """A feature's own code for this kind of server."""
        if self.family not in by_family:
            raise Unsupported(f"{purpose} is not supported on {self.name} databases")
        return by_family[self.family]

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def qualify(self, schema: str | None, name: str) -> str:
        return f"{self.quote(schema)}.{self.quote(name)}" if schema else self.quote(name)

    def lock(self) -> Lock:
        return Lock(self.session)

    def begin(self) -> None:
        self.session.send("BEGIN")

    def begin_at(self, isolation: Isolation) -> None:
        """The default suits a database whose transactions take turns."""
        self.begin()

    def commit(self, *, lazily: bool = False) -> None:
        self.session.send("COMMIT")

    def rollback(self) -> None:
        if self.session.driver.in_transaction():
            self.session.send("ROLLBACK")

    def warns_of_changes_left(self) -> bool:
        """Straight after a rollback, whether the server says that it could not undo everything."""
        return False

    def existing(self, names: Sequence[str]) -> set[str]:
        """Which of these tables exist in the version table's schema."""
        raise NotImplementedError

    def create_table(self, table: str, columns: str) -> None:
        self.session.send(f"CREATE TABLE {table} ({columns})")

    def is_table(self, name: str) -> bool:
        """Whether a table exists, given its name as a statement would write it."""
        raise NotImplementedError


class Lookalike(Exception):
    """The server only speaks this dialect's protocol."""


def dialect_class(name: str) -> type[Dialect]:
    """A dialect of ours, or one that a package offers under the entry point `sqlmigrate_runner.dialects`."""
    name = _ALIASES.get(name.lower(), name.lower())
    try:
        found: type[Dialect] = import_module(f"{__name__}.{name.replace('.', '_')}").DIALECT
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith(__name__):
            raise
        from importlib.metadata import entry_points

        offered = entry_points(group="sqlmigrate_runner.dialects", name=name)
        if not offered:
            hint = "use postgresql, mysql, mariadb, sqlite, duckdb or sqlserver"
            raise UsageError(f"unknown kind of database: {name}", hint=hint) from None
        found = offered[name].load()
    return found


def offered_dialect(session: Session) -> Dialect | None:
    from importlib.metadata import entry_points

    for entry in entry_points(group="sqlmigrate_runner.dialects"):
        offered: type[Dialect] = entry.load()
        # Its query may be no SQL to this server.
        with suppress(DatabaseError):
            if offered.claims(session):
                break
    else:
        return None
    return offered(session)


def version_numbers(text: str) -> tuple[int, ...]:
    """The leading numbers of a version such as `10.11.6-MariaDB`."""
    digits = text[: len(text) - len(text.lstrip("0123456789."))]
    return tuple(int(part) for part in digits.split(".") if part)
