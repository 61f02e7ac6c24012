"""DROP, TRUNCATE and RENAME, with everything that goes along."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from ..schema.catalog import FOREIGN_KEY
from ..sql.parsing import Cursor, Nodes, Unreadable, separated, spell, words
from .definitions import constraint_named
from .model import HISTORY, Column, Constraint, Key, SchemaObject, Table
from .reading import Reading

OBJECT_KINDS = {
    **dict.fromkeys(("FUNCTION", "PROCEDURE", "PROC", "ROUTINE"), "function"),
    **{kind: kind.lower() for kind in ("TYPE", "DOMAIN", "SEQUENCE")},
}
_HARMLESS = frozenset(
    "TRIGGER RULE POLICY ROLE USER GROUP EVENT STATISTICS PUBLICATION SUBSCRIPTION TABLESPACE PREPARE LOGIN".split()
)
# Harmless unless they cascade.
_DEPENDED_ON = frozenset("EXTENSION AGGREGATE OPERATOR CAST COLLATION SERVER LANGUAGE TEXT CONVERSION".split())


def drop(reading: Reading, cursor: Cursor) -> None:
    temporary = "TEMPORARY" in cursor.take_all("TEMPORARY", "MATERIALIZED", "FOREIGN")
    cascade = cursor.nodes[-1].up == "CASCADE"
    if cursor.peek().up in _HARMLESS or temporary or (cursor.peek().up in _DEPENDED_ON and not cascade):
        return
    kind = cursor.take("TABLE", "TABLES", "VIEW", "INDEX", "SCHEMA", "DATABASE", *OBJECT_KINDS)
    if not kind:
        raise Unreadable(f"what `{spell(cursor.nodes)[:60]}` takes with it is not known")
    if_exists = "IF EXISTS" in cursor.take_all("CONCURRENTLY", "IF EXISTS")
    for item in map(Cursor, separated(cursor.rest())):
        parts = item.qualified()
        if kind == "INDEX":
            _drop_index(reading, parts, item)
        elif kind in OBJECT_KINDS:
            _drop_object(reading, OBJECT_KINDS[kind], parts, if_exists, cascade)
        elif kind in ("SCHEMA", "DATABASE"):
            _drop_namespace(reading, reading.rules.stored(parts[-1]), cascade or reading.rules.drops_full_schemas)
        else:
            known = reading.find(parts)
            if table := reading.table_if(parts, if_exists, view=kind == "VIEW"):
                if not known and (if_exists or reading.depth):
                    reading.dropped_in_case[table.key] = table.name
                drop_table(reading, table, cascade)


def drop_table(reading: Reading, table: Table, cascade: bool) -> None:
    for member in reading.schema.family(table):
        if reading.schema.holds(member):
            reading.remove(member)
            if cascade:
                _drop_views(reading, lambda view: member.id in view.uses)  # noqa: B023


def drop_column(reading: Reading, table: Table, column: Column, cascade: bool) -> None:
    key = reading.rules.key(column.name)
    reading.touch(table, ("drop", column.id), ("key", table.id))
    del table.columns[key]
    table.constraints = [constraint for constraint in table.constraints if column.id not in constraint.columns]
    if cascade:
        _drop_views(reading, lambda view: column.id in view.uses)
        for other in list(table.columns.values()):
            if key in reading.mentions(other.generated or ()) and other in table.columns.values():
                drop_column(reading, table, other, cascade)


def drop_constraint(reading: Reading, table: Table, name: str) -> None:
    reading.touch(table, ("key", table.id))
    if constraint := constraint_named(reading, table, name):
        table.constraints.remove(constraint)
        if constraint.clustered:
            reading.report_blocking("table-rewrite", table, cause="its clustered index is dropped")
    elif not table.complete and (name.upper() == "PRIMARY" or name.endswith("_pkey")):
        reading.report("change-primary-key", table)


def _drop_views(reading: Reading, affected: Callable[[Table], bool]) -> None:
    if reading.rules.cascades:
        for view in [view for view in reading.schema.views.values() if affected(view)]:
            drop_table(reading, view, True)


def table_of_index(reading: Reading, parts: Nodes) -> Table | None:
    return next(filter(None, map(reading.schema.indexes.get, reading.candidates(parts))), None)


def _drop_index(reading: Reading, parts: Nodes, rest: Cursor) -> None:
    reading.options = words(rest.nodes)
    table = reading.table(rest.qualified()) if rest.take("ON") else table_of_index(reading, parts)
    if not table and len(parts) > 1:
        # SQL Server's DROP INDEX table.index.
        table = reading.find(parts[:-1])
    if table and reading.schema.holds(table):
        drop_constraint(reading, table, reading.rules.stored(parts[-1]))
        reading.transition.locked.add(table.id)


def _drop_object(reading: Reading, kind: str, parts: Nodes, if_exists: bool, cascade: bool) -> None:
    key, known = reading.find_object(kind, parts)
    # The model lacks some types and sequences, and still knows the columns that go with them.
    if not known and (not if_exists or (cascade and kind != "function")):
        reading.schema.objects[key] = SchemaObject(reading.locate(parts)[1], HISTORY)
        if if_exists:
            reading.transition.sites["unused", key] = reading.site
    if key in reading.schema.objects:
        remove_object(reading, key, cascade)


def remove_object(reading: Reading, key: tuple[str, Key], cascade: bool) -> None:
    kind, (_, name) = key
    internal = reading.schema.objects[key].internal
    reading.put_object(key, None)
    if kind in ("type", "domain"):
        # Applications meet a type through its columns, which are judged themselves.
        reading.transition.sites["unused", key] = reading.site
    if internal or not cascade:
        return
    _drop_views(reading, lambda view: name in view.mentions and _invokes(reading, view.query, name))
    for table in list(reading.schema.tables.values()):
        for column in list(table.columns.values()):
            typed = kind != "function" and column.type and reading.rules.key(column.type.name) == name
            numbered = kind == "sequence" and column.identity and name == f"{table.key[1]}_{column.name}_seq"
            if column not in table.columns.values():
                continue
            if typed or name in reading.mentions(column.generated or ()):
                drop_column(reading, table, column, True)
            elif name in re.findall(r"[\w$]+", spell(column.default or ())) or numbered:
                reading.alter(table, column, "default", default=None, identity=False)


def _invokes(reading: Reading, query: Nodes, name: str) -> bool:
    """Whether a query calls that name or casts to it, and does not merely have such a column."""
    for at, node in enumerate(query):
        if node.is_name and reading.key_of(node) == name:
            before = query[max(at - 3, 0) : at]
            casts = words(before).endswith(" :: ") or words(before[::2]) == " :: . "
            if casts or words(query[at + 1 : at + 2]).startswith(" ( "):
                return True
        cast = at and query[at - 1].up == "CAST" and name in reading.mentions(node.items[-1:])
        if cast or _invokes(reading, node.items, name):
            return True
    return False


def _drop_namespace(reading: Reading, name: str, cascade: bool) -> None:
    space = reading.namespace(name)
    for table in [table for key, table in reading.schema.tables.items() if key[0] == space]:
        drop_table(reading, table, True)
    for key in [key for key in reading.schema.objects if key[1][0] == space]:
        remove_object(reading, key, True)
    if cascade and not _is_known(reading, space):
        raise Unreadable(f"what {name} holds is not known")


def _is_known(reading: Reading, space: str) -> bool:
    return space in reading.schema.namespaces or reading.has_read(space)


def rename_namespace(reading: Reading, old: str, new: str) -> None:
    source, target = reading.namespace(old), reading.namespace(new)
    contents_known = _is_known(reading, source)
    reading.schema.namespaces.add(target)
    for table in [table for key, table in reading.schema.tables.items() if key[0] == source]:
        move_table(reading, table, *reading.place(target, table.key[1]))
    for (kind, (space, word)), known in list(reading.schema.objects.items()):
        if space == source:
            key, name = reading.place(target, word)
            reading.put_object((kind, (space, word)), None)
            reading.put_object((kind, key), replace(known, name=name))
    if not contents_known:
        raise Unreadable(f"what {old} holds is not known")


def truncate(reading: Reading, cursor: Cursor) -> None:
    cursor.take("TABLE")
    tables = []
    for item in map(Cursor, separated(cursor.rest())):
        item.take("ONLY")
        tables.append(reading.table(item.qualified()))
    for table in tables:
        empty(reading, table)
        if cursor.nodes[-1].up == "CASCADE":
            for other in reading.schema.tables.values():
                if any(_refers(constraint, table) for constraint in other.constraints) and other not in tables:
                    tables.append(other)


def _refers(constraint: Constraint, table: Table) -> bool:
    return constraint.kind == FOREIGN_KEY and constraint.shape == table.key[1:]


def empty(reading: Reading, table: Table) -> None:
    reading.note("truncate", table, None)
    reading.report("truncate-table", table)


def rename(reading: Reading, cursor: Cursor) -> None:
    if cursor.take("USER"):
        return
    if not cursor.take("TABLE", "TABLES"):
        raise cursor.unknown()
    if_exists = cursor.take("IF EXISTS")
    for item in map(Cursor, separated(cursor.rest())):
        table = reading.table_if(item.qualified(), if_exists)
        item.until({"TO"})
        item.next()
        if table:
            move_table(reading, table, *reading.locate(item.qualified()))


def move_table(reading: Reading, table: Table, key: Key, name: str) -> None:
    reading.remove(table, "rename")
    if other := reading.schema.tables.get(key):
        reading.remove(other)
    # Foreign keys know their target by its name.
    if not reading.is_new(table) or any(_refers(constraint, table) for constraint in table.constraints):
        for other in (table, *reading.schema.tables.values()):
            if any(_refers(constraint, table) for constraint in other.constraints):
                other.constraints = [replace(c, shape=key[1:]) if _refers(c, table) else c for c in other.constraints]
    table.key, table.name = key, name
    reading.put(table, "rename")


def rename_column(reading: Reading, table: Table, column: Column, name: str) -> Column:
    reading.touch(table, ("rename", column.id))
    renamed = replace(column, name=name)
    columns = (renamed if other.id == column.id else other for other in table.columns.values())
    table.columns = {reading.rules.key(other.name): other for other in columns}
    return renamed
