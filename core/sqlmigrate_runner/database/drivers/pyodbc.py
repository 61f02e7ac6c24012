"""pyodbc, which mssql-django uses too. For a database other than SQL Server it is a driver like any."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyodbc  # type: ignore[import-not-found, unused-ignore]

from ...errors import DatabaseError, UsageError, cleaning_up
from . import Driver
from .address import Address
from .dbapi import AnyDriver
from .tds import TdsDriver


class PyOdbc(TdsDriver):
    paramstyle = "qmark"

    @classmethod
    def adopt(cls, connection: Any) -> Driver:
        # A closed connection is reported by its first statement.
        with suppress(pyodbc.Error):
            if "SQL Server" not in connection.getinfo(pyodbc.SQL_DBMS_NAME):
                return AnyDriver(connection)
        return cls(connection)

    @classmethod
    def connect(cls, url: Address) -> Any:
        return pyodbc.connect(connection_string(url), autocommit=True)

    def autocommits(self) -> bool:
        return bool(self.connection.autocommit)

    def set_autocommit(self, on: bool) -> None:
        self.connection.autocommit = on

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        # The app's limit on a query's time would cut an index build short.
        with cleaning_up(partial(setattr, self.connection, "timeout", self.connection.timeout)), super().borrowed():
            self.connection.timeout = 0
            yield

    def cancel(self) -> None:
        self.running.cancel()

    def is_lost(self, error: Exception) -> bool:
        return super().is_lost(error) or str(error.args and error.args[0]).startswith(("08", "IMC"))

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        report = re.match(r"(?:\[[^]]*\] ?)+(.*?) \((\d+)\) \(SQL\w+\)", str(error.args and error.args[-1]), re.DOTALL)
        return self.failure(report[2], report[1], sql) if report else super().describe(error, sql)


def connection_string(url: Address) -> str:
    """As SQLAlchemy reads a URL: a host with neither a database nor a driver is a DSN."""
    options = {name.upper(): value for name, value in url.options.items()}
    if "ODBC_CONNECT" in options:
        if len(options) > 1:
            raise UsageError("the URL has options beside odbc_connect, which is used alone", hint="move them into it")
        return str(options["ODBC_CONNECT"])
    if not all(re.fullmatch(r"[\w ]+", name) for name in options):
        raise UsageError("the URL has an option whose name is not an ODBC keyword")
    given: dict[str, str | None]
    if url.host and not url.database and not url.port and "DRIVER" not in options:
        given = {"DSN": url.host}
    else:
        server = url.host or "localhost"
        if url.port:
            server += f",{url.port}"
        given = {"DRIVER": options.get("DRIVER") or _newest_driver(), "SERVER": server, "DATABASE": url.database}
    given |= {"UID": url.user, "PWD": url.password}
    if not url.user and "AUTHENTICATION" not in options:
        given["TRUSTED_CONNECTION"] = "yes"
    return ";".join(f"{name}={_quoted(value)}" for name, value in (given | options).items() if value)


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w.,\\-]+", value) else "{" + value.replace("}", "}}") + "}"


def _newest_driver() -> str:
    installed = [name for name in pyodbc.drivers() if re.fullmatch(r"ODBC Driver [\d.]+ for SQL Server", name)]
    if not installed:
        hint = "install Microsoft's, name another with ?driver=, or use mssql+pymssql://"
        raise UsageError("no ODBC driver for SQL Server is installed", hint=hint)
    return str(max(installed))


DRIVER = PyOdbc
