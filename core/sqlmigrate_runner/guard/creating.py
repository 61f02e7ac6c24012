"""CREATE, for tables, views, indexes, functions, types and sequences."""

from __future__ import annotations

from dataclasses import replace

from ..schema.catalog import UNIQUE
from ..sql.parsing import Cursor, Node, Nodes, outer_words, separated, spell, words
from . import queries
from .definitions import (
    attach,
    constraint_named,
    is_constraint,
    read_column,
    read_constraint,
    read_keys,
    sees_null,
    table_charset,
)
from .model import INDEX, TEMPORARY, Column, Constraint, SchemaObject, Table, new_id
from .reading import Reading

_OBJECTS = frozenset(
    "TABLE VIEW INDEX FUNCTION PROCEDURE PROC TYPE SEQUENCE SCHEMA DATABASE TRIGGER DOMAIN EXTENSION RULE POLICY ROLE "
    "USER GROUP EVENT AGGREGATE OPERATOR CAST COLLATION STATISTICS PUBLICATION SUBSCRIPTION SERVER LANGUAGE TEXT "
    "TABLESPACE WRAPPER CONVERSION SYNONYM LOGIN PACKAGE".split()
)


def create(reading: Reading, cursor: Cursor) -> None:
    modifiers = {node.up for node in cursor.until(_OBJECTS)}
    if not cursor:
        cursor.at = 0
        raise cursor.unknown()
    kind = cursor.next().up
    if kind == "INDEX":
        _index(reading, cursor, modifiers)
        return
    cursor.take("IF NOT EXISTS")
    if kind in ("TABLE", "VIEW"):
        _relation(reading, cursor, modifiers, view=kind == "VIEW")
    elif kind in ("FUNCTION", "PROCEDURE", "PROC"):
        _function(reading, cursor)
    elif kind in ("TYPE", "DOMAIN", "SEQUENCE"):
        _type_or_sequence(reading, cursor, kind.lower())
    elif kind in ("SCHEMA", "DATABASE"):
        reading.schema.namespaces.add(reading.namespace(reading.rules.stored(cursor.name())))
        if "REPLACE" in modifiers or any(node.up == "CREATE" for node in cursor.rest()):
            cursor.at = 0
            raise cursor.unknown()
    elif kind == "TRIGGER":
        cursor.until({"ON"})
        if cursor.take("ON") and (table := reading.find(cursor.qualified())):
            reading.transition.locked.add(table.id)


def _type_or_sequence(reading: Reading, cursor: Cursor, kind: str) -> None:
    key, name = reading.locate(cursor.qualified())
    labels = separated(cursor.bracket() or ()) if cursor.take("AS ENUM") else []
    said = outer_words(cursor.rest()) if kind == "domain" else ""
    made = SchemaObject(
        name,
        reading.deployment,
        values=tuple(label[0].value for label in labels),
        checked=" CHECK " in said or " NOT NULL " in said,
        required=" NOT NULL " in said and " DEFAULT " not in said,
    )
    reading.put_object((kind, key), made)


def begin_table(reading: Reading, parts: Nodes, modifiers: set[str], *, view: bool = False) -> Table | None:
    """An empty table of that name that is not yet in the model; None where the statement leaves an existing one."""
    key, name = reading.locate(parts)
    if modifiers & {"TEMP", "TEMPORARY"}:
        key, name = reading.place(TEMPORARY, reading.rules.stored(parts[-1]))
    if key in reading.schema.tables and not modifiers & {"REPLACE", "ALTER"}:
        return None
    return Table(key, name, reading.deployment, view)


def fill_from(reading: Reading, table: Table, query: Nodes, names: Nodes | None = None) -> None:
    """Gives a new table or view the columns of a query."""
    found = queries.renamed(reading, queries.outputs(reading, query), names)
    table.complete = found is not None
    for output in found or ():
        column = Column(output.name, reading.deployment, sources=output.sources)
        table.columns.setdefault(reading.rules.key(output.name), column)
    for source in queries.tables_read(reading, query):
        table.sources |= source.sources | {source.id}
    if table.view:
        table.uses = queries.uses(reading, query, found)
        table.mentions = frozenset(reading.mentions(query))
        table.query = query


