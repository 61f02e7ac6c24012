"""JayDeBeApi, which drives any JDBC driver."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from ...errors import DatabaseError
from . import Row, line_offset
from .dbapi import AnyDriver

_PRODUCTS = {"H2": "h2", "HSQL Database Engine": "hsqldb"}
_UNCOMMITTED = {
    "h2": "SELECT CONTAINS_UNCOMMITTED FROM INFORMATION_SCHEMA.SESSIONS WHERE SESSION_ID = SESSION_ID()",
    "hsqldb": "VALUES (TRANSACTION_SIZE())",
}
_query_numbers = count()


class Jdbc(AnyDriver):
    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._cursor: Any = None
        if not connection.jconn.isClosed():
            self.dialect = _PRODUCTS.get(str(connection.jconn.getMetaData().getDatabaseProductName()), "generic")
        self.uncommitted_query = _UNCOMMITTED.get(self.dialect)

    def autocommit_switch(self) -> Callable[[bool], object] | None:
        return self.connection.jconn.setAutoCommit if self.connection.jconn.getAutoCommit() else None

    def cursor(self) -> Any:
        self._cursor = self.connection.cursor()
        return self._cursor

    def fetch(self, sql: str, params: Sequence[object]) -> list[Row]:
        if self.dialect == "h2" and sql.startswith("SELECT"):
            # H2 answers a repeated text from its last result. One that was read while another session was committing
            # stays stale until the table changes again, and a runner that waits for the lock's row would wait for ever.
            sql = f"{sql}\n-- {next(_query_numbers)}"
        # Some numbers come as Java's boxed types, which JSON and `dataclasses` cannot copy.
        return [tuple(int(v) if isinstance(v, int) else v for v in row) for row in super().fetch(sql, params)]

    def cancel(self) -> None:
        self._cursor._prep.cancel()

    def is_lost(self, error: Exception) -> bool:
        state = self.describe(error, "").code or ""
        # H2 has codes of its own for a broken connection and a closed database.
        return state.startswith(("08", "90067", "90098", "90121")) or bool(self.connection.jconn.isClosed())

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        cause: Any = next((each for each in (error, *error.args) if hasattr(each, "getSQLState")), None)
        if cause is None:
            return super().describe(error, sql)
        message = re.split(r"; SQL statement:| in statement \[", str(cause.getMessage()))[0]
        marked = re.fullmatch(r'(Syntax error) in SQL statement "(.*?)\[\*\].*?"(; expected .*)?', message, re.DOTALL)
        if marked:
            message = marked[1] + (marked[3] or "")
        described = DatabaseError(message[:500])
        described.code = str(cause.getSQLState())
        if marked:
            # H2 repeats the statement with a mark in it, and with escapes.
            described.offset = len(re.sub(r'\\\+[0-9a-f]{6}|\\[0-9a-f]{4}|\\\\|""', "?", marked[2]))
        elif line := re.search(r": line: (\d+)", message):
            described.offset = line_offset(sql, int(line[1]))
        return described


DRIVER = Jdbc
