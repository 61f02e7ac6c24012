"""mysqlclient."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import MySQLdb.cursors
from MySQLdb.constants import CLIENT

from . import Batching
from .mysqlapi import MySQLDriver
from .mysqlurl import connect_arguments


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
    def connect(cls, url: Any) -> Any:
        arguments, files, mode = connect_arguments(url)
        tls = {"ssl": files, "ssl_mode": mode}
        return MySQLdb.connect(**arguments, **{name: value for name, value in tls.items() if value})

    def cursor(self) -> Any:
        return self.connection.cursor(MySQLdb.cursors.Cursor)

    def literal(self, value: object) -> str:
        return str(self.connection.literal(value).decode())


DRIVER = MySQLdbDriver
