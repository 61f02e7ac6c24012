"""The queue of backfills, and the walk along a table's key. A dialect's `backfill` part names its `Keys` as `KEYS`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from .ledger import now
from .own_table import OwnTable

if TYPE_CHECKING:
    from ..errors import DatabaseError
    from .catalog import Column, Table
    from .session import Session

QUEUED, RUNNING, WALKED, DONE, CLOSED = "queued", "running", "walked", "done", "closed"
_COLUMNS = """
    version {key} NOT NULL PRIMARY KEY,
    table_name {text} NOT NULL,
    state varchar(20) NOT NULL,
    rows_done {number} NOT NULL,
    rows_total {number} NOT NULL,
    duration_ms {number} NOT NULL,
    used_columns {text} NOT NULL,
    key_columns {text} NOT NULL,
    reached_key {text} NOT NULL,
    last_key {text} NOT NULL,
    updated_at varchar(32) NOT NULL
"""
# A key's values as SQL literals, spelled by the server so that no driver's conversion can alter them.
Key = Sequence[str]


class Progress(NamedTuple):
    """Rows up to `reached_key` are done, and the walk ends at `last_key`. `rows_total` is an estimate."""

    version: str
    table_name: str
    state: str = QUEUED
    rows_done: int = 0
    rows_total: int = 0
    duration_ms: int = 0
    used_columns: Sequence[str] = ()
    key_columns: Sequence[str] = ()
    reached_key: Key = ()
    last_key: Key = ()

    @property
    def complete(self) -> bool:
        return self.state in (DONE, CLOSED)


# The fields from here on are stored as JSON.
_PLAIN = Progress._fields.index("used_columns")


class Backfills(OwnTable):
    suffix, columns = "_backfills", _COLUMNS

    def read(self) -> dict[str, Progress]:
        return {each.version: each for each in self._select("")} if self.exists() else {}

    def claim(self, version: str, *, lock: bool) -> Progress:
        """Reads a row and keeps other runners from it until the transaction ends."""
        return self._select(f"WHERE version = ?{' FOR UPDATE' * lock}", version)[0]

    def insert(self, progress: Progress) -> None:
        # A version row that was deleted by hand leaves its backfill's row behind.
        self.session.send(f"DELETE FROM {self.table} WHERE version = ?", [progress.version])
        marks = ", ".join("?" * (len(progress) + 1))
        sql = f"INSERT INTO {self.table} ({', '.join(Progress._fields)}, updated_at) VALUES ({marks})"
        self.session.send(sql, _stored(progress))

    def update(self, progress: Progress) -> None:
        sql = f"UPDATE {self.table} SET {' = ?, '.join(Progress._fields[1:])} = ?, updated_at = ? WHERE version = ?"
        self.session.send(sql, [*_stored(progress)[1:], progress.version])

    def _select(self, rest: str, *params: str) -> list[Progress]:
        rows = self.session.query(f"SELECT {', '.join(Progress._fields)} FROM {self.table} {rest}", params)
        return [Progress._make([*row[:_PLAIN], *map(json.loads, row[_PLAIN:])]) for row in rows]


def _stored(progress: Progress) -> list[object]:
    return [*progress[:_PLAIN], *map(json.dumps, progress[_PLAIN:]), now()]


def key_of(table: Table) -> tuple[Column, ...]:
    """The primary key or, failing that, a unique key without NULLs. Empty if there is neither."""
    required = {column.name for column in table.columns if not column.nullable}
    unique = (i.columns for i in table.indexes if i.unique and i.valid and not i.where and required >= set(i.columns))
    names: tuple[str | None, ...] = table.primary_key
    if not names:
        names = next(unique, ())
    return tuple(filter(None, (table.column(name or "") for name in names)))


class Keys:
    """One table's key. The defaults are standard SQL."""

    # Where the whole database is locked instead, a smaller batch would wait just as long.
    locks_rows = True
    # Seconds between batches, where writers that wait for a lock would not get it otherwise.
    least_pause = 0.0

    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table, self.columns = session, table, key_of(table)
        self.source = session.dialect.qualify(table.schema, table.name)
        self.names = [session.dialect.quote(column.name) for column in self.columns]

    @staticmethod
    def is_missing(error: DatabaseError) -> bool:
        """Whether the statement named a table or column that does not exist."""
        raise NotImplementedError

    def literal(self, name: str, column: Column) -> str:
        """An expression that spells the column's value as a literal."""
        raise NotImplementedError

    def compare(self, names: Sequence[str], operator: str, key: Key) -> str:
        return f"({', '.join(names)}) {operator} ({', '.join(key)})"

    def between(self, after: Key, last: Key, qualifier: str = "") -> str:
        """A condition in brackets. An empty key sets no limit."""
        names = [qualifier + name for name in self.names]
        limits = [self.compare(names, operator, key) for operator, key in ((">", after), ("<=", last)) if key]
        return f"({' AND '.join(limits) or '1 = 1'})"

    def only(self, key: Key, qualifier: str = "") -> str:
        """A condition for one row. Unlike a range, it locks no neighbour."""
        return f"({' AND '.join(f'{qualifier}{name} = {value}' for name, value in zip(self.names, key, strict=True))})"

    def nth(self, number: int, after: Key = (), last: Key = (), *, claim: bool = False) -> Key:
        """The key of that row within the range, or an empty one if there are fewer.

        With `claim`, the rows up to it are about to be written, and must not be waited for.
        """
        # InnoDB also locks the row at which a range ends, so one more is claimed.
        order = f"ORDER BY {', '.join(self.names)} LIMIT {1 + claim} OFFSET {number - 1}"
        return self.pick(f"WHERE {self.between(after, last)} {order}", claim)

    def greatest(self) -> Key:
        return self.pick(f"ORDER BY {' DESC, '.join(self.names)} DESC LIMIT 1", False)

    def pick(self, clauses: str, claim: bool) -> Key:
        # In a subquery, so that no literal is spelled for the rows that are skipped.
        return self.spell(f"(SELECT {', '.join(self.names)} FROM {self.source} {clauses}) AS picked")

    def spell(self, source: str) -> Key:
        rows = self.session.query(f"SELECT {', '.join(map(self.literal, self.names, self.columns))} FROM {source}")
        return [_text(value) for row in rows[:1] for value in row]

    def count(self, after: Key = (), last: Key = ()) -> int:
        return int(self.session.value(f"SELECT count(*) FROM {self.source} WHERE {self.between(after, last)}"))

    def estimate(self) -> int:
        return self.count()

    def obstacle(self) -> str | None:
        """Why the table cannot be walked, if so."""
        return None if self.columns else "it has no primary key"

    def for_walk(self) -> AbstractContextManager[None]:
        return nullcontext()

    def begin(self) -> None:
        self.session.dialect.begin()

    def hurry(self) -> None:
        """Keeps the batch from waiting for one row while it holds others."""


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
