"""A live table as named parts, and the differences between two sets of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ...database.session import Session
from ...schema.catalog import CHECK, FOREIGN_KEY, Catalog, Column, Table
from .table import Items, Key

# The part that every table has. It holds what the table is built on: a parent, or a view's query.
TABLE = "table"
_WORD = re.compile(r"\w+")
# Beyond this many names, reading the whole catalog is as quick.
_MANY = 500


class Change(NamedTuple):
    """`expected` is None for what was added, and `found` for what is missing."""

    table: str
    part: str
    expected: str | None
    found: str | None

    def __str__(self) -> str:
        what = self.table if self.part == TABLE else f"{self.table}: {self.part}"
        if self.expected is None:
            return f"{what} was added: {_brief(self.found)}"
        if self.found is None:
            return f"{what} is missing: {_brief(self.expected)}"
        same = next((at for at, (a, b) in enumerate(zip(self.expected, self.found, strict=False)) if a != b), None)
        start = max(0, (min(len(self.expected), len(self.found)) if same is None else same) - 80)
        return f"{what} changed from {_brief(self.expected, start)} to {_brief(self.found, start)}"


class Live(NamedTuple):
    """`tenants` are the schemas that have a version table of their own, and so another runner."""

    tables: dict[Key, Items]
    tenants: frozenset[str]

    @classmethod
    def read(cls, session: Session, only: Collection[str] | None = None) -> Live:
        """At least the tables of these names; by default, all."""
        if only is not None and not only:
            return cls({}, frozenset())
        names = None if only is None or len(only) > _MANY else sorted({*only, session.dialect.table})
        return cls.of(session, session.catalog(names))

    @classmethod
    def of(cls, session: Session, catalog: Catalog) -> Live:
        dialect = session.dialect
        enums = {f"{enum.schema}.{enum.name}": enum.values for enum in catalog.enums}
        # Left out, so that a copy of the database under another name matches.
        home = f"{dialect.quote(dialect.schema or '')}."
        return cls(
            {key_of(session, table): _items(table, enums, home) for table in catalog.tables},
            frozenset(table.schema for table in catalog.tables if table.name == dialect.table),
        )


def key_of(session: Session, table: Table) -> Key:
    return "" if table.schema == (session.dialect.schema or table.schema) else table.schema, table.name


def name_of(key: Key) -> str:
    return ".".join(filter(None, key))


def differing(old: Items, new: Items) -> list[str]:
    return [] if old == new else [item for item in old | new if old.get(item) != new.get(item)]


def changes(key: Key, old: Items, new: Items) -> Iterator[Change]:
    """A table that came or went is one change."""
    for item in [TABLE] if (TABLE in old) != (TABLE in new) else differing(old, new):
        yield Change(name_of(key), item, _shown(item, old), _shown(item, new))


def _shown(item: str, items: Items) -> str | None:
    """Without secrets. A column's own name may be all that says that its default is one."""
    from ...sql.secrets import mask_sql
    from ...sql.syntax import Syntax

    definition = text(items.get(item))
    if definition is None:
        return None
    heading = " ".join(_WORD.findall(item)) + " "
    return mask_sql(heading + definition, Syntax(name_quotes='"`'))[len(heading) :]


def text(value: Any) -> str | None:
    return " ".join(filter(None, value)) if isinstance(value, list) else value


def words(*texts: str | None) -> set[str]:
    return set(_WORD.findall(" ".join(filter(None, texts)).lower()))


def _brief(definition: str | None, start: int = 0) -> str:
    shown = " ".join((definition or "")[start:].split())
    return f"`{'...' * bool(start)}{shown[:160]}{'...' * (len(shown) > 160)}`"


def _items(table: Table, enums: dict[str, tuple[str, ...]], home: str) -> Items:
    items: Items = {TABLE: f"{table.kind}, part of {name_of(table.parent)}" if table.parent else table.kind}
    if "view" in table.kind:
        # Its columns follow from its query and from tables that are watched themselves.
        items[TABLE] += f": {table.definition.replace(home, '').strip()}"
    else:
        for column in table.columns:
            items[f"column {column.name}"] = _column(column)
            if enums and (name := column.type.replace('"', "").removesuffix("[]")) in enums:
                items[f"type {name}"] = f"ENUM ({', '.join(map(repr, enums[name]))})"
    keys = {key.name for key in table.constraints if key.kind not in (CHECK, FOREIGN_KEY)}
    for constraint in table.constraints:
        unchecked = not constraint.valid and "NOT VALID" not in constraint.definition
        items[f"constraint {constraint.name or constraint.definition}"] = (
            constraint.definition + " (not enforced)" * unchecked
        )
    for index in table.indexes:
        if index.name not in keys:
            items[f"index {index.name}"] = index.definition + " (invalid)" * (not index.valid)
    for trigger in table.triggers:
        items[f"trigger {trigger.name}"] = trigger.definition + " (disabled)" * (not trigger.enabled)
    return items


def _column(column: Column) -> list[str]:
    """Kept apart, since a file can change one of these while another has drifted."""
    return [
        column.type,
        f"COLLATE {column.collation}" if column.collation else "",
        "" if column.nullable else "NOT NULL",
        f"AS ({column.generated})" if column.generated else f"DEFAULT {column.default}" if column.default else "",
        column.rest,
    ]
