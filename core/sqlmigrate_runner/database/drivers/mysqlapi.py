"""What mysqlclient and PyMySQL have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from ...errors import DatabaseError, UsageError, finally_
from ...settings import switch
from . import SEPARATOR, BatchFailure, Driver

_IN_TRANSACTION = 1568
_CONNECTION_LOST = (0, 1053, 1152, 1153, 1927, 2006, 2013, 2055, 4031)
_NUMBERS = ("connect_timeout", "read_timeout", "write_timeout", "client_flag")
_TEXTS = ("unix_socket", "charset", "init_command", "read_default_file", "read_default_group")
_TLS_FILES = ("ca", "capath", "cert", "key", "cipher")
_TLS_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


class MySQLDriver(Driver):
    dialect = "mysql"
    paramstyle = "format"
    # The protocol has no way to cancel a statement but to hang up, which leaves its outcome unknown.
    grace = 3.0

    @staticmethod
    def arguments(url: Any) -> tuple[dict[str, Any], dict[str, Any], str | None]:
        """The arguments of `connect`, the TLS files and the TLS mode."""
        place = "unix_socket" if (url.host or "").startswith("/") else "host"
        given = {place: url.host, "port": url.port, "user": url.user, "password": url.password}
        arguments = {"charset": "utf8mb4", "database": url.database, **{k: v for k, v in given.items() if v}}
        files, mode = {}, None
        for key, value in url.options.items():
            name = key.lower().replace("-", "_").replace("sslmode", "ssl_mode")
            if name in _NUMBERS:
                arguments[name] = int(value)
            elif name in _TEXTS or name == "socket":
                arguments["unix_socket" if name == "socket" else name] = value
            elif name == "local_infile":
                arguments[name] = switch(value)
            elif name.removeprefix("ssl_") in _TLS_FILES:
                files[name.removeprefix("ssl_")] = value
            elif name == "ssl_mode" and value.upper() in _TLS_MODES:
                mode = value.upper()
            elif name in ("ssl_verify_identity", "ssl_check_hostname"):
                mode = "VERIFY_IDENTITY" if switch(value) else mode or "VERIFY_CA"
            elif name == "ssl_verify_cert":
                mode = mode or ("VERIFY_CA" if switch(value) else None)
            else:
                known = [*_NUMBERS, *_TEXTS, "local_infile", *(f"ssl_{file}" for file in _TLS_FILES)]
                hint = f"use {', '.join(known)}, or ssl_mode={'|'.join(_TLS_MODES)}"
                raise UsageError("the URL has an option, or an ssl_mode, that is not known", hint=hint)
        return arguments, files, mode or ("VERIFY_IDENTITY" if "ca" in files else "REQUIRED" if files else None)

    def in_transaction(self) -> bool:
        # Neither driver knows. The server refuses this within a transaction, and otherwise it changes nothing.
        try:
            self.query("SET TRANSACTION READ WRITE")
        except self.connection.Error as error:
            if error.args[0] == _IN_TRANSACTION:
                return True
            raise
        return False

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        connection = self.connection
        autocommit, charset = connection.get_autocommit(), connection.character_set_name()
        with ExitStack() as stack:
            stack.enter_context(finally_(lambda: connection.autocommit(autocommit)))
            connection.autocommit(True)
            if charset != "utf8mb4":
                collation = self.query("SELECT @@collation_connection")[0][0]
                stack.enter_context(finally_(lambda: connection.set_character_set(charset, collation)))
                connection.set_character_set("utf8mb4")
            yield

    def run(self, statements: Sequence[str]) -> None:
        done = 0
        try:
            with self.cursor() as cursor:
                cursor.execute(SEPARATOR.join(statements).encode())
                done = 1
                # A later statement's error, or one inside CALL, shows only once its result is asked for.
                while cursor.nextset():
                    done += 1
        except self.connection.Error as error:
            # Without the connection, there is no telling how far the server got.
            failed = len(statements) - 1 if self.is_lost(error) else min(done, len(statements) - 1)
            raise BatchFailure(failed, self.describe(error, statements[failed]), error) from None

    def cancel(self) -> None:
        self.hang_up()

    def is_lost(self, error: Exception) -> bool:
        return not self.connection.open or bool(error.args and error.args[0] in _CONNECTION_LOST)

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        if len(error.args) != 2:
            return super().describe(error, sql)
        described = DatabaseError(f"{error.args[1] or 'the connection is closed'} (error {error.args[0]})")
        described.code = str(error.args[0])
        if near := re.search(r"near '(.*)' at line (\d+)$", str(error.args[1]), re.DOTALL):
            start = sum(len(line) + 1 for line in sql.split("\n")[: int(near[2]) - 1])
            found = sql.find(near[1].removesuffix("..."), start) if near[1] else len(sql)
            described.offset = max(found, start)
        return described
