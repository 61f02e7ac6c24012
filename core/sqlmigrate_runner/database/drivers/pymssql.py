"""pymssql. It cannot cancel from another thread, so an interrupt waits for the batch."""

from __future__ import annotations

import re
from typing import Any

import pymssql

from ...errors import DatabaseError, UsageError
from .address import Address
from .tds import TdsDriver

_OPTIONS = ("charset", "tds_version", "encryption", "login_timeout", "appname")
# DB-Library's numbers for a time-out, a failed read or write, the server's hanging up and a dead connection.
_CONNECTION_LOST = (20003, 20004, 20006, 20017, 20047)


def _check_encryption(tds_version: str | None) -> None:
    """In either of these cases the option is accepted, and the login is sent in the clear."""
    if tuple(map(int, re.findall(r"\d+", vars(pymssql)["__version__"])[:3])) < (2, 4, 8):
        raise UsageError("this pymssql may ignore the URL's encryption", hint="install pymssql 2.4.8 or later")
    if tds_version and tds_version < "7.1":
        raise UsageError("the URL asks for encryption, which its tds_version lacks", hint="use 7.1 or later")


class PyMssql(TdsDriver):
    paramstyle = "format"

    @classmethod
    def connect(cls, url: Address) -> Any:
        if url.options.keys() - _OPTIONS:
            hint = f"use {', '.join(_OPTIONS)}; ODBC's options need pyodbc"
            raise UsageError("the URL has an option that pymssql does not know", hint=hint)
        if url.options.get("encryption", "off").lower() not in ("off", "request", "default"):
            _check_encryption(url.options.get("tds_version"))
        given = {"server": url.host, "port": url.port, "user": url.user, "password": url.password}
        arguments = {name: str(value) for name, value in {**given, "database": url.database}.items() if value}
        connect: Any = pymssql.connect
        return connect(**{"appname": "sqlmigrate-runner", **arguments, **url.options}, autocommit=True)

    def autocommits(self) -> bool:
        return bool(self.connection.autocommit_state)

    def set_autocommit(self, on: bool) -> None:
        self.connection.autocommit(on)

    def cursor(self) -> Any:
        return self.connection.cursor(as_dict=False)

    def is_lost(self, error: Exception) -> bool:
        code = self.describe(error, "").code
        return isinstance(error, pymssql.InterfaceError) or int(code or 0) in _CONNECTION_LOST

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        report = error.args[0] if len(error.args) == 1 else error.args
        if not isinstance(report, tuple) or len(report) != 2 or not isinstance(report[1], bytes):
            return super().describe(error, sql)
        text = re.split(r"(?<=.)DB-Lib error message", report[1].decode(errors="replace"))[0].strip()
        # The line is kept by the error that this one was made from. In a procedure, it counts from that one's top.
        cause = error.__context__
        line = None if getattr(cause, "procname", None) else getattr(cause, "line", None)
        return self.failure(str(report[0]), text, sql, line)


DRIVER = PyMssql
