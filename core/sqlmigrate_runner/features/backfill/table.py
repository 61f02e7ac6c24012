"""The queue of backfills."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...database.drivers import Row
from ...database.ledger import now
from ...database.own_table import OwnTable

if TYPE_CHECKING:
    from ...schema.catalog import Column, Table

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
# Follows the key's columns where the rows were listed. A release that knows of no lists refuses to go on with it.
LISTED = "(listed)"
# That release looks at the key only of a running backfill. So a queued list is stored as running, with this after it.
_NOT_BEGUN = "(queued)"


class BackfillRow(NamedTuple):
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

    @property
    def listed(self) -> bool:
        """Whether it walks a stored list of keys, of exactly `rows_total`, instead of a range."""
        return LISTED in self.key_columns


# The fields from here on are stored as JSON.
_PLAIN = BackfillRow._fields.index("used_columns")


class BackfillQueue(OwnTable):
    suffix, columns = "_backfills", _COLUMNS

    def read(self) -> dict[str, BackfillRow]:
        return {each.version: each for each in self._select("")} if self.exists() else {}

    def read_for_update(self, version: str, *, lock: bool) -> BackfillRow:
        """Reads a row and keeps other runners from it until the transaction ends."""
        return self._select("WHERE version = ? FOR UPDATE" if lock else "WHERE version = ?", version)[0]

    def insert(self, progress: BackfillRow) -> None:
        # A version row that was deleted by hand leaves its backfill's row behind.
        self.session.send(f"DELETE FROM {self.table} WHERE version = ?", [progress.version])
        marks = ", ".join("?" * (len(progress) + 1))
        sql = f"INSERT INTO {self.table} ({', '.join(BackfillRow._fields)}, updated_at) VALUES ({marks})"
        self.session.send(sql, _stored(progress))

    def update(self, progress: BackfillRow) -> None:
        sql = f"UPDATE {self.table} SET {' = ?, '.join(BackfillRow._fields[1:])} = ?, updated_at = ? WHERE version = ?"
        self.session.send(sql, [*_stored(progress)[1:], progress.version])

    def _select(self, rest: str, *params: str) -> list[BackfillRow]:
        rows = self.session.query(f"SELECT {', '.join(BackfillRow._fields)} FROM {self.table} {rest}", params)
        return [_loaded(row) for row in rows]


def _loaded(row: Row) -> BackfillRow:
    progress = BackfillRow._make([*row[:_PLAIN], *map(json.loads, row[_PLAIN:])])
    if progress.state == RUNNING and _NOT_BEGUN in progress.key_columns:
        return progress._replace(state=QUEUED, key_columns=progress.key_columns[:-1])
    return progress


def _stored(progress: BackfillRow) -> list[object]:
    if progress.state == QUEUED and progress.listed:
        progress = progress._replace(state=RUNNING, key_columns=[*progress.key_columns, _NOT_BEGUN])
    return [*progress[:_PLAIN], *map(json.dumps, progress[_PLAIN:]), now()]


def key_of(table: Table) -> tuple[Column, ...]:
    """The primary key or, failing that, a unique key without NULLs. Empty if there is neither."""
    required = {column.name for column in table.columns if not column.nullable}
    unique = (i.columns for i in table.indexes if i.unique and i.valid and not i.where and required >= set(i.columns))
    names: tuple[str | None, ...] = table.primary_key
    if not names:
        names = next(unique, ())
    return tuple(filter(None, (table.column(name or "") for name in names)))
