"""ALTER: tells what kind of object it is for, and reads it for all but tables."""

from __future__ import annotations

from dataclasses import replace

from ..sql.parsing import Cursor, Unreadable, words
from .altering import alter_table, rename_constraint
from .creating import create
from .dropping import OBJECT_KINDS, rename_namespace, table_of_index
from .model import HISTORY, SchemaObject
from .reading import Reading

_HARMLESS = frozenset(
    "ROLE USER GROUP DEFAULT SYSTEM TRIGGER POLICY RULE EVENT STATISTICS PUBLICATION SUBSCRIPTION EXTENSION TEXT "
    "AGGREGATE OPERATOR COLLATION SERVER PROCEDURAL LANGUAGE LARGE LOGIN AUTHORIZATION".split()
)


def alter(reading: Reading, cursor: Cursor) -> None:
    if cursor.peek().up in _HARMLESS:
        return
    cursor.until({"TABLE", "VIEW", "INDEX", "SCHEMA", "DATABASE", *OBJECT_KINDS})
    if not cursor:
        cursor.at = 0
        raise cursor.unknown()
    kind = _true_kind(reading, cursor.next().up, Cursor(cursor.nodes[cursor.at :]))
    if kind == "VIEW" and any(node.up == "AS" for node in cursor.nodes):
        cursor.at = 0
        create(reading, cursor)
    elif kind in ("TABLE", "VIEW"):
        alter_table(reading, cursor, view=kind == "VIEW")
    elif kind == "INDEX":
        cursor.take("IF EXISTS")
        parts = cursor.qualified()
        table = table_of_index(reading, parts) if cursor.take("RENAME TO") else None
        if table and reading.schema.holds(table):
            rename_constraint(reading, table, reading.rules.stored(parts[-1]), reading.rules.stored(cursor.name()))
    elif kind in OBJECT_KINDS:
        _alter_object(reading, OBJECT_KINDS[kind], cursor)
    elif " RENAME TO " in words(cursor.nodes):
        if kind != "SCHEMA":
            raise Unreadable(f"it renames a whole {kind.lower()}")
        rename_namespace(reading, reading.rules.stored(cursor.name()), reading.rules.stored(cursor.nodes[-1]))


def _true_kind(reading: Reading, kind: str, cursor: Cursor) -> str:
    """PostgreSQL renames any relation through ALTER TABLE or ALTER INDEX."""
    if kind not in ("TABLE", "INDEX") or not reading.rules.renames_any_relation:
        return kind
    cursor.take_all("IF EXISTS", "ONLY")
    parts = cursor.qualified()
    if not cursor.take("RENAME TO"):
        return kind
    if reading.find(parts):
        return "TABLE"
    name = reading.key_of(parts[-1])
    serial = name.endswith("_seq") and any(name.startswith(f"{table}_") for _, table in reading.schema.tables)
    if serial or reading.find_object("sequence", parts)[1]:
        return "SEQUENCE"
    return "INDEX" if table_of_index(reading, parts) else kind


def _alter_object(reading: Reading, kind: str, cursor: Cursor) -> None:
    cursor.take("IF EXISTS")
    parts = cursor.qualified()
    cursor.bracket()
    key, known = reading.find_object(kind, parts)
    # A sequence that no file created belongs to a serial column.
    item = known or SchemaObject(reading.locate(parts)[1], HISTORY, internal=kind == "sequence")
    reading.schema.objects[key] = item
    if move := cursor.take("RENAME TO", "SET SCHEMA"):
        target = reading.rules.stored(cursor.name())
        space, old_name = key[1]
        if move == "RENAME TO":
            new_key, name = reading.place(space, target)
        else:
            new_key, name = reading.place(reading.namespace(target), old_name)
        reading.put_object(key, None)
        reading.put_object((kind, new_key), replace(item, name=name))
        if kind == "type":
            _rename_type_in_columns(reading, old_name, new_key[1])
    elif cursor.take("OWNED BY"):
        reading.schema.objects[key] = replace(item, internal=True)
    elif cursor.take("ADD VALUE IF NOT EXISTS", "ADD VALUE"):
        reading.put_object(key, replace(item, values=(*item.values, cursor.next().value)))
    elif cursor.take("RENAME VALUE"):
        old = cursor.next().value
        cursor.next()  # TO
        new = cursor.next().value
        if old not in item.values:
            reading.schema.objects[key] = replace(item, values=(*item.values, old))
        reading.put_object(key, replace(item, values=(*(value for value in item.values if value != old), new)))
    elif kind == "domain" and cursor.take("ADD", "SET NOT NULL") and not reading.is_new(item):
        reading.report("add-constraint/domain", name=item.name)
    elif kind == "type" and not cursor.take("OWNER TO", "ADD ATTRIBUTE") and not reading.is_new(item):
        raise cursor.unknown()


def _rename_type_in_columns(reading: Reading, old: str, new: str) -> None:
    for table in reading.schema.tables.values():
        for column in list(table.columns.values()):
            if column.type and column.type.name == old:
                reading.alter(table, column, "type name", type=replace(column.type, name=new))
