"""psycopg 3."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg import generators, pq
from psycopg.rows import tuple_row

from ...errors import cleaning_up
from . import SEPARATOR, BatchFailure, Batching
from .libpq import LibpqDriver

if TYPE_CHECKING:
    from .address import Address


class Psycopg(LibpqDriver):
    batching = Batching.ALL
    knows_cancelled_wait = True

    @classmethod
    def connect(cls, url: Address) -> Any:
        return psycopg.connect(**cls.arguments(url))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with super().borrowed():
            self._forget_prepared()
            yield

    def _forget_prepared(self) -> None:
        """A query that psycopg has prepared for the host would fail for good once its table's columns change.

        Its public way to forget them, DEALLOCATE ALL, would also take those that the host made with PREPARE.
        """
        cache = self.connection._prepared._names
        if names := [name.decode() for name in cache.values()]:
            cache.clear()
            sql = (
                "SELECT 'DEALLOCATE ' || quote_ident(name) FROM pg_catalog.pg_prepared_statements WHERE name = ANY (?)"
            )
            if statements := [statement for (statement,) in self.query(sql, [names])]:
                self.query(SEPARATOR.join(statements))

    def cursor(self) -> Any:
        # Binds on the client and never prepares, which is what poolers and changing schemas need.
        return psycopg.ClientCursor(self.connection, row_factory=tuple_row)

    def literal(self, value: object) -> str:
        # The adapters take ten times as long over the plain values of a version row.
        if type(value) is int and value >= 0:
            return str(value)
        if type(value) is str and "\0" not in value:
            return pq.Escaping(self.connection.pgconn).escape_literal(value.encode()).decode()
        return "NULL" if value is None else str(self.cursor().mogrify("%s", [value]))

    def run(self, statements: Sequence[str]) -> None:
        # A cursor would hide how many statements succeeded, and most errors carry no position.
        link = self.connection.pgconn
        with self.connection.lock:
            link.send_query(SEPARATOR.join(statements).encode())
            try:
                if self.meanwhile:
                    self.meanwhile()
            finally:
                results = self.connection.wait(generators.execute(link))
        for index, result in enumerate(results):
            if result.status == pq.ExecStatus.FATAL_ERROR:
                cause = psycopg.errors.error_from_result(result)
                starts = [0, *accumulate(len(statement) + len(SEPARATOR) for statement in statements[:-1])]
                position = int(cause.diag.statement_position or 0)
                failed = bisect_right(starts, position - 1) - 1 if position else min(index, len(statements) - 1)
                error = self.describe(cause, statements[failed])
                if position:
                    error.offset = position - 1 - starts[failed]
                raise BatchFailure(failed, error, cause)

    def copy(self, statement: str, rows: Iterable[str]) -> None:
        with self.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            for chunk in rows:
                copy.write(chunk.encode())

    def hearing_warnings(self, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        def handle(notice: psycopg.errors.Diagnostic) -> None:
            self.tell(hear, f"{notice.severity_nonlocalized}: {notice.message_primary}")

        return self._hearing(handle)

    def hearing_cancelled_wait(self, hear: Callable[[], None]) -> AbstractContextManager[None]:
        def handle(notice: psycopg.errors.Diagnostic) -> None:
            if notice.source_function == "SyncRepWaitForLSN":
                hear()

        return self._hearing(handle)

    @contextmanager
    def _hearing(self, handle: Callable[[psycopg.errors.Diagnostic], None]) -> Iterator[None]:
        self.connection.add_notice_handler(handle)
        with cleaning_up(lambda: self.connection.remove_notice_handler(handle)):
            yield

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)


DRIVER = Psycopg
