"""What psycopg and psycopg2 have in common."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from ...errors import DatabaseError, cleaning_up
from . import Driver

if TYPE_CHECKING:
    from .address import Address

_IDLE, _BROKEN = 0, 4


class LibpqDriver(Driver):
    dialect = "postgres"
    paramstyle = "format"
    # Whether `hearing_cancelled_wait` can tell that warning from any other, in every language.
    knows_cancelled_wait = False

    @staticmethod
    def arguments(url: Address) -> dict[str, Any]:
        given = {"host": url.host, "port": url.port, "user": url.user, "password": url.password, "dbname": url.database}
        known = {name: value for name, value in given.items() if value}
        return {"fallback_application_name": "sqlmigrate-runner", **known, **url.options}

    def in_transaction(self) -> bool:
        return self.connection.info.transaction_status not in (_IDLE, _BROKEN)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        connection = self.connection
        autocommit, encoding = connection.autocommit, connection.info.parameter_status("client_encoding")
        with ExitStack() as stack:
            connection.autocommit = True
            stack.enter_context(cleaning_up(lambda: setattr(connection, "autocommit", autocommit)))
            if encoding != "UTF8":
                stack.enter_context(cleaning_up(lambda: self.set_encoding(encoding)))
                self.set_encoding("UTF8")
            yield

    @staticmethod
    def tell(hear: Callable[[str], None], warning: str) -> None:
        # Releasing a file's advisory locks also tries those that are the transaction's.
        if warning.startswith("WARNING") and "you don't own a lock" not in warning:
            hear(" ".join(warning.split()))

    def hearing_cancelled_wait(self, hear: Callable[[], None]) -> AbstractContextManager[None]:
        """Passes on the server's warning that a commit gave up waiting for a synchronous standby."""
        raise NotImplementedError

    def set_encoding(self, encoding: str) -> None:
        self.query("SELECT set_config('client_encoding', ?, false)", [encoding])

    def is_lost(self, error: Exception) -> bool:
        return bool(self.connection.closed) or str(getattr(error, "sqlstate", "")).startswith(("57P", "08"))

    def describe(self, error: Exception, sql: str) -> DatabaseError:
        report = getattr(error, "diag", None)
        if report is None or not report.message_primary:
            return super().describe(error, sql)
        extras = {"Detail": report.message_detail, "Hint": report.message_hint, "Where": report.context}
        details = [f"{label}: {text[:500]}" for label, text in extras.items() if text]
        described = DatabaseError(report.message_primary[:500], details=details)
        described.code = report.sqlstate
        if report.statement_position:
            described.offset = int(report.statement_position) - 1
        elif report.internal_position and sql.count(report.internal_query) == 1:
            described.offset = sql.index(report.internal_query) + int(report.internal_position) - 1
        elif row := re.search(r"^COPY .*?, \w+ (\d+)", report.context or "", re.MULTILINE):
            described.row = int(row[1])
        elif (line := re.search(r"inline_code_block \w+ (\d+)", report.context or "")) and "$" in sql:
            body = sql.index("$")
            described.offset = body + sum(len(text) + 1 for text in sql[body:].split("\n")[: int(line[1]) - 1])
        return described
