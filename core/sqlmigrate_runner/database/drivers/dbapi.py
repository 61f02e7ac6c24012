"""Any DB-API connection, by way of what PEP 249 promises: transactions that begin by themselves."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ...errors import DatabaseError, clean_up_after, cleaning_up
from . import Driver, Row

_CONTROL = re.compile(r"(BEGIN|START|COMMIT|END|ROLLBACK)(?:\s+(?:WORK|TRANSACTION))?", re.IGNORECASE)
# Packages for servers that have a dialect of their own, which refuses them before anything is sent.
_SERVERS = {
    "pg8000": "postgres",
    "pgdb": "postgres",
    "psycopg2cffi": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "cymysql": "mysql",
    "pytds": "sqlserver",
    "mssql_python": "sqlserver",
}


class AnyDriver(Driver):
    """Acts as the others do: each statement commits by itself, until BEGIN."""

    specific = False
    # Tells whether the session has uncommitted work, where the connection does not.
    uncommitted_query: str | None = None

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self.dialect = _SERVERS.get(type(connection).__module__.partition(".")[0], self.dialect)
        # Whether BEGIN is in force. None until the connection is first borrowed.
        self._begun: bool | None = None

    @property
    def paramstyle(self) -> str:
        # The DB-API module may lie anywhere above the connection's class, or above one that it extends.
        holders = [self.connection]
        for kind in type(self.connection).__mro__:
            parts = kind.__module__.split(".")
            names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
            holders += (sys.modules.get(name + ending) for name in names for ending in ("", ".dbapi"))
        return next((str(holder.paramstyle) for holder in holders if hasattr(holder, "paramstyle")), "qmark")

    def in_transaction(self) -> bool:
        if self._begun is not None:
            return self._begun
        if self.uncommitted_query:
            return bool(self.fetch(self.uncommitted_query, ())[0][0])
        names = ("in_transaction", "_in_transaction", "transaction_in_progress")
        answers = (getattr(self.connection, name, False) for name in names)
        return any(answer() if callable(answer) else answer for answer in answers)

    def autocommit_switch(self) -> Callable[[bool], object] | None:
        """What turns autocommit off and on, if it is known to be on."""
        connection = self.connection
        switch = getattr(connection, "autocommit", None)
        if callable(switch):
            getter = getattr(connection, "get_autocommit", None)
            return switch if getter and getter() else None
        return partial(setattr, connection, "autocommit") if switch in (True, 1) else None

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with ExitStack() as stack:
            if switch := self.autocommit_switch():
                switch(False)
                stack.enter_context(cleaning_up(partial(switch, True)))
            self._begun = False
            yield

    def fetch(self, sql: str, params: Sequence[object]) -> list[Row]:
        """Runs a statement and leaves the transaction alone."""
        return [tuple(row.values() if isinstance(row, dict) else row) for row in super().query(sql, params)]

    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        try:
            rows = self.fetch(sql, params)
            if not self._begun:
                self.connection.commit()
        except BaseException as error:
            if not self._begun:
                clean_up_after(error, self.connection.rollback)
            raise
        return rows

    def run(self, statements: Sequence[str]) -> None:
        control = _CONTROL.fullmatch(statements[0])
        if not control:
            self.query(statements[0])
        elif control[1].upper() in ("BEGIN", "START"):
            self._begun = True
        elif control[1].upper() == "ROLLBACK":
            self.connection.rollback()
            self._begun = False
        else:
            self.connection.commit()
            self._begun = False

    def cancel(self) -> None:
        if cancel := getattr(self.connection, "cancel", None):
            cancel()

    def is_lost(self, error: Exception) -> bool:
        return getattr(self.connection, "closed", False) in (True, 1, 2)

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        described = DatabaseError(str(error).strip()[:1000] or type(error).__name__)
        described.code = getattr(error, "sqlstate", None)
        return described
