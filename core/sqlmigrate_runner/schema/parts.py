"""A table as named parts, which are what two schemas are compared by."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from .catalog import CHECK, FOREIGN_KEY, Catalog, Column, Constraint, Enum, Index, Table, Trigger


class Kind(StrEnum):
    TABLE = "table"
    COLUMN = "column"
    # An enum that one of the table's columns has as its type.
    TYPE = "type"
    CONSTRAINT = "constraint"
    INDEX = "index"
    TRIGGER = "trigger"


class Part(NamedTuple):
    kind: Kind
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" if self.name else str(self.kind)


class Definition(NamedTuple):
    """A part as SQL. A column has five clauses, each of which can change by itself, and any other part has one."""

    clauses: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(filter(None, self.clauses))


# The part that every table has. It stands for the table's kind and what it is built on: a parent, or a view's query.
TABLE = Part(Kind.TABLE)
# A part that was stored, and not read from a server, is known only by its definition.
Value = Table | Column | Enum | Constraint | Index | Trigger | Definition
Parts = dict[Part, Value]


def enums_by_name(catalog: Catalog) -> dict[str, Enum]:
    return {f"{enum.schema}.{enum.name}": enum for enum in catalog.enums}


def parts_of(table: Table, enums: Mapping[str, Enum]) -> Parts:
    parts: Parts = {TABLE: table}
    # A view's columns follow from its query, and from tables that are compared themselves.
    if not table.is_view:
        for column in table.columns:
            parts[Part(Kind.COLUMN, column.name)] = column
            type_name = column.type.replace('"', "").removesuffix("[]")
            if type_name in enums:
                parts[Part(Kind.TYPE, type_name)] = enums[type_name]
    for constraint in table.constraints:
        if not constraint.internal:
            parts[Part(Kind.CONSTRAINT, constraint.name or constraint.definition)] = constraint
    keys = {constraint.name for constraint in table.constraints if constraint.kind not in (CHECK, FOREIGN_KEY)}
    for index in table.indexes:
        if index.name not in keys:
            parts[Part(Kind.INDEX, index.name)] = index
    for trigger in table.triggers:
        parts[Part(Kind.TRIGGER, trigger.name)] = trigger
    return parts


def definition_of(value: Value) -> Definition:
    """Snapshots hold this text, so a change to it would read as drift."""
    if isinstance(value, Definition):
        return value
    if isinstance(value, Column):
        return Definition(_clauses(value))
    return Definition((_text(value),))


def _text(value: Table | Enum | Constraint | Index | Trigger) -> str:
    match value:
        case Table():
            return _heading(value)
        case Enum():
            return f"ENUM ({', '.join(map(repr, value.values))})"
        case Constraint(valid=False) if "NOT VALID" not in value.definition:
            return f"{value.definition} (not enforced)"
        case Index(valid=False):
            return f"{value.definition} (invalid)"
        case Trigger(enabled=False):
            return f"{value.definition} (disabled)"
    return value.definition


def _heading(table: Table) -> str:
    heading = table.kind
    if table.parent:
        heading += f", part of {'.'.join(table.parent)}"
    if table.is_view:
        heading += f": {table.definition.strip()}"
    return heading


def _clauses(column: Column) -> tuple[str, ...]:
    value = ""
    if column.generated:
        value = f"AS ({column.generated})"
    elif column.default:
        value = f"DEFAULT {column.utc_default or column.default}"
    collation = f"COLLATE {column.collation}" if column.collation else ""
    return column.type, collation, "" if column.nullable else "NOT NULL", value, column.rest
