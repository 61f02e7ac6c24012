"""Turns a live catalog into the model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cache

from ..schema import catalog as live
from ..sql.parsing import Cursor, Nodes, Unreadable, parse
from .definitions import default_of, read_constraint, read_keys
from .model import HISTORY, INDEX, Column, Constraint, Schema, SchemaObject, Table
from .reading import Reading


def load(reading: Reading, catalog: live.Catalog) -> None:
    rules, schema = reading.rules, reading.schema
    schema.live = True
    schema.home = rules.key(catalog.schema)
    schema.path = reading.path = tuple(map(reading.namespace, catalog.search_path)) or ("",)
    parsed = cache(lambda text: parse(text, rules.syntax))
    typed = cache(lambda text: rules.type(parsed(text)))
    tables = {}
    for found in catalog.tables:
        table = Table(*reading.place(reading.namespace(found.schema), found.name), HISTORY, "view" in found.kind)
        table.charset = rules.charset(found.collation or "")
        table.complete = bool(found.columns)
        for column in found.columns:
            table.columns[rules.key(column.name)] = Column(
                column.name,
                HISTORY,
                type=None if table.view else typed(column.type),
                nullable=column.nullable,
                default=default_of(parsed(column.default or "")),
                identity=column.identity,
                generated=parsed(column.generated) if column.generated else None,
                stored="STORED" in column.rest,
                charset=rules.charset(column.collation or ""),
                collation=rules.key(column.collation) if column.collation else None,
            )
        tables[found.schema, found.name] = schema.tables[table.key] = table
        schema.namespaces.add(table.key[0])
    for found in catalog.tables:
        table = tables[found.schema, found.name]
        _load_constraints(reading, table, found)
        if found.parent in tables:
            tables[found.parent].children += (table,)
        if table.view:
            schema.views[table.id] = table
            table.query = _nodes(reading, found.definition)
            table.mentions = frozenset(reading.mentions(table.query))
            for space, name, column_name in found.uses:
                if used := tables.get((space, name)):
                    own = used.columns.get(rules.key(column_name or ""))
                    table.uses |= {used.id, own.id} if own else {used.id}
    _load_objects(reading, schema, catalog)


def _nodes(reading: Reading, text: str) -> Nodes:
    with suppress(Unreadable):
        return parse(text, reading.rules.syntax)
    return ()


def _load_constraints(reading: Reading, table: Table, found: live.Table) -> None:
    key = reading.rules.key

    def ids(names: tuple[str | None, ...]) -> tuple[int, ...]:
        return tuple(table.columns[key(name)].id for name in names if name and key(name) in table.columns)

    shape: tuple[int | str, ...]
    for given in found.constraints:
        shape = (key(given.references[1]),) if given.references else ()
        constraint = Constraint(given.name, given.kind, ids(given.columns), given.valid, shape, text=given.definition)
        if given.kind == live.CHECK and (nodes := _nodes(reading, given.definition)):
            constraint = replace(read_constraint(reading, table, nodes), name=given.name, valid=given.valid)
        table.constraints.append(constraint)
    names = {given.name for given in found.constraints if given.kind != live.FOREIGN_KEY}
    for index in found.indexes:
        if index.name not in names:
            columns = ids(index.columns)
            shape = ()
            if index.where or None in index.columns:
                cursor = Cursor(_nodes(reading, index.definition))
                cursor.until({"("})
                if cursor:
                    columns, shape = read_keys(reading, table, cursor)
                else:
                    shape = ("?",)
            kind = live.UNIQUE if index.unique else INDEX
            table.constraints.append(Constraint(index.name, kind, columns, index.valid, shape))
        reading.schema.indexes[table.key[0], key(index.name)] = table


def _load_objects(reading: Reading, schema: Schema, catalog: live.Catalog) -> None:
    for enum in catalog.enums:
        key, name = reading.place(reading.namespace(enum.schema), enum.name)
        schema.objects["type", key] = SchemaObject(name, HISTORY, enum.values)
    for domain in catalog.domains:
        key, name = reading.place(reading.namespace(domain.schema), domain.name)
        schema.objects["domain", key] = SchemaObject(name, HISTORY, checked=domain.checked, required=domain.required)
        schema.namespaces.add(key[0])
    for space, word in catalog.sequences:
        key, name = reading.place(reading.namespace(space), word)
        schema.objects["sequence", key] = SchemaObject(name, HISTORY)
    for function in catalog.functions:
        key, name = reading.place(reading.namespace(function.schema), function.name)
        schema.objects["function", key] = SchemaObject(
            name, HISTORY, (), function.volatile, function.source, function.trigger
        )
        schema.namespaces.add(key[0])
