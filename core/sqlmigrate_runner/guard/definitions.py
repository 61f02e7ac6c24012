"""Reads the definitions of columns, constraints and indexes, wherever they stand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..schema.catalog import CHECK, EXCLUDE, FOREIGN_KEY, PRIMARY_KEY, UNIQUE
from ..sql.parsing import Cursor, Node, Nodes, bare, calls, conjuncts, outer_words, separated, spell, walk, words
from .model import INDEX, Column, Constraint, Table
from .reading import Reading

_COLUMN_WORDS = frozenset(
    "NOT NULL DEFAULT PRIMARY UNIQUE CHECK REFERENCES FOREIGN CONSTRAINT COLLATE GENERATED AS AUTO_INCREMENT "
    "AUTOINCREMENT IDENTITY COMMENT ON FIRST AFTER CHARSET STORAGE COMPRESSION INVISIBLE VISIBLE KEY USING SPARSE "
    "ROWGUIDCOL".split()
)
_SERIALS = frozenset("SERIAL BIGSERIAL SMALLSERIAL SERIAL2 SERIAL4 SERIAL8".split())
_KINDS = {"PRIMARY KEY": PRIMARY_KEY, "UNIQUE": UNIQUE, "FOREIGN KEY": FOREIGN_KEY, "CHECK": CHECK, "EXCLUDE": EXCLUDE}
_SEES_NULL = "IS COALESCE IFNULL ISNULL NUM_NONNULLS NUM_NULLS CONCAT CASE <=>".split()


def type_nodes(cursor: Cursor) -> Nodes:
    start = cursor.at
    nodes = cursor.until(_COLUMN_WORDS)
    # CHARACTER and SET are each a type, and only together end one.
    for at in range(len(nodes) - 1):
        if nodes[at + 1].up == "SET":
            cursor.at = start + at
            return nodes[:at]
    return nodes


def default_of(nodes: Nodes) -> Nodes | None:
    return None if not bare(nodes) or bare(nodes)[0].up == "NULL" else nodes


def read_column(reading: Reading, table: Table, cursor: Cursor) -> tuple[Column, list[list[Node]]]:
    """The column, and the constraints within its definition, for `read_constraint`."""
    name = reading.rules.stored(cursor.name())
    declared = type_nodes(cursor)
    values: dict[str, Any] = {}
    if declared and declared[0].up in _SERIALS:
        values |= {"identity": True, "nullable": False}
    constraints: list[list[Node]] = []
    label: Nodes = ()
    while cursor:
        start = cursor.at
        word = cursor.next().up
        if word == "CONSTRAINT":
            label = (cursor.nodes[start], cursor.name())
            continue
        if word == "NOT" and cursor.take("NULL"):
            values["nullable"] = False
        elif word == "DEFAULT":
            values["default"] = default_of([cursor.next(), *cursor.until(_COLUMN_WORDS)])
            if label and reading.rules.named_defaults:
                constraints.append([*label, cursor.nodes[start]])
        elif word == "BY":
            cursor.take("DEFAULT")
        elif word in ("AUTO_INCREMENT", "AUTOINCREMENT", "IDENTITY"):
            values |= {"identity": True, "nullable": False}
        elif word == "AS" and cursor.peek().up != "IDENTITY":
            values["generated"] = cursor.bracket() or cursor.until({"PERSISTED"})
        elif word in ("STORED", "PERSISTENT", "PERSISTED"):
            values["stored"] = True
        elif word == "CHARSET" or (word == "CHARACTER" and cursor.take("SET")):
            values["charset"] = reading.rules.charset(reading.key_of(cursor.name()))
        elif word == "COLLATE":
            values["collation"] = reading.key_of(cursor.qualified()[-1])
            values.setdefault("charset", reading.rules.charset(values["collation"]))
        elif word in ("PRIMARY", "UNIQUE", "CHECK", "REFERENCES"):
            cursor.take_all("KEY", "NULLS NOT DISTINCT", "CLUSTERED", "NONCLUSTERED")
            if word == "REFERENCES":
                cursor.qualified()
            cursor.bracket()
            while cursor.take("ON DELETE", "ON UPDATE"):
                cursor.take("SET NULL", "SET DEFAULT", "NO ACTION", "CASCADE", "RESTRICT")
            constraints.append([*label, *cursor.nodes[start : cursor.at]])
        label = ()
    type = reading.rules.type(declared) if declared or "generated" not in values else None
    if type and type.family == "text":
        values["charset"] = values.get("charset") or table.charset
    return Column(name, reading.deployment, type, **values), constraints


def is_volatile(reading: Reading, table: Table, column: Column) -> bool:
    """Whether each row may get another value. A function that is not known may give one."""
    for name in calls(column.default or ()):
        function = reading.function(name)
        volatile = function.volatile if function else name.text.lower() not in reading.rules.stable_functions
        if volatile:
            return True
    if reading.rules.defaults_read_columns and table.columns.keys() & set(reading.mentions(column.default or ())):
        return True
    return column.identity or " NEXT VALUE " in words(column.default or ())


def is_constraint(reading: Reading, cursor: Cursor) -> bool:
    word, following = cursor.peek().up, cursor.peek(1).up
    if word == "EXCLUDE":
        return following in ("(", "USING")
    return word in ("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "NOT") or word in reading.rules.index_words


def read_constraint(reading: Reading, table: Table, nodes: Nodes, on: Column | None = None) -> Constraint:
    """`on` is the column within whose definition it stands."""
    cursor = Cursor(nodes)
    name = ""
    if cursor.take("CONSTRAINT"):
        cursor.take("IF NOT EXISTS")
        if cursor.peek().up not in ("PRIMARY", "UNIQUE", "FOREIGN", "CHECK"):
            name = reading.rules.stored(cursor.name())
    body = nodes[cursor.at :]
    said = outer_words(body)
    valid = " NOT VALID " not in said
    if cursor.take("NOT NULL"):
        id = reading.column(table, cursor.name()).id
        return Constraint(name, CHECK, (id,), valid, (id, "IS", "NOT", "NULL"), frozenset({id}), text=spell(body))
    kind = FOREIGN_KEY if cursor.peek().up == "REFERENCES" else _KINDS.get(cursor.take(*_KINDS) or "", INDEX)
    if kind == CHECK:
        cursor.until({"("})
        check = _check(reading, table, cursor.bracket() or (), name, valid)
        return replace(check, kind=INDEX if " NOT ENFORCED " in said else CHECK, text=spell(body))
    columns: tuple[int, ...]
    shape: tuple[int | str, ...] = ()
    if on:
        columns = (on.id,)
    else:
        cursor.take_all(*reading.rules.index_words, "IF NOT EXISTS", "CLUSTERED", "NONCLUSTERED")
        if cursor.peek().is_name and cursor.peek().up not in ("USING", "NULLS"):
            index_name = reading.rules.stored(cursor.name())
            if kind != FOREIGN_KEY or not name:
                name = index_name
        cursor.until({"("})
        columns, shape = read_keys(reading, table, cursor)
    if kind == FOREIGN_KEY:
        cursor.until({"REFERENCES"})
        cursor.next()
        target = cursor.qualified()
        found = reading.find(target)
        _, target_name = found.key if found else reading.locate(target)[0]
        shape = (target_name,)
    lenient = " NULLS NOT DISTINCT " not in said and (kind != UNIQUE or reading.rules.nulls_are_distinct)
    clustered = reading.rules.clusters(kind, said)
    return Constraint(name, kind, columns, valid, shape, lenient=lenient, text=spell(body), clustered=clustered)


def read_keys(reading: Reading, table: Table, cursor: Cursor) -> tuple[tuple[int, ...], tuple[int | str, ...]]:
    """An index's columns, and the shape of its expressions and its condition."""
    keys = cursor.bracket()
    if keys is None:
        raise cursor.unknown()
    columns: list[int] = []
    shape: list[int | str] = []
    for key in separated(keys):
        if len(key) > 1 and key[1].up == "(" and key[1].items and key[1].items[0].kind == "number":
            shape.append(f"prefix {key[1].items[0].text}")
        elif key[0].up == "(" or (len(key) > 1 and not key[1].is_name):
            expression = list(_shape(reading, table, key))
            shape += expression
            columns += (part for part in expression if isinstance(part, int))
            continue
        columns.append(reading.column(table, key[0]).id)
    start = cursor.at
    cursor.until({"WHERE"})
    shape += _shape(reading, table, cursor.rest())
    cursor.at = start
    return tuple(dict.fromkeys(columns)), tuple(shape)


