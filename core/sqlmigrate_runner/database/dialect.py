"""What the runner must know of a kind of server.

A dialect is a package, with a subclass of `Dialect` and up to four modules. Those are loaded only when there is work
to do. The first that is found counts: the package's own, or that of a dialect it extends.

language   LANGUAGE, a `Language`: syntax, and what statements mean for a run
state      STATE, a subclass of `State`: keeps what a file sets away from everything after it
traffic    TRAFFIC, a subclass of `LockWaits`: short waits for table locks, and index builds
catalog    read, a `CatalogReader`: the live schema. Without it, the commands that need one are refused
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from ..errors import Unsupported
from .channel import Channel
from .homes import Home
from .lock import Lock

if TYPE_CHECKING:
    from ..schema.catalog import Catalog, Source

T = TypeVar("T")

_COLUMN = """
SELECT 1 FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND lower(COLUMN_NAME) = ?
"""


class Isolation(Enum):
    # Each statement sees what has committed by then.
    COMMITTED = "READ COMMITTED"
    # No row changes unnoticed between two statements that read it.
    SNAPSHOT = "REPEATABLE READ"


class Lookalike(Exception):
    """Raised by a dialect's constructor: the server only speaks that dialect's protocol."""


class CatalogReader(Protocol):
    def __call__(self, session: Source, only: Collection[str] | None, /) -> Catalog: ...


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
    # With `any_driver`, a query that fails on every other kind of server.
    proof_query: str | None = None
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

    def __init__(self, session: Channel) -> None:
        self.session = session
        # The version table, as the server stores its name. A subclass finds the schema where the setting has none.
        schema, _, self.table = session.settings.table.rpartition(".")
        self.schema: str | None = schema or None
        # The schema to which `session_sql` sends the files, if it chooses one.
        self.files_schema: str | None = None
        self.database: str | None = None
        self.version: tuple[int, ...] = ()

    @classmethod
    def claims(cls, session: Channel) -> bool:
        """Asked of another package's dialect when the server is not one of ours: whether it is that dialect's."""
        return False

    @classmethod
    def find_module(cls, name: Literal["language", "state", "traffic", "catalog"]) -> ModuleType | None:
        for dialect in cls.__mro__[: cls.__mro__.index(Dialect)]:
            module = f"{dialect.__module__}.{name}"
            try:
                return import_module(module)
            except ModuleNotFoundError as error:
                if error.name != module:
                    raise
        return None

    def catalog_reader(self) -> CatalogReader:
        """Raises Unsupported where the live schema cannot be read."""
        module = self.find_module("catalog")
        if module is None:
            raise Unsupported(f"this is not supported on {self.name} databases, whose dialect has no catalog part")
        read: CatalogReader = module.read
        return read

    def choose(self, by_family: Mapping[str, T], purpose: str) -> T:
        """A feature's own code for this kind of server."""
        if self.family not in by_family:
            raise Unsupported(f"{purpose} is not supported on {self.name} databases")
        return by_family[self.family]

    def fold(self, name: str) -> str:
        """The name under which the server stores a table or schema that a setting names."""
        return name

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def qualify(self, schema: str | None, name: str) -> str:
        return f"{self.quote(schema)}.{self.quote(name)}" if schema else self.quote(name)

    def table_name(self, home: Home, suffix: str = "") -> str:
        return self.qualify(home.schema, home.table + suffix)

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

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        """Which of these tables of the runner's exist."""
        raise NotImplementedError

    def has_column(self, home: Home, suffix: str, column: str) -> bool:
        """Whether a table of the runner's has this column, whose name is in lower case."""
        return bool(self.session.query(_COLUMN, [home.schema, self.fold(home.table + suffix), column]))

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        self.session.send(f"CREATE TABLE {self.table_name(home, suffix)} ({columns})")

    def is_table(self, name: str) -> bool:
        """Whether a table exists, given its name as a statement would write it."""
        raise NotImplementedError


def version_numbers(text: str) -> tuple[int, ...]:
    """The leading numbers of a version such as `10.11.6-MariaDB`."""
    digits = text[: len(text) - len(text.lstrip("0123456789."))]
    return tuple(int(number) for number in digits.split(".") if number)
