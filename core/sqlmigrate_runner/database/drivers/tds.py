"""What pyodbc and pymssql have in common on SQL Server."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from ...errors import ConnectionInUse, DatabaseError, cleaning_up
from . import Driver, Row, line_offset

_MAY_LOOK = (
    "SELECT CASE WHEN SERVERPROPERTY('EngineEdition') = 5 THEN 0 "
    "ELSE HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') END"
)
_WRITES = """
SELECT COUNT(*) FROM sys.dm_tran_session_transactions s
JOIN sys.dm_tran_database_transactions d ON d.transaction_id = s.transaction_id
WHERE s.session_id = @@SPID AND d.database_transaction_log_record_count > 0
"""
_OWN_FILE = "put the statement in a file of its own, or use `-- sqlmigrate:no-transaction`"
_HINTS = {
    "226": _OWN_FILE,
    "574": _OWN_FILE,
    "3997": "turn MARS off, since it ends every transaction with its batch: MARS_Connection=no in the connection "
    "string, or in mssql-django's OPTIONS['extra_params']",
}


class TdsDriver(Driver):
    dialect = "sqlserver"
    running: Any = None

    def autocommits(self) -> bool:
        raise NotImplementedError

    def set_autocommit(self, on: bool) -> None:
        raise NotImplementedError

    def in_transaction(self) -> bool:
        depth = self.query("SELECT @@TRANCOUNT")[0][0]
        if depth != 1 or self.autocommits():
            return bool(depth)
        # Without autocommit a driver may keep a transaction open at all times, with or without work in it.
        if not self.query(_MAY_LOOK)[0][0]:
            raise ConnectionInUse(
                "the connection has a transaction open, and this login cannot see whether it holds any work",
                hint="lend a connection with autocommit on (in SQLAlchemy, isolation_level='AUTOCOMMIT')",
            )
        return bool(self.query(_WRITES)[0][0])

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.autocommits():
                self.set_autocommit(True)
                stack.enter_context(cleaning_up(partial(self.set_autocommit, False)))
            if self.query("SELECT @@OPTIONS & 2")[0][0]:
                self.run(["SET IMPLICIT_TRANSACTIONS OFF"])
                stack.enter_context(cleaning_up(partial(self.run, ["SET IMPLICIT_TRANSACTIONS ON"])))
            yield

    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        rows: list[Row] = []
        for cursor in self._results(sql, params):
            rows = [tuple(row) for row in cursor.fetchall()]
        return rows

    def run(self, statements: Sequence[str]) -> None:
        for cursor in self._results(statements[0], ()):
            while cursor.fetchmany(1000):
                pass

    def _results(self, sql: str, params: Sequence[object]) -> Iterator[Any]:
        """A batch runs, and its errors show, only as far as its results are read."""
        with closing(self.cursor()) as cursor:
            self.running = cursor
            cursor.execute(*self.styled(sql, params))
            while True:
                if cursor.description:
                    yield cursor
                if not cursor.nextset():
                    return

    def failure(self, number: str, text: str, sql: str, line: int | None = None) -> DatabaseError:
        described = DatabaseError(f"{text[:500]} (error {number})", hint=_HINTS.get(number))
        described.code = number
        if line:
            described.offset = line_offset(sql, line)
        elif named := re.search(r"(?:near(?: the keyword)?|Invalid \w+ name) '([^']+)'", text):
            places = [m.start() for m in re.finditer(rf"(?<!\w){re.escape(named[1])}(?!\w)", sql)]
            described.offset = places[0] if len(places) == 1 else None
        return described