def _check(reading: Reading, table: Table, condition: Nodes, name: str, valid: bool) -> Constraint:
    tested = (part[0] for part in conjuncts(condition) if words(part[1:]) == " IS NOT NULL " and part[0].is_name)
    not_null = frozenset(reading.column(table, node).id for node in tested)
    shape = tuple(_shape(reading, table, condition))
    columns = tuple(dict.fromkeys(part for part in shape if isinstance(part, int)))
    excused = frozenset(column.id for column in table.columns.values() if _passes_if_null(reading, column, condition))
    return Constraint(name, CHECK, columns, valid, shape, not_null, excused=excused)


def _passes_if_null(reading: Reading, column: Column, condition: Nodes) -> bool:
    """A check passes unless it is false, and a comparison with NULL is not."""
    key = reading.rules.key(column.name)
    if key not in reading.mentions(condition) or " CASE " in words(condition):
        return False
    choices = separated(bare(condition), "OR")
    if len(choices) > 1:
        return any(_passes_if_null(reading, column, choice) for choice in choices)
    parts = conjuncts(condition)
    if len(parts) > 1:
        return all(_passes_if_null(reading, column, part) for part in parts)
    said = words(bare(condition)[1:])
    return said == " IS NULL " or not sees_null(f" {bare(condition)[0].up}{said}")


