"""PyMySQL."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pymysql.cursors

from .mysqlapi import MySQLDriver
from .mysqlurl import CLIENT_SSL, NoTls, Request, TlsMode, connect

if TYPE_CHECKING:
    from .address import Address


class _TlsOnly(pymysql.connections.Connection):  # type: ignore[misc]
    """Before 1.2, PyMySQL logs in without TLS if the server offers none."""

    def _request_authentication(self) -> None:
        if not self.server_capabilities & CLIENT_SSL:
            raise NoTls
        super()._request_authentication()


def _open(request: Request) -> Any:
    arguments, files, mode = request
    if mode is None:
        return pymysql.connect(**arguments)
    if mode < TlsMode.REQUIRED:
        return pymysql.connect(**arguments, ssl_disabled=True)
    tls = {**files, "verify_mode": mode >= TlsMode.VERIFY_CA, "check_hostname": False}
    connection = _TlsOnly(**arguments, ssl=tls, defer_connect=True)
    # Set here, since PyMySQL drops this check where the CA is one of the system's.
    connection.ctx.check_hostname = mode is TlsMode.VERIFY_IDENTITY
    connection.connect()
    return connection


class PyMySQL(MySQLDriver):
    @classmethod
    def connect(cls, url: Address) -> Any:
        return connect(url, _open)

    def cursor(self) -> Any:
        return self.connection.cursor(pymysql.cursors.Cursor)

    def descriptor(self) -> int:
        return int(self.connection._sock.fileno())


DRIVER = PyMySQL
