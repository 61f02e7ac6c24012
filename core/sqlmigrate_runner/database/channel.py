"""The one way by which statements reach the server, alone or in batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from ..errors import ConnectionInUse, MigrationError, clean_up_after, cleaning_up
from ..reporter import Reporter
from ..settings import Settings
from .drivers import BatchFailure, Batching, Driver, Row
from .interrupts import Interrupts

T = TypeVar("T")

_BATCH_CHARACTERS = 256 * 1024


class Channel(ABC):
    """The half of a `Session` that dialects and locks are built on. Between transactions, each statement commits."""

    def __init__(self, driver: Driver, settings: Settings, reporter: Reporter) -> None:
        self.driver, self.settings, self.reporter = driver, settings, reporter
        self.interrupts = Interrupts(driver)
        # The dialect turns this on, once it knows that the server is its own.
        self.batching = Batching.NONE
        # A statement that goes ahead of the next one, unless the dialect finds it needless by then.
        self.owed: str | None = None
        # Statements that wait to travel with the commit, since on psycopg2 they would take a round trip of their own.
        self.with_commit: list[str] = []
        self._on_hand_back = ExitStack()
        self._statements: list[str] = []
        self._origins: list[object] = []
        self._characters = 0

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def commit(self, *, lazily: bool = False) -> None:
        """`lazily` lets the server answer before the commit is on disk, where the dialect can catch up later."""

    @abstractmethod
    def rollback(self) -> None:
        """Harmless outside a transaction."""

    @contextmanager
    def transaction(self, begin: Callable[[], None] | None = None) -> Iterator[None]:
        """A plain transaction. `lock.transaction()` is one under the migration lock."""
        try:
            (begin or self.begin)()
            yield
            self.commit()
        except BaseException as error:
            clean_up_after(error, self.rollback)
            raise

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Puts the connection in the mode that dialects expect, and back. It must have no open transaction."""
        if self._call("", self.driver.in_transaction):
            hint = "commit or roll back first; the runner never ends a transaction that it did not begin"
            raise ConnectionInUse("the connection has an open transaction", hint=hint)
        with cleaning_up(self._hand_back):
            self._call("", self._on_hand_back.enter_context, self.driver.borrowed())
            yield

    def on_hand_back(self, undo: Callable[[], None]) -> None:
        """For a change to the connection that lasts as long as it is borrowed."""
        self._on_hand_back.callback(undo)

    def _hand_back(self) -> None:
        # The host's own mode takes the place of whatever was owed.
        self.owed = None
        self._call("", self._on_hand_back.close)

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
            if params:
                self._call(sql, driver.query, sql, params, origins=[origin])
            else:
                self._call(sql, driver.run, [sql], origins=[origin])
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

    @contextmanager
    def while_waiting(self, work: Callable[[], None]) -> Iterator[None]:
        """Has `work` done while the server is busy, where the driver allows. It must not use the session."""
        self.driver.meanwhile = work
        with cleaning_up(lambda: setattr(self.driver, "meanwhile", None)):
            yield

    def discard(self) -> None:
        """Drops what has not been sent."""
        self._take()
        self.with_commit = []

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
            if callable(origin) and not described.connection_lost:
                raise origin() from cause
            raise described from cause