def sees_null(said: str) -> bool:
    """Whether an expression can make a value of a NULL."""
    return any(f" {word} " in said for word in _SEES_NULL)


def _shape(reading: Reading, table: Table, nodes: Nodes) -> Iterator[int | str]:
    for node in walk(nodes):
        column = table.columns.get(reading.key_of(node)) if node.is_name else None
        if node.up != "(":
            yield column.id if column else node.up or node.text


def attach(reading: Reading, table: Table, constraint: Constraint) -> Constraint:
    """Puts it on the table, under the name that the server gives it."""
    if not constraint.name or (constraint.kind == PRIMARY_KEY and reading.rules.primary_key_name):
        constraint = replace(constraint, name=reading.rules.constraint_name(table, constraint))
    reading.touch(table, ("create", constraint.id))
    table.constraints.append(constraint)
    reading.schema.indexes[table.key[0], reading.rules.key(constraint.name)] = table
    if constraint.kind == PRIMARY_KEY:
        for column in list(table.columns.values()):
            if column.id in constraint.columns:
                numbered = column.identity or reading.rules.numbers_itself(column, constraint)
                reading.alter(table, column, "null", nullable=False, identity=numbered)
    return constraint


def constraint_named(reading: Reading, table: Table, name: str) -> Constraint | None:
    key = reading.rules.key
    return next((constraint for constraint in table.constraints if key(constraint.name) == key(name)), None)


def table_charset(reading: Reading, options: Nodes) -> str | None:
    cursor = Cursor(options)
    while cursor:
        if cursor.take("CHARACTER SET", "CHARSET", "COLLATE"):
            cursor.take("=")
            return reading.rules.charset(reading.key_of(cursor.name()))
        cursor.next()
    return None
