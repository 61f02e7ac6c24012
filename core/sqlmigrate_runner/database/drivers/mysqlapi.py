"""What mysqlclient and PyMySQL have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ...errors import DatabaseError, cleaning_up
from . import SEPARATOR, BatchFailure, Driver

_IN_TRANSACTION = 1568
# The server refuses this within a transaction, and otherwise it changes nothing.
_PROBE = "SET TRANSACTION READ WRITE"
_CONNECTION_LOST = (0, 1053, 1152, 1153, 1927, 2006, 2013, 2055, 4031)


class MySQLDriver(Driver):
    dialect = "mysql"
    paramstyle = "format"
    # The protocol has no way to cancel a statement but to hang up, which leaves its outcome unknown.
    grace = 3.0
    cancels_by_hanging_up = True

    def in_transaction(self) -> bool:
        # Neither driver knows. ProxySQL answers a plain SET itself, but passes a prepared one on.
        try:
            self.query(f"PREPARE sqlmigrate_probe FROM '{_PROBE}'")
            with cleaning_up(lambda: self.query("DEALLOCATE PREPARE sqlmigrate_probe")):
                return self._is_refused("EXECUTE sqlmigrate_probe")
        except self.connection.Error as error:
            if self.is_lost(error):
                raise
            # Some servers that speak this protocol cannot prepare it.
            return self._is_refused(_PROBE)

    def _is_refused(self, probe: str) -> bool:
        try:
            self.query(probe)
        except self.connection.Error as error:
            if error.args[0] == _IN_TRANSACTION:
                return True
            raise
        return False

    def _autocommits(self) -> bool:
        # The drivers go by a status flag, which stays on where the server's own default is off. A proxy may keep the
        # mode to itself until the first write, so that only the flag is off.
        return bool(self.connection.get_autocommit()) and self.query("SELECT @@autocommit LIMIT 1")[0][0] in (1, "ON")

    def _restore_autocommit(self, autocommit: bool) -> None:
        # The flag is true by now, since the mode has been on.
        if self.connection.get_autocommit() != autocommit:
            self.query(f"SET autocommit = {int(autocommit)}")

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        connection = self.connection
        autocommit, charset = self._autocommits(), connection.character_set_name()
        with ExitStack() as stack:
            stack.enter_context(cleaning_up(lambda: self._restore_autocommit(autocommit)))
            if not autocommit:
                self.query("SET autocommit = 1")
            if charset != "utf8mb4":
                collation = self.query("SELECT @@collation_connection")[0][0]
                stack.enter_context(cleaning_up(lambda: connection.set_character_set(charset, collation)))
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
