"""PyMySQL."""

from __future__ import annotations

from typing import Any

import pymysql.cursors

from .mysqlapi import MySQLDriver
from .mysqlurl import connect_arguments


class PyMySQL(MySQLDriver):
    @classmethod
    def connect(cls, url: Any) -> Any:
        arguments, files, mode = connect_arguments(url)
        if mode == "DISABLED":
            arguments["ssl_disabled"] = True
        elif mode and mode != "PREFERRED":
            arguments["ssl"] = {**files, "verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}
        return pymysql.connect(**arguments)

    def cursor(self) -> Any:
        return self.connection.cursor(pymysql.cursors.Cursor)

    def descriptor(self) -> int:
        return int(self.connection._sock.fileno())


DRIVER = PyMySQL
