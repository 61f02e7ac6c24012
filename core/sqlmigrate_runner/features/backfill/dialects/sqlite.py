"""Walking a key on SQLite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ....errors import DatabaseError
from ....schema.catalog import Column
from ..keys import Keys, rows_of
from ..table import Key


class SQLiteKeys(Keys):
    locks_rows = False
    # Writers do not queue: they try again every 25 to 50 ms.
    least_pause = 0.06

    @staticmethod
    def is_missing(error: DatabaseError) -> bool:
        return error.message.startswith(("no such table", "no such column"))

    def literal(self, name: str, column: Column) -> str:
        # Text goes as bytes, since quote() stops at a NUL.
        return (
            f"CASE WHEN typeof({name}) = 'text' AND instr({name}, char(0)) "
            f"THEN '(X''' || hex({name}) || ''' || '''')' ELSE quote({name}) END"
        )

    def fingerprint(self, columns: Sequence[Column]) -> str:
        return " || ',' || ".join(self.literal(self.session.dialect.quote(column.name), column) for column in columns)

    def is_in(self, names: Sequence[str], keys: Sequence[Key]) -> str:
        return super().is_in(names, keys) if len(names) == 1 else f"({', '.join(names)}) IN (VALUES {rows_of(keys)})"

    def obstacle(self) -> str | None:
        # SQLite allows NULL in most primary keys, and no range would hold such a row.
        for name, column in zip(self.names, self.columns, strict=True):
            if column.nullable and self.session.query(f"SELECT 1 FROM {self.source} WHERE {name} IS NULL LIMIT 1"):
                return f"its primary key has a NULL in {column.name}"
        return super().obstacle()

    @contextmanager
    def for_walk(self) -> Iterator[None]:
        # It takes no lock here, and only puts the connection's busy timeout back afterwards.
        with self.session.lock.for_run():
            yield