def _relation(reading: Reading, cursor: Cursor, modifiers: set[str], *, view: bool) -> None:
    table = begin_table(reading, cursor.qualified(), modifiers, view=view)
    if not table:
        return
    query_in_brackets = cursor.peek().items and cursor.peek().items[0].up == "SELECT"
    items = None if query_in_brackets else cursor.bracket()
    options = cursor.until({"AS", "SELECT"})
    table.charset = table_charset(reading, options)
    if cursor or (len(options) == 1 and options[0].up == "("):
        cursor.take("AS")
        typed = any(len(item) > 1 for item in separated(items or ()))
        fill_from(reading, table, cursor.rest() or options, None if typed else items)
        if not typed:
            items = None
    if replaced := reading.schema.tables.get(table.key):
        reading.remove(replaced)
        if view:
            # What depends on a view goes on depending on its replacement.
            table.id = replaced.id
    reading.put(table)
    if "VIRTUAL" in modifiers or (options and options[0].up == "OF"):
        table.complete = False
        return
    _inherit(reading, table, Cursor(options))
    _define(reading, table, separated(items or ()))


def _inherit(reading: Reading, table: Table, options: Cursor) -> None:
    if options.take("LIKE"):
        _copy_columns(reading, table, reading.table(options.qualified()))
    elif options.take("PARTITION OF", "INHERITS"):
        for name in separated(options.bracket() or options.rest()):
            parent = reading.table(Cursor(name).qualified())
            parent.children += (table,)
            _copy_columns(reading, table, parent)


def _copy_columns(reading: Reading, table: Table, original: Table) -> None:
    table.complete &= original.complete
    table.charset = table.charset or original.charset
    ids = {}
    for key, column in original.columns.items():
        table.columns[key] = replace(column, created_in=reading.deployment, id=new_id(), sources=frozenset())
        ids[column.id] = table.columns[key].id
    table.constraints += (constraint.moved(ids) for constraint in original.constraints)


def _define(reading: Reading, table: Table, items: list[list[Node]]) -> None:
    later: list[tuple[Nodes, Column | None]] = []
    for item in items:
        cursor = Cursor(item)
        if cursor.take("LIKE"):
            _copy_columns(reading, table, reading.table(cursor.qualified()))
        elif is_constraint(reading, cursor):
            later.append((item, None))
        elif not cursor.take("PERIOD FOR"):
            column, constraints = read_column(reading, table, cursor)
            table.columns[reading.rules.key(column.name)] = column
            later += ((nodes, column) for nodes in constraints)
    for nodes, on in later:
        attach(reading, table, read_constraint(reading, table, nodes, on))


def _index(reading: Reading, cursor: Cursor, modifiers: set[str]) -> None:
    after_index = cursor.at
    concurrently = cursor.take("CONCURRENTLY")
    if_not_exists = cursor.take("IF NOT EXISTS")
    name = "" if cursor.peek().up == "ON" else reading.rules.stored(cursor.qualified()[-1])
    cursor.until({"ON"})
    cursor.next()
    only = cursor.take("ONLY")
    table = reading.table(cursor.qualified())
    existing = constraint_named(reading, table, name) if if_not_exists or reading.depth else None
    if existing and existing.valid:
        return
    cursor.until({"("})
    makes_values = sees_null(words(cursor.peek().items))
    columns, shape = read_keys(reading, table, cursor)
    reading.options = words(cursor.nodes)
    lenient = " NULLS NOT DISTINCT " not in reading.options and (
        reading.rules.nulls_are_distinct or " IS NOT NULL " in reading.options
    )
    kind = UNIQUE if "UNIQUE" in modifiers else INDEX
    index = Constraint(
        name, kind, columns, True, shape, lenient=lenient and not makes_values, clustered="CLUSTERED" in modifiers
    )
    index = attach(reading, table, index)
    if not concurrently:
        reading.transition.locked.add(table.id)
    if not (concurrently or only) and reading.rules.index_blocks(reading.options, reading.options):
        head = spell(cursor.nodes[:after_index])
        tail = spell(cursor.nodes[after_index:])
        reading.report_blocking(
            "blocking-index/create", table, table.names(columns), head=head, tail=tail, name=index.name
        )


def _function(reading: Reading, cursor: Cursor) -> None:
    key, name = reading.locate(cursor.qualified())
    cursor.bracket()
    rest = cursor.rest()
    said = words(rest[:40])
    made = SchemaObject(
        name,
        reading.deployment,
        volatile=" IMMUTABLE " not in said and " STABLE " not in said,
        source=reading.rules.routine_source(rest),
        internal=" RETURNS TRIGGER " in said or " RETURNS EVENT_TRIGGER " in said,
    )
    old = reading.schema.objects.get(("function", key)) or reading.transition.objects.get(("function", key))
    reading.put_object(("function", key), replace(made, created_in=old.created_in) if old else made)
