"""The standard library's sqlite3."""

from __future__ import annotations

import re
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from ...errors import DatabaseError, cleaning_up
from . import Driver

if TYPE_CHECKING:
    from .address import Address


class SQLite3(Driver):
    dialect = "sqlite"
    paramstyle = "qmark"

    @classmethod
    def connect(cls, url: Address) -> Any:
        path, options = url.database or ":memory:", dict(url.options)
        timeout = float(options.pop("timeout", 30))
        options.pop("check_same_thread", None)
        if not options.pop("uri", None):
            path = "file:" + quote(url.file())
        return sqlite3.connect(f"{path}?{urlencode(options)}", uri=True, timeout=timeout)

    def in_transaction(self) -> bool:
        if getattr(self.connection, "autocommit", None) is not False:
            return bool(self.connection.in_transaction)
        # In this mode one is always open. A checkpoint is refused once it has read or written anything.
        try:
            self.query("PRAGMA wal_checkpoint")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_LOCKED":
                raise
            return True
        return False

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        connection = self.connection
        with ExitStack() as stack:
            changes: dict[str, object] = {"text_factory": str}
            # Python 3.12 added `autocommit`. Where that is off, `isolation_level` means nothing.
            if getattr(connection, "autocommit", None) is False:
                changes["autocommit"] = True
            else:
                changes["isolation_level"] = None
            for name, value in changes.items():
                stack.enter_context(cleaning_up(partial(setattr, connection, name, getattr(connection, name))))
                setattr(connection, name, value)
            yield

    def cursor(self) -> Any:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor

    def run(self, statements: Sequence[str]) -> None:
        # A query is evaluated only as far as it is fetched.
        deque(self.cursor().execute(statements[0]), maxlen=0)

    def cancel(self) -> None:
        self.connection.interrupt()

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        described = super().describe(error, sql)
        described.code = getattr(error, "sqlite_errorname", None)
        # SQLite names the token that it stumbled on, which gives a position if it occurs once.
        if token := re.match(r'near "(.+)": syntax error|no such column: (.+)', str(error)):
            places = [m.start() for m in re.finditer(rf"(?<!\w){re.escape(token[1] or token[2])}(?!\w)", sql)]
            described.offset = places[0] if len(places) == 1 else None
        return described


DRIVER = SQLite3
