"""The walk along a table's key."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from ...errors import DatabaseError
from .table import Key, key_of

if TYPE_CHECKING:
    from ...database.session import Session
    from ...schema.catalog import Catalog, Column, Table

EVERY_ROW, NO_ROW = "(1 = 1)", "(1 = 0)"


class Keys:
    """One table's key. The defaults are standard SQL."""

    # Where the whole database is locked instead, a smaller batch would wait just as long.
    locks_rows = True
    # Seconds between batches, where writers that wait for a lock would not get it otherwise.
    least_pause = 0.0
    # Ends a locking query that must not wait.
    at_once = ""

    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table, self.columns = session, table, key_of(table)
        self.source = session.dialect.qualify(table.schema, table.name)
        self.names = [session.dialect.quote(column.name) for column in self.columns]
        # The most keys in one condition. Servers search a list of single values, but try rows one after another.
        self.longest_list = 5000 if len(self.columns) == 1 else 1000

    @staticmethod
    def is_missing(error: DatabaseError) -> bool:
        """Whether the statement named a table or column that does not exist."""
        raise NotImplementedError

    @staticmethod
    def routines(session: Session, catalog: Catalog) -> list[tuple[str, str | None]]:
        """The name and text of each piece of the user's stored code. None stands for text that cannot be read."""
        return [(function.name, function.source) for function in catalog.functions]

    @staticmethod
    def without_transactions(session: Session) -> set[str]:
        """The tables whose changes no rollback undoes, by their names in lower case."""
        return set()

    @staticmethod
    def unrestricted(session: Session) -> AbstractContextManager[None]:
        """Lifts any ban on changes that the server takes to be of a whole table."""
        return nullcontext()

    def literal(self, name: str, column: Column) -> str:
        """An expression that spells the column's value as a literal."""
        raise NotImplementedError

    def fingerprint(self, columns: Sequence[Column]) -> str:
        """An expression whose text changes with these columns' values, and with nothing in the session."""
        raise NotImplementedError

    def compare(self, names: Sequence[str], operator: str, key: Key) -> str:
        return f"({', '.join(names)}) {operator} ({', '.join(key)})"

    def is_in(self, names: Sequence[str], keys: Sequence[Key]) -> str:
        return f"({', '.join(names)}) IN ({rows_of(keys)})"

    def between(self, after: Key, last: Key, qualifier: str = "") -> str:
        """A condition in brackets. An empty key sets no limit."""
        names = [qualifier + name for name in self.names]
        limits = [self.compare(names, operator, key) for operator, key in ((">", after), ("<=", last)) if key]
        return f"({' AND '.join(limits)})" if limits else EVERY_ROW

    def among(self, keys: Sequence[Key], qualifier: str = "") -> str:
        """A condition in brackets for exactly these rows, which are in order. The range is there for the index."""
        if not keys:
            return NO_ROW
        names = [qualifier + name for name in self.names]
        tests = self.compare(names, ">=", keys[0]), self.compare(names, "<=", keys[-1]), self.is_in(names, keys)
        return f"({' AND '.join(tests)})"

    def page(self, size: int, after: Key = (), last: Key = (), also: Sequence[str] = ()) -> list[Key]:
        """The first keys of the range, each followed by the text of the expressions in `also`."""
        return self.pick(f"WHERE {self.between(after, last)} {self._order} LIMIT {size}", also)

    def lock(self, keys: Sequence[Key], also: Sequence[str] = ()) -> list[Key]:
        """Locks those of these rows that are still there, and returns them. Only a single row is waited for."""
        clauses = f"WHERE {self.among(keys)} {self._order} LIMIT {len(keys)}"
        if self.locks_rows:
            clauses += f" FOR UPDATE{self.at_once}" if len(keys) > 1 else " FOR UPDATE"
        return self.pick(clauses, also)

    def nth(self, number: int, after: Key = (), last: Key = (), *, for_update: bool = False) -> Key:
        """The key of that row within the range, or an empty one if there are fewer.

        With `for_update`, the rows up to it are about to be written, and must not be waited for.
        """
        # InnoDB also locks the row at which a range ends, so one more is locked.
        clauses = f"WHERE {self.between(after, last)} {self._order} LIMIT {2 if for_update else 1} OFFSET {number - 1}"
        if for_update and self.at_once:
            clauses += f" FOR UPDATE{self.at_once}"
        return next(iter(self.pick(clauses)), ())

    def greatest(self) -> Key:
        return next(iter(self.pick(f"ORDER BY {' DESC, '.join(self.names)} DESC LIMIT 1")), ())

    @property
    def _order(self) -> str:
        return f"ORDER BY {', '.join(self.names)}"

    def pick(self, clauses: str, also: Sequence[str] = ()) -> list[Key]:
        # In a subquery, so that no literal is spelled for the rows that are skipped.
        return self.spell(*self.subquery(clauses, also))

    def subquery(self, clauses: str, also: Sequence[str]) -> tuple[str, list[str]]:
        """Its text, and the names that it gives to the expressions in `also`."""
        labels = [f"sqlmigrate_{number}" for number in range(len(also))]
        values = [*self.names, *(f"{sql} AS {label}" for sql, label in zip(also, labels, strict=True))]
        return f"(SELECT {', '.join(values)} FROM {self.source} {clauses}) AS picked", labels

    def spell(self, source: str, also: Sequence[str]) -> list[Key]:
        values = [*map(self.literal, self.names, self.columns), *also]
        return [tuple(map(_text, row)) for row in self.session.query(f"SELECT {', '.join(values)} FROM {source}")]

    def count(self, after: Key = (), last: Key = ()) -> int:
        return int(self.session.value(f"SELECT count(*) FROM {self.source} WHERE {self.between(after, last)}"))

    def estimate(self) -> int:
        return self.count()

    def obstacle(self) -> str | None:
        """Why the table cannot be walked, if so."""
        return None if self.columns else "it has no primary key"

    def triggers_see_copies(self) -> bool:
        """Whether an app's trigger is sure to find a row that a batch wrote after the app's transaction began."""
        return True

    def for_walk(self) -> AbstractContextManager[None]:
        return nullcontext()

    def hurry(self) -> None:
        """Keeps the batch from waiting for one row while it holds others."""


def rows_of(keys: Sequence[Key]) -> str:
    return ", ".join(key[0] if len(key) == 1 else f"({', '.join(key)})" for key in keys)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
