"""A borrowed connection: the one way by which anything reaches the server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import ConnectionInUse, MigrationError, clean_up_after, cleaning_up
from ..reporter import Applied, Reporter
from ..settings import Settings
from .dialects import Dialect, dialect_class
from .drivers import BatchFailure, Batching, Driver, Row, driver_for
from .interrupts import Interrupts
from .lock import Lock

if TYPE_CHECKING:
    from ..schema.catalog import Catalog

T = TypeVar("T")

# The runner's further tables are named after the version table, with these endings.
SUFFIXES = ("", "_repeatables", "_attempts", "_facts", "_apps", "_backfills", "_schema")
_BATCH_CHARACTERS = 256 * 1024
_in_use: set[int] = set()
_mutex = threading.Lock()


class Unconfirmed(MigrationError):
    """A commit took effect on the server, whose wait for its standby was then cancelled."""

    def __init__(self) -> None:
        super().__init__(
            "the wait for a synchronous standby was cancelled, so a failover may lose what was last committed",
            hint="once the standby has caught up or taken over, `status` shows what is applied",
        )


class Session:
    """Between transactions, every statement commits by itself."""

    dialect: Dialect
    lock: Lock

    def __init__(self, driver: Driver, settings: Settings, reporter: Reporter) -> None:
        self.driver, self.settings, self.reporter = driver, settings, reporter
        self.interrupts = Interrupts(driver)
        # What has been durably applied through this session. Any error that ends it carries the list.
        self.applied: list[Applied] = []
        # Set for good once a commit has taken effect on this server, but may be lost in a failover.
        self.unconfirmed = False
        # The schema to which `session_sql` sends the files, where the dialect has asked the server.
        self.files_schema: str | None = None
        # Undoes what was done to the connection for the whole of the loan.
        self.on_hand_back = ExitStack()
        # The dialect turns this on, once it knows that the server is its own.
        self.batching = Batching.NONE
        # A statement that goes ahead of the next one, unless the dialect finds it needless by then.
        self.owed: str | None = None
        self._statements: list[str] = []
        self._origins: list[object] = []
        self._characters = 0
        self._tables: set[str] | None = None

    @classmethod
    @contextmanager
    def borrow(cls, connection: Any, settings: Settings, reporter: Reporter) -> Iterator[Session]:
        session = cls(driver := driver_for(connection), settings, reporter)
        with ExitStack() as stack:
            stack.push(session._tell_applied)
            stack.enter_context(claim(driver.connection))
            if session._call("", driver.in_transaction):
                hint = "commit or roll back first; the runner never ends a transaction that it did not begin"
                raise ConnectionInUse("the connection has an open transaction", hint=hint)
            stack.enter_context(cleaning_up(session._hand_back))
            session._call("", session.on_hand_back.enter_context, driver.borrowed())
            session.dialect = dialect_class(settings.dialect or driver.dialect).recognise(session)
            session.lock = session.dialect.lock()
            yield session

    def _hand_back(self) -> None:
        # The host's own mode takes the place of whatever was owed.
        self.owed = None
        self._call("", self.on_hand_back.close)

    def _tell_applied(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error and self.applied:
            vars(error)["applied"] = self.applied

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Within `lock.for_run`, with signals held back so that the lock is always released."""
        with self.interrupts.deferred(), self.lock.for_run():
            self._tables = None
            yield

    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        """`?` marks a parameter. SQL without parameters is sent as it is."""
        self._send_owed()
        self.flush()
        return self._call(sql, self.driver.query, sql, params)

    def value(self, sql: str, params: Sequence[object] = ()) -> Any:
        """The first column of the first row, if there is one."""
        rows = self.query(sql, params)
        return rows[0][0] if rows else None

    def send(self, sql: str, params: Sequence[object] = (), *, origin: object = None) -> None:
        """Runs one statement, now or with the next `flush` or `query`.

        If it fails, the error carries `origin`. An origin that can be called makes the error to raise instead.
        """
        driver, batching = self.driver, self.batching
        self._send_owed()
        if batching is Batching.NONE:
            arguments = (driver.query, sql, params) if params else (driver.run, [sql])
            self._call(sql, *arguments, origins=[origin])
            return
        text = self._call(sql, driver.inline, sql, params) if params else sql
        alone = batching is Batching.UNTRACED and origin is not None
        if alone or self._characters + len(text) > _BATCH_CHARACTERS:
            self.flush()
        self._statements.append(text)
        self._origins.append(origin)
        self._characters += len(text)
        if alone or (batching is Batching.OWN and not params):
            self.flush()

    def _send_owed(self) -> None:
        if sql := self.owed:
            self.owed = None
            self.send(sql)

    def copy(self, sql: str, rows: Iterable[str], *, origin: object) -> None:
        self.flush()
        self._call(sql, self.driver.copy, sql, rows, origins=[origin])

    def flush(self) -> None:
        if self._statements:
            statements, origins = self._take()
            self._call(statements[-1], self.driver.run, statements, origins=origins)

    def separate(self) -> None:
        """Keeps the statements so far from sharing a transaction with the next, merely by being sent with it."""
        if self.dialect.batch_is_transaction:
            self.flush()

    @contextmanager
    def while_waiting(self, work: Callable[[], None]) -> Iterator[None]:
        """Has `work` done while the server is busy, where the driver allows. It must not use the session."""
        self.driver.meanwhile = work
        with cleaning_up(lambda: setattr(self.driver, "meanwhile", None)):
            yield

    def discard(self) -> None:
        """Drops what has not been sent."""
        self._take()

    def _take(self) -> tuple[list[str], list[object]]:
        taken = self._statements, self._origins
        self._statements, self._origins, self._characters = [], [], 0
        return taken

    def _call(self, sql: str, function: Callable[..., T], *arguments: object, origins: Sequence[object] = ()) -> T:
        try:
            return function(*arguments)
        except Exception as error:
            # A statement that we cancelled is reported as the interrupt, not as its own failure.
            self.interrupts.check()
            if isinstance(error, MigrationError):
                raise
            if isinstance(error, BatchFailure):
                cause, described, origin = error.cause, error.error, origins[error.index]
            else:
                cause, described = error, self.driver.describe(error, sql)
                origin = origins[0] if len(origins) == 1 else None
            described.origin, described.connection_lost = origin, self.driver.is_lost(cause)
            raise (origin() if callable(origin) and not described.connection_lost else described) from cause

    def commit(self, *, lazily: bool = False) -> None:
        """`lazily` lets the server answer before the commit is on disk, where the dialect can catch up later."""
        self.dialect.commit(lazily=lazily)
        self.flush()

    def rollback(self) -> None:
        """Harmless outside a transaction."""
        self.discard()
        self._tables = None
        self.dialect.rollback()
        self.flush()

    @contextmanager
    def transaction(self, begin: Callable[[], None] | None = None) -> Iterator[None]:
        """A plain transaction. `lock.transaction()` is one under the migration lock."""
        try:
            (begin or self.dialect.begin)()
            yield
            self.commit()
        except BaseException as error:
            clean_up_after(error, self.rollback)
            raise

    def table(self, suffix: str = "") -> str:
        """One of the runner's tables, qualified and quoted."""
        return self.dialect.qualify(self.dialect.schema, self.dialect.table + suffix)

    def has_table(self, suffix: str = "") -> bool:
        name = self.dialect.table + suffix
        if self._tables is None or (name not in self._tables and not self.lock.spans_run):
            self._tables = self.dialect.existing([self.dialect.table + suffix for suffix in SUFFIXES])
        return name in self._tables

    def create_table(self, suffix: str, columns: str) -> None:
        """Creates one of the runner's tables if it is missing. `{key}`, `{text}` and `{number}` stand for types.

        Call it under the lock, and not within a file's transaction, which some servers would commit.
        """
        assert suffix in SUFFIXES
        if not self.has_table(suffix):
            self.dialect.create_table(self.table(suffix), columns.format_map(self.dialect.types))
            self.flush()
            self._tables = None

    def catalog(self, only: Collection[str] | None = None) -> Catalog:
        """The live schema, or at least its tables of these names. Raises Unsupported where it cannot be read."""
        catalog: Catalog = self.dialect.part("catalog").read(self, only)
        return catalog

    def owns(self, schema: str | None, name: str) -> bool:
        """Whether this is one of the runner's tables."""
        table, name = self.dialect.table.lower(), name.lower()
        return name.startswith(table) and name[len(table) :] in SUFFIXES and schema in (None, "", self.dialect.schema)


@contextmanager
def claim(connection: object) -> Iterator[None]:
    with _mutex:
        if id(connection) in _in_use:
            raise ConnectionInUse("the connection is in a run already", hint="give each thread its own connection")
        _in_use.add(id(connection))
    with cleaning_up(lambda: _in_use.discard(id(connection))):
        yield
