"""How a DB-API module is driven. `database.plugins` lists the packages with a module here; `dbapi` serves the rest.

Another package offers a driver under the entry point `sqlmigrate_runner.drivers`, named after the DB-API package.
"""

from __future__ import annotations

import re
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum
from typing import TYPE_CHECKING, Any

from ...errors import DatabaseError, Unsupported

if TYPE_CHECKING:
    from .address import Address

Row = tuple[Any, ...]
# Between the statements of a batch: on a line of its own, where a trailing comment cannot swallow it.
SEPARATOR = "\n;\n"


class Batching(Enum):
    """Which statements may wait, to be sent in one round trip with later ones."""

    NONE = "none"
    # Those with parameters, which are the runner's own. Any other may give several results, so it ends the batch.
    OWN = "own"
    # Those without an origin, where the driver cannot tell which statement of a batch failed.
    UNTRACED = "untraced"
    ALL = "all"


class Driver:
    # The dialect that this driver usually speaks to.
    dialect = "generic"
    # What `run` can take together, from that dialect's own server.
    batching = Batching.NONE
    # Seconds for which an interrupted statement may go on before `cancel`.
    grace = 0.05
    # Whether `cancel` only closes the connection, while the server may go on with the statement.
    cancels_by_hanging_up = False
    # False where it knows nothing of the server, and so cannot keep the promises of a dialect with a session lock.
    specific = True

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        # Work that a driver may get on with while it waits for the server in `run`.
        self.meanwhile: Callable[[], None] | None = None
        self.module: Any = sys.modules.get(type(connection).__module__.partition(".")[0])

    @classmethod
    def adopt(cls, connection: Any) -> Driver:
        """The driver for this connection, where one package reaches several kinds of database."""
        return cls(connection)

    @classmethod
    def connect(cls, url: Address) -> Any:
        """Opens a connection from a URL."""
        raise Unsupported("this driver cannot be opened from a URL", hint="pass a connection to Migrator")

    @property
    def paramstyle(self) -> str:
        return str(getattr(self.module, "paramstyle", "qmark"))

    def in_transaction(self) -> bool:
        return bool(getattr(self.connection, "in_transaction", False))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Puts the connection in the mode that its dialect expects, and back."""
        yield

    def cursor(self) -> Any:
        """A cursor that returns plain tuples."""
        return self.connection.cursor()

    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        cursor = self.cursor()
        try:
            cursor.execute(*self.styled(sql, params))
            return list(cursor.fetchall()) if cursor.description else []
        finally:
            cursor.close()

    def styled(self, sql: str, params: Sequence[object]) -> tuple[Any, ...]:
        """The arguments of `execute`, from SQL with `?` placeholders. Without parameters, the SQL is left alone."""
        style = self.paramstyle
        if not params:
            return (sql,)
        if style == "qmark":
            return sql, tuple(params)
        numbers = range(1, len(params) + 1)
        if style == "named":
            named = {f"p{number}": value for number, value in enumerate(params, 1)}
            return _fill(sql, [f":p{number}" for number in numbers]), named
        if style == "numeric":
            return _fill(sql, [f":{number}" for number in numbers]), tuple(params)
        return _fill(sql.replace("%", "%%"), ["%s"] * len(params)), tuple(params)

    def inline(self, sql: str, params: Sequence[object]) -> str:
        """The SQL with its parameters as literals."""
        return _fill(sql, [self.literal(value) for value in params])

    def literal(self, value: object) -> str:
        """Needed only by drivers that batch."""
        raise NotImplementedError

    def run(self, statements: Sequence[str]) -> None:
        """Runs statements exactly as written, to their end. Only drivers that batch get more than one."""
        self.query(statements[0])

    def copy(self, statement: str, rows: Iterable[str]) -> None:
        raise Unsupported("this driver cannot send COPY data", hint="use psycopg, or dump with --inserts")

    def hearing_warnings(self, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        """Passes on the warnings that the server sends along with its answers."""
        return nullcontext()

    def cancel(self) -> None:
        """Called from another thread, to stop the running statement."""

    def descriptor(self) -> int:
        """That of the connection's socket. It may be asked from another thread."""
        return int(self.connection.fileno())

    def hang_up(self) -> None:
        """Called from another thread, to end a wait for the server together with the connection."""
        with socket.socket(fileno=socket.dup(self.descriptor())) as link:
            link.shutdown(socket.SHUT_RDWR)

    def is_lost(self, error: Exception) -> bool:
        """Whether the connection went with this error."""
        return bool(getattr(self.connection, "closed", False))

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        return DatabaseError(" ".join(str(error).split()) or type(error).__name__)


class BatchFailure(Exception):
    """The statement at `index` of a batch failed."""

    def __init__(self, index: int, error: DatabaseError, cause: Exception) -> None:
        self.index, self.error, self.cause = index, error, cause


def _fill(sql: str, texts: list[str]) -> str:
    """Puts the texts in the place of each `?` that is outside quotes."""
    if sql.count("?") == len(texts):
        return sql.replace("%", "%%").replace("?", "%s") % tuple(texts)
    rest = iter(texts)
    return re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|\?""", lambda match: next(rest) if match[0] == "?" else match[0], sql)


def line_offset(sql: str, line: int) -> int:
    """Where the text of a line starts, counting lines from 1."""
    lines = sql.split("\n")[:line]
    return len("\n".join(lines)) - len(lines[-1].lstrip())
