"""DuckDB's Python package."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import Any

import duckdb

from ...errors import DatabaseError
from . import Driver, Row, line_offset
from .address import Address


class DuckDBDriver(Driver):
    dialect = "duckdb"
    paramstyle = "qmark"

    @classmethod
    def connect(cls, url: Address) -> Any:
        path, config = url.file(), dict(url.options)
        deadline = time.monotonic() + float(config.pop("timeout", 60))
        while True:
            try:
                return duckdb.connect(path, config={**config})
            except duckdb.IOException as error:
                # Only one process at a time can have the file open.
                if "Could not set lock" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def in_transaction(self) -> bool:
        try:
            return self.query("SELECT txid_current()") == self.query("SELECT txid_current()")
        except duckdb.TransactionException:
            return True

    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        # A cursor would be another connection, with transactions and settings of its own.
        return list(self.connection.execute(*self.styled(sql, params)).fetchall())

    def cancel(self) -> None:
        self.connection.interrupt()

    def is_lost(self, error: Exception) -> bool:
        return isinstance(error, duckdb.ConnectionException | duckdb.FatalException)

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        message, _, excerpt = str(error).partition("\n\nLINE ")
        first, *details = message.strip()[:1000].split("\n")
        described = DatabaseError(first, details=[line for line in details if line.strip()])
        if pointer := re.match(r"(\d+): (.*)\n( *)\^", excerpt):
            start = line_offset(sql, int(pointer[1]))
            rest = pointer[2][len(pointer[3]) - len(f"LINE {pointer[1]}: ") :].removesuffix("...")
            described.offset = max(start, sql.find(rest, start))
        return described


DRIVER = DuckDBDriver
