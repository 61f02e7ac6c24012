"""psycopg2."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import psycopg2.extensions

from ...errors import cleaning_up
from . import SEPARATOR, Batching
from .libpq import LibpqDriver

if TYPE_CHECKING:
    from .address import Address


class Psycopg2(LibpqDriver):
    batching = Batching.UNTRACED

    @classmethod
    def connect(cls, url: Address) -> Any:
        return psycopg2.connect(**cls.arguments(url))

    def set_encoding(self, encoding: str) -> None:
        self.connection.set_client_encoding(encoding)

    def cursor(self) -> Any:
        return self.connection.cursor(cursor_factory=psycopg2.extensions.cursor)

    def literal(self, value: object) -> str:
        return str(self.cursor().mogrify("%s", [value]).decode())

    def run(self, statements: Sequence[str]) -> None:
        with self.cursor() as cursor:
            cursor.execute(SEPARATOR.join(statements).encode())

    def copy(self, statement: str, rows: Iterable[str]) -> None:
        chunks = iter(rows)
        with self.cursor() as cursor:
            cursor.copy_expert(statement.encode(), SimpleNamespace(read=lambda _: next(chunks, "").encode()))

    def hearing_warnings(self, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        return self._hearing(partial(self.tell, hear))

    def hearing_cancelled_wait(self, hear: Callable[[], None]) -> AbstractContextManager[None]:
        return self._hearing(lambda _: hear())

    @contextmanager
    def _hearing(self, handle: Callable[[str], None]) -> Iterator[None]:
        before, self.connection.notices = self.connection.notices, SimpleNamespace(append=handle)
        with cleaning_up(lambda: setattr(self.connection, "notices", before)):
            yield

    def cancel(self) -> None:
        self.connection.cancel()


DRIVER = Psycopg2
