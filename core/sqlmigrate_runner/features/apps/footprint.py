"""The tables and columns that a release's models map, and the text in which they are stored."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

# Format 1 stores this many fields of a table and of a column by position. Earlier releases take no longer array, and
# unnamed releases are named after a digest of them. So a new field goes last, with a default, and is stored by name.
_TABLE_POSITIONS, _COLUMN_POSITIONS = 5, 12


class MappedColumn(NamedTuple):
    """A column as a model sees it. None stands for "does not apply" or "unknown".

    `type` is the SQL type that the framework would create, in lower case. `filled` says that the app can give it a
    value in an INSERT. `references` is a table, and `on_delete` what deleting its row is expected to do: cascade,
    set null, set default, restrict or no action. `emulated` says that the app does that itself, as Django does.
    `version` marks an optimistic lock's counter.
    """

    name: str
    type: str = ""
    nullable: bool = True
    filled: bool = True
    length: int | None = None
    precision: int | None = None
    scale: int | None = None
    aware: bool | None = None
    references: str | None = None
    on_delete: str | None = None
    emulated: bool = False
    version: bool = False


class MappedTable(NamedTuple):
    """`schema` is None where it is not known. `writes` is False for a model that only reads.

    `certain` is False for a table that need not exist, such as one that usually lives in another database.
    """

    name: str
    columns: tuple[MappedColumn, ...] = ()
    schema: str | None = None
    writes: bool = True
    certain: bool = True

    def column(self, name: str) -> MappedColumn | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def is_named(self, table: str) -> bool:
        """`table` is NAME or SCHEMA.NAME, in any case. Where either lacks a schema, the name decides."""
        table, own = table.lower(), self.name.lower()
        if table != own and not table.endswith(f".{own}"):
            return False
        return table == own or self.schema is None or table == f"{self.schema.lower()}.{own}"


class Footprint(NamedTuple):
    """What a release's models map. With `everything`, they are not known, and `tables` may be only a part."""

    tables: tuple[MappedTable, ...] = ()
    everything: bool = False

    @property
    def names(self) -> set[str]:
        return {table.name for table in self.tables}

    @classmethod
    def of(cls, tables: Iterable[MappedTable], *, everything: bool = False) -> Footprint:
        """Merges models that share a table. No tables at all means everything."""
        groups: dict[tuple[str, str], list[MappedTable]] = defaultdict(list)
        for table in tables:
            groups[table.schema or "", table.name].append(table)
        merged = []
        for _, group in sorted(groups.items()):
            # The last of a name counts, and a column is a counter if any model says so.
            mapped = sorted((column for table in group for column in table.columns), key=lambda each: each.version)
            columns = {column.name: column for column in mapped}
            in_order = tuple(columns[name] for name in sorted(columns))
            writes, certain = any(table.writes for table in group), any(table.certain for table in group)
            merged.append(group[0]._replace(columns=in_order, writes=writes, certain=certain))
        return cls(tuple(merged), everything or not merged)

    @classmethod
    def load(cls, text: str) -> Footprint:
        """Ignores the fields that only a later release knows."""
        stored = json.loads(text)
        by_name = stored.get("fields", {})
        tables = []
        for number, (name, arrays, *rest) in enumerate(stored["tables"]):
            columns = [MappedColumn(*array) for array in arrays]
            if by_name:
                columns = [_with_known(each, by_name.get(f"{number}.{each.name}", {})) for each in columns]
            tables.append(_with_known(MappedTable(name, tuple(columns), *rest), by_name.get(str(number), {})))
        return cls(tuple(tables), stored["everything"])

    def dump(self) -> str:
        """Under "fields", which format 1 ignores, are the later fields of table N as "N", and its columns' as "N.c"."""
        by_name = {}
        for number, table in enumerate(self.tables):
            by_name[str(number)] = _later_fields(table, _TABLE_POSITIONS)
            for column in table.columns:
                by_name[f"{number}.{column.name}"] = _later_fields(column, _COLUMN_POSITIONS)
        stored = self._format_1()
        if fields := {place: values for place, values in by_name.items() if values}:
            stored["fields"] = fields
        return _compact(stored)

    def digest(self) -> str:
        """The same in every release of this library."""
        # `certain` can differ between the processes of one release.
        mapped = self._replace(tables=tuple(table._replace(certain=True) for table in self.tables))
        return hashlib.sha256(_compact(mapped._format_1()).encode()).hexdigest()[:12]

    def _format_1(self) -> dict[str, object]:
        tables = [
            (table.name, [column[:_COLUMN_POSITIONS] for column in table.columns], *table[2:_TABLE_POSITIONS])
            for table in self.tables
        ]
        return {"tables": tables, "everything": self.everything}

    def moved(self, old: str | None, new: str | None) -> Footprint:
        """With the tables of one schema in another."""
        tables = (table._replace(schema=new) if table.schema == old else table for table in self.tables)
        return self._replace(tables=tuple(tables))

    def maps(self, table: str, column: str | None = None) -> bool:
        """Whether a model is known to map it."""
        return any(each.is_named(table) and (column is None or each.column(column)) for each in self.tables)

    def uses(self, table: str, column: str | None = None) -> bool:
        """Whether it may be in use."""
        return self.everything or self.maps(table, column)


EVERYTHING = Footprint(everything=True)
_Mapped = TypeVar("_Mapped", MappedTable, MappedColumn)


def _later_fields(mapped: MappedTable | MappedColumn, positions: int) -> dict[str, object]:
    later = zip(mapped._fields[positions:], mapped[positions:], strict=True)
    return {name: value for name, value in later if value != mapped._field_defaults[name]}


def _with_known(mapped: _Mapped, fields: dict[str, Any]) -> _Mapped:
    return mapped._replace(**{name: value for name, value in fields.items() if name in mapped._fields})


def _compact(stored: dict[str, object]) -> str:
    return json.dumps(stored, separators=(",", ":"))
