"""What the managed tables should look like, and the runs that have yet to say what they changed."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...database.own_table import OwnTable

# A table's schema, which is empty for that of the version table, and its name.
Key = tuple[str, str]
# A table's parts, such as "column email", with their definitions.
Items = dict[str, Any]

_COLUMNS = """
    kind varchar(8) NOT NULL,
    schema_name {key} NOT NULL,
    name {key} NOT NULL,
    content {text} NOT NULL,
    PRIMARY KEY (kind, name, schema_name)
"""
_ROWS_AT_ONCE = 250
# Beyond this many, reading every row is quicker than searching for each.
_FEW = 40
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Stored(NamedTuple):
    """`doubts` are changes to `expected` that may or may not be the runner's own. None stands for a removal."""

    expected: Items
    doubts: Items

    @property
    def assumed(self) -> Items:
        if not self.doubts:
            return self.expected
        return {item: value for item, value in (self.expected | self.doubts).items() if value is not None}


class Snapshot(OwnTable):
    """Write within a transaction under the lock, after `create`."""

    suffix, columns = "_schema", _COLUMNS

    def size(self) -> int:
        return int(self.session.value(f"SELECT count(*) FROM {self.table}"))

    def tables(self, mentioning: Collection[str] | None = None) -> dict[Key, Stored]:
        """At least the tables whose name or definition holds one of these lower-case words; by default, all."""
        condition, patterns = "", []
        if mentioning is not None and len(mentioning) <= _FEW:
            # Servers differ on the case of other letters, and JSON escapes them.
            patterns = ["%" + re.sub(r"[^a-z0-9_]+", "%", word) + "%" for word in mentioning for _ in range(2)]
            tests = " OR ".join(["lower(name) LIKE ? OR lower(content) LIKE ?"] * len(mentioning))
            condition = f" AND ({tests or '1 = 0'})"
        return {key: Stored(*content) for key, content in self._read("table", condition, patterns).items()}

    def store(self, tables: Mapping[Key, Stored | None], present: Collection[Key]) -> None:
        """None removes a table. `present` holds those of them that have a row already."""
        self._delete("table", [key for key in tables if key in present])
        self._insert("table", [(key, stored) for key, stored in tables.items() if stored is not None])

    def runs(self) -> dict[str, Any]:
        return {name: content for (_, name), content in self._read("run").items()}

    def set_run(self, name: str, content: object) -> None:
        """None removes the run."""
        self._delete("run", [("", name)])
        self._insert("run", [] if content is None else [(("", name), content)])

    def _read(self, kind: str, condition: str = "", params: Sequence[str] = ()) -> dict[Key, Any]:
        sql = f"SELECT schema_name, name, content FROM {self.table} WHERE kind = '{kind}'{condition}"
        rows = self.session.query(sql, params) if self.exists() else ()
        return {(schema, name): json.loads(content) for schema, name, content in rows}

    def _delete(self, kind: str, keys: Sequence[Key]) -> None:
        for schema in {schema for schema, _ in keys}:
            names = [name for place, name in keys if place == schema]
            for start in range(0, len(names), _ROWS_AT_ONCE):
                some = names[start : start + _ROWS_AT_ONCE]
                where = f"kind = '{kind}' AND schema_name = ? AND name IN ({', '.join('?' * len(some))})"
                self.session.send(f"DELETE FROM {self.table} WHERE {where}", [schema, *some])

    def _insert(self, kind: str, rows: Sequence[tuple[Key, object]]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            marks = ", ".join([f"('{kind}', ?, ?, ?)"] * len(some))
            values = [value for key, content in some for value in (*key, _encode(content))]
            self.session.send(f"INSERT INTO {self.table} (kind, schema_name, name, content) VALUES {marks}", values)
