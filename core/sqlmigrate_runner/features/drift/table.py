"""What the managed tables should look like, and the runs that have yet to say what they changed."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...database.own_table import OwnTable
from ...database.parts import language_of
from ...database.session import Session
from ...schema.diff import TableName
from ...schema.parts import Definition, Kind, Part, Parts, Value, definition_of
from ...schema.spelling import sealed
from .secrets import masked_clauses, may_hold_secret, with_masked_names

T = TypeVar("T")
# None stands for a part that is not there.
Changes = dict[Part, Value | None]

# A row's kind is `table`, `run` for a run's note, or `file` for what the server says that one of its files did.
_COLUMNS = """
    kind varchar(8) NOT NULL,
    schema_name {key} NOT NULL,
    name {key} NOT NULL,
    content {text} NOT NULL,
    PRIMARY KEY (kind, name, schema_name)
"""
_ROWS_AT_ONCE = 250
_JSON = json.JSONEncoder(separators=(",", ":"))
_KINDS = {kind.value: kind for kind in Kind}


class Stored(NamedTuple):
    """`doubts` are changes to `expected` that may or may not be the runner's own."""

    expected: Parts
    doubts: Changes

    @property
    def assumed(self) -> Parts:
        """The table as it is if every doubtful change is the runner's own."""
        return {part: value for part, value in (self.expected | self.doubts).items() if value is not None}


class Note(NamedTuple):
    """What another process needs to judge a run's changes, should the run never store them.

    `files` has the ledger's order for each file at the time, and `seen` the drift that was there already.
    If the run looked at every table, `unmanaged` are those that the snapshot did not cover.
    """

    files: dict[str, int]
    seen: dict[TableName, Changes]
    unmanaged: set[TableName] | None


class Snapshot(OwnTable):
    """Write within a transaction under the lock, after `create`. No secret of a definition is written."""

    suffix, columns = "_schema", _COLUMNS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.syntax = language_of(session.dialect).syntax

    def tables(self, names: Collection[str] | None = None) -> dict[TableName, Stored]:
        """Those of exactly these names, in any schema; by default, all."""
        rows = self._read("table") if names is None else {}
        for some in _in_batches(sorted(names or ())):
            rows |= self._read("table", f" AND name IN ({_marks(some)})", some)
        return {table: Stored(*map(self._decode, content)) for table, content in rows.items()}

    def schemas(self) -> set[str]:
        """Those that hold a managed table. The version table's own is the empty string."""
        sql = f"SELECT DISTINCT schema_name FROM {self.table} WHERE kind = 'table'"
        return {schema for (schema,) in self.session.query(sql)} if self.exists() else set()

    def store(self, tables: Mapping[TableName, Stored | None], present: Collection[TableName]) -> None:
        """None removes a table. `present` holds those of them that have a row already."""
        self._delete("table", [table for table in tables if table in present])
        rows = [(table, [self._encode(parts) for parts in stored]) for table, stored in tables.items() if stored]
        self._insert("table", rows)

    def notes(self) -> dict[str, Note]:
        notes = {}
        for (_, run), content in self._read("run").items():
            seen: dict[TableName, Changes] = {}
            for schema, name, part, value in content["seen"]:
                seen.setdefault(TableName(schema, name), {}).update(self._decode({part: value}))
            others = content["others"]
            notes[run] = Note(content["files"], seen, None if others is None else {TableName(*each) for each in others})
        return notes

    def add_note(self, run: str, note: Note) -> None:
        seen = [(*table, *part) for table, parts in note.seen.items() for part in self._encode(parts).items()]
        others = None if note.unmanaged is None else sorted(note.unmanaged)
        self._insert("run", [(TableName("", run), {"files": note.files, "seen": seen, "others": others})])

    def remove_note(self, run: str) -> None:
        self._delete("run", [TableName("", run)])

    def remove_evidence(self, run: str) -> None:
        self.session.send(f"DELETE FROM {self.table} WHERE kind = 'file' AND schema_name = ?", [run])

    def _encode(self, parts: Mapping[Part, Value | None]) -> dict[str, object]:
        return {str(part): value and self._without_secrets(part, value) for part, value in parts.items()}

    def _without_secrets(self, part: Part, value: Value) -> str | tuple[str, ...]:
        clauses = definition_of(value).clauses
        if may_hold_secret(value, clauses):
            pairs = zip(clauses, masked_clauses(part, value, self.syntax), strict=True)
            clauses = tuple(sealed(clause, masked, self.syntax) for clause, masked in pairs)
        return clauses if part.kind is Kind.COLUMN else clauses[0]

    def _decode(self, parts: dict[str, Any]) -> dict[Part, Any]:
        decoded = {_part(name): _definition(value) for name, value in parts.items()}
        return with_masked_names(decoded, self.syntax)

    def _read(self, kind: str, condition: str = "", params: Sequence[str] = ()) -> dict[TableName, Any]:
        if not self.exists():
            return {}
        sql = f"SELECT schema_name, name, content FROM {self.table} WHERE kind = '{kind}'{condition}"
        rows = self.session.query(sql, params)
        return {TableName(schema, name): json.loads(content) for schema, name, content in rows}

    def _delete(self, kind: str, keys: Sequence[TableName]) -> None:
        for schema in {key.schema for key in keys}:
            for some in _in_batches([key.name for key in keys if key.schema == schema]):
                where = f"kind = '{kind}' AND schema_name = ? AND name IN ({_marks(some)})"
                self.session.send(f"DELETE FROM {self.table} WHERE {where}", [schema, *some])

    def _insert(self, kind: str, rows: Sequence[tuple[TableName, object]]) -> None:
        for some in _in_batches(rows):
            marks = ", ".join(f"('{kind}', ?, ?, ?)" for _ in some)
            values = [value for key, content in some for value in (*key, _JSON.encode(content))]
            self.session.send(f"INSERT INTO {self.table} (kind, schema_name, name, content) VALUES {marks}", values)


def _part(text: str) -> Part:
    kind, _, name = text.partition(" ")
    return Part(_KINDS[kind], name)


def _definition(value: str | list[str] | None) -> Definition | None:
    if value is None:
        return None
    return Definition((value,) if isinstance(value, str) else tuple(value))


def _in_batches(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + _ROWS_AT_ONCE] for start in range(0, len(values), _ROWS_AT_ONCE))


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" for _ in values)
