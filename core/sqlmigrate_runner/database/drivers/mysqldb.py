"""mysqlclient."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import MySQLdb.cursors
from MySQLdb.constants import CLIENT

from ...errors import UsageError
from . import Batching
from .mysqlapi import MySQLDriver
from .mysqlurl import CLIENT_SSL, NoTls, Request, TlsMode, connect

if TYPE_CHECKING:
    from .address import Address


def _open(request: Request) -> Any:
    arguments, files, mode = request
    if mode is None:
        return MySQLdb.connect(**arguments)
    if mode < TlsMode.REQUIRED:
        return MySQLdb.connect(**arguments, ssl_mode=mode.name)
    # MariaDB's client library, whose versions are 3.x, insists on TLS only where it is to verify the server.
    if mode is TlsMode.REQUIRED and MySQLdb.get_client_info().startswith("3.") and _greets_without_tls(arguments):
        raise NoTls
    if mode >= TlsMode.VERIFY_CA and _option_file_may_override(arguments):
        hint = "give the TLS options in one place, or name a read_default_file without them and without !include"
        raise UsageError("an option file could override how the URL has the TLS certificate checked", hint=hint)
    connection = MySQLdb.connect(**arguments, ssl_mode=mode.name, ssl=files or True)
    if not connection.server_capabilities & connection.client_flag & CLIENT_SSL:
        connection.close()
        raise NoTls
    return connection


def _option_file_may_override(arguments: dict[str, Any]) -> bool:
    """The library reads the file last, and does not tell what came of it."""
    if "read_default_file" not in arguments:
        return "read_default_group" in arguments
    try:
        text = Path(arguments["read_default_file"]).expanduser().read_bytes()
    except OSError:
        return False
    return re.search(rb"(?im)^[ \t]*(?:!include|[\w-]*ssl[-_](?:ca|verify|mode))", text) is not None


def _greets_without_tls(arguments: dict[str, Any]) -> bool:
    """Reads the server's greeting on a connection of its own, so as to refuse before any login is sent."""
    host = arguments.get("host", "localhost")
    # The library may reach these by a socket or a port that the URL does not name.
    if host == "localhost" or ("port" not in arguments and any(name.startswith("read_default") for name in arguments)):
        return False
    address = host, arguments.get("port", 3306)
    with socket.create_connection(address, arguments.get("connect_timeout") or 10) as link, link.makefile("rb") as data:
        greeting = data.read(int.from_bytes(data.read(4)[:3], "little"))
    # Protocol 10: after the server's version come 13 bytes, and then what it is capable of. An error begins otherwise.
    capabilities = greeting.partition(b"\0")[2][13:15]
    return greeting[:1] == b"\x0a" and not int.from_bytes(capabilities, "little") & CLIENT_SSL


class MySQLdbDriver(MySQLDriver):
    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        if connection.client_flag & CLIENT.MULTI_STATEMENTS:
            self.batching = Batching.OWN

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        # Asked now, since mysqlclient answers nothing while a statement runs.
        self._descriptor = super().descriptor()
        with super().borrowed():
            yield

    def descriptor(self) -> int:
        return self._descriptor

    @classmethod
    def connect(cls, url: Address) -> Any:
        return connect(url, _open)

    def cursor(self) -> Any:
        return self.connection.cursor(MySQLdb.cursors.Cursor)

    def literal(self, value: object) -> str:
        return str(self.connection.literal(value).decode())


DRIVER = MySQLdbDriver
