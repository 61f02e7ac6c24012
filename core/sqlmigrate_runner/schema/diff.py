"""The differences between two schemas."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..sql.syntax import Syntax
from .catalog import Catalog, Column, Constraint, Table
from .parts import TABLE, Definition, Kind, Part, Parts, Value, definition_of, enums_by_name, parts_of
from .spelling import same_text


class TableName(NamedTuple):
    """`schema` is empty for the default one, so that a copy of a database under another name matches."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class Difference(NamedTuple):
    """`old` is None for a part that was added, and `new` for one that was removed."""

    table: TableName
    part: Part
    old: Value | None
    new: Value | None


def tables_of(catalog: Catalog, home: str, quoted_home: str) -> dict[TableName, Parts]:
    """Each table's parts, without the name of the schema `home`, which MySQL also writes into a view's query."""
    enums, tables = enums_by_name(catalog), {}
    for table in catalog.tables:
        if table.is_view:
            table = table._replace(definition=table.definition.replace(f"{quoted_home}.", ""))
        tables[TableName("" if table.schema == home else table.schema, table.name)] = parts_of(table, enums)
    return tables


def diff(old: Mapping[TableName, Parts], new: Mapping[TableName, Parts], syntax: Syntax) -> list[Difference]:
    """By table name. A table that came or went is one difference."""
    found: list[Difference] = []
    for table in sorted({*old, *new}):
        before, after = old.get(table, {}), new.get(table, {})
        parts = differing(before, after, syntax) if (TABLE in before) == (TABLE in after) else [TABLE]
        found += (Difference(table, part, before.get(part), after.get(part)) for part in parts)
    return found


def differing(old: Parts, new: Parts, syntax: Syntax) -> list[Part]:
    parts = (part for part in old | new if not same(old.get(part), new.get(part), syntax))
    return [part for part in parts if part in new or not _is_internal_copy(old[part], new)]


def _is_internal_copy(value: Value, parts: Parts) -> bool:
    """An earlier release stored the copy of a foreign key that the server keeps for each partition referred to."""
    if not isinstance(value, Definition):
        return False
    keys = (key for key in parts.values() if isinstance(key, Constraint) and key.to_partitions)
    return any(value.clauses[0].startswith(key.definition.partition(" REFERENCES ")[0] + " ") for key in keys)


def same(first: Value | None, second: Value | None, syntax: Syntax) -> bool:
    if first is None or second is None:
        return first is second
    ours, theirs = definition_of(first).clauses, definition_of(second).clauses
    if ours == theirs or all(same_text(a, b, syntax) for a, b in zip(ours, theirs, strict=True)):
        return True
    # An earlier release stored such a default in the session's time zone.
    if isinstance(second, Column) and second.utc_default:
        return same(first, second._replace(utc_default=None), syntax)
    return False


def lacking(wanted: Table, table: Table | None) -> Iterator[Difference]:
    """What a live table lacks of one that is known only by names, in any case, as a model or a file gives them."""
    name = TableName(wanted.schema, wanted.name)
    if table is None:
        yield Difference(name, TABLE, wanted, None)
        return
    for column in wanted.columns:
        if not table.column(column.name):
            yield Difference(name, Part(Kind.COLUMN, column.name), column, None)


def say_missing(difference: Difference) -> str:
    if difference.part == TABLE:
        return f"the table {difference.table} is missing"
    return f"the {difference.part.kind} {difference.table}.{difference.part.name} is missing"
