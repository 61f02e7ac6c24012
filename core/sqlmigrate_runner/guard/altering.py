"""ALTER TABLE. What an action blocks is reported here as it is read; what it breaks, by breaking.py."""

from __future__ import annotations

from dataclasses import replace

from ..schema.catalog import CHECK, FOREIGN_KEY, PRIMARY_KEY, UNIQUE
from ..sql.parsing import Cursor, Node, Nodes, Unreadable, bare, separated, spell, words
from .definitions import (
    attach,
    constraint_named,
    default_of,
    is_constraint,
    is_volatile,
    read_column,
    read_constraint,
    table_charset,
    type_nodes,
)
from .dropping import drop_column, drop_constraint, move_table, rename_column
from .model import Column, Constraint, Table, new_id
from .reading import Reading

_WEAK_LOCK = ("VALIDATE", "CLUSTER")


def alter_table(reading: Reading, cursor: Cursor, *, view: bool = False) -> None:
    if_exists = "IF EXISTS" in cursor.take_all("IF EXISTS", "ONLY")
    table = reading.table_if(cursor.qualified(), if_exists, view=view)
    if not table:
        return
    cursor.take("*", "NOWAIT")
    reading.options = words(cursor.nodes)
    actions = reading.rules.actions(cursor.rest())
    if any(action[0].up not in _WEAK_LOCK for action in actions):
        reading.transition.locked.add(table.id)
    before = len(reading.findings)
    failure = None
    # One action that is not understood must not hide what the others do.
    for action in actions:
        try:
            if not reading.rules.alter(reading, table, Cursor(action)):
                _action(reading, table, Cursor(action))
        except Unreadable as error:
            failure = error
    if len(reading.findings) == before and (cause := reading.rules.demands_lock(reading.options)):
        reading.report("table-rewrite", table, cause=f"the statement asks for {cause}")
    if failure:
        raise failure


def _action(reading: Reading, table: Table, cursor: Cursor) -> None:
    if cursor.take("ADD"):
        _add(reading, table, cursor)
    elif cursor.take("DROP"):
        _drop(reading, table, cursor)
    elif cursor.take("RENAME"):
        _rename(reading, table, cursor)
    elif cursor.take("ALTER CONSTRAINT", "ALTER INDEX"):
        pass
    elif cursor.take("ALTER COLUMN", "ALTER"):
        _alter_column(reading, table, cursor)
    elif verb := cursor.take("MODIFY", "CHANGE"):
        if_exists = "IF EXISTS" in cursor.take_all("COLUMN", "IF EXISTS")
        name = cursor.name() if verb == "CHANGE" else cursor.peek()
        if not if_exists or reading.column_if(table, name, if_exists):
            redefine(reading, table, name, cursor)
    elif cursor.take("VALIDATE CONSTRAINT"):
        _validate(reading, table, reading.rules.stored(cursor.name()))
    elif cursor.take("SET SCHEMA"):
        space = reading.namespace(reading.rules.stored(cursor.name()))
        move_table(reading, table, *reading.place(space, table.name_parts[-1]))
    elif cursor.take(*reading.rules.rewriting_actions):
        reading.report_blocking("table-rewrite", table, cause=f"of {spell(cursor.nodes)[:60]}")
    elif cursor.take(*reading.rules.harmless_actions):
        table.charset = table_charset(reading, cursor.nodes) or table.charset
    else:
        raise cursor.unknown()


def _add(reading: Reading, table: Table, cursor: Cursor) -> None:
    if not cursor.take("COLUMN") and is_constraint(reading, cursor):
        add_constraint(reading, table, cursor.rest())
        return
    cursor.take("IF NOT EXISTS")
    for item in separated(cursor.bracket() or cursor.rest()):
        column, constraints = read_column(reading, table, Cursor(item))
        key = reading.rules.key(column.name)
        if key in table.columns:
            continue
        domain = reading.object_anywhere("domain", column.type.name) if column.type and not column.type.array else None
        if domain and domain.required:
            column = replace(column, nullable=False)
        for member in reading.schema.family(table):
            own = column if member is table else replace(column, id=new_id())
            reading.touch(member, ("create", own.id))
            member.columns.setdefault(key, own)
        reading.added_columns.add(column.id)
        if column.stored:
            reading.report_blocking("table-rewrite/generated", table, [column.name], cause="a stored value is computed")
        elif domain and domain.checked:
            reading.report_blocking(
                "table-rewrite/domain", table, [column.name], cause=f"{domain.name} has a constraint"
            )
        elif cause := reading.rules.adding_rewrites(table, column, is_volatile(reading, table, column), words(item)):
            reading.report_blocking("table-rewrite/default", table, [column.name], cause=cause)
        for nodes in constraints:
            add_constraint(reading, table, nodes, column)


def add_constraint(reading: Reading, table: Table, nodes: Nodes, on: Column | None = None) -> None:
    if not on and words(nodes[-3:-1]) == " USING INDEX ":
        _adopt_index(reading, table, nodes)
        return
    constraint = read_constraint(reading, table, nodes, on)
    if (" IF NOT EXISTS " in words(nodes) or reading.depth) and constraint_named(reading, table, constraint.name):
        return
    constraint = attach(reading, table, constraint)
    columns = table.names(constraint.columns)
    facts = {"name": constraint.name, "definition": constraint.text}
    if constraint.kind in (CHECK, FOREIGN_KEY):
        if constraint.valid and reading.rules.validation_blocks(reading, constraint, on):
            if on and constraint.kind == FOREIGN_KEY:
                facts["definition"] = f"FOREIGN KEY ({reading.rules.quote(on.name)}) {constraint.text}"
            reading.report_blocking(f"blocking-validation/{constraint.kind}", table, columns, **facts)
    elif reading.rules.index_blocks(words(nodes), reading.options):
        reading.report_blocking(f"blocking-index/{constraint.kind}", table, columns, **facts)


def _adopt_index(reading: Reading, table: Table, nodes: Nodes) -> None:
    index_name = reading.rules.stored(nodes[-1])
    index = constraint_named(reading, table, index_name)
    if not index:
        raise Unreadable(f"the index {index_name} is not known")
    kind = PRIMARY_KEY if " PRIMARY KEY " in words(nodes) else UNIQUE
    if kind == PRIMARY_KEY:
        for column in list(table.columns.values()):
            if column.id in index.columns:
                _set_not_null(reading, table, column)
    reading.touch(table)
    table.constraints.remove(index)
    name = reading.rules.stored(nodes[1]) if nodes[0].up == "CONSTRAINT" else index.name
    attach(reading, table, replace(index, name=name, kind=kind))


def _validate(reading: Reading, table: Table, name: str) -> None:
    constraint = constraint_named(reading, table, name)
    if table.id in reading.transition.locked and not (constraint and constraint.valid):
        reading.report_blocking("blocking-validation/locked", table, name=reading.rules.quote(name))
    if constraint:
        _replace_constraint(reading, table, constraint, replace(constraint, valid=True))


def _replace_constraint(reading: Reading, table: Table, old: Constraint, new: Constraint) -> None:
    reading.touch(table)
    table.constraints[table.constraints.index(old)] = new
    reading.schema.indexes[table.key[0], reading.rules.key(new.name)] = table


def rename_constraint(reading: Reading, table: Table, old: str, new: str) -> None:
    if constraint := constraint_named(reading, table, old):
        _replace_constraint(reading, table, constraint, replace(constraint, name=new))


def _drop(reading: Reading, table: Table, cursor: Cursor) -> None:
    if cursor.take("PRIMARY KEY"):
        drop_constraint(reading, table, "PRIMARY")
        if " ADD PRIMARY KEY " not in reading.options:
            reading.report_blocking("table-rewrite", table, cause="it is left without a primary key")
    elif cursor.take("CONSTRAINT", "FOREIGN KEY", "CHECK", *reading.rules.index_words):
        cursor.take("IF EXISTS")
        drop_constraint(reading, table, reading.rules.stored(cursor.name()))
    else:
        if_exists = "IF EXISTS" in cursor.take_all("COLUMN", "IF EXISTS")
        name = cursor.name()
        cascade = cursor.take("CASCADE", "RESTRICT") == "CASCADE"
        if cursor:
            raise cursor.unknown()
        for member in reading.schema.family(table):
            if column := reading.column_if(member, name, if_exists):
                drop_column(reading, member, column, cascade)


def _rename(reading: Reading, table: Table, cursor: Cursor) -> None:
    if cursor.take("CONSTRAINT", *reading.rules.index_words):
        old = reading.rules.stored(cursor.name())
        cursor.take("TO")
        rename_constraint(reading, table, old, reading.rules.stored(cursor.name()))
    elif cursor.take("TO", "AS") or (cursor.peek().up != "COLUMN" and cursor.peek(1).up != "TO"):
        parts = cursor.qualified()
        if len(parts) > 1:
            key, table_name = reading.locate(parts)
        else:
            key, table_name = reading.place(table.key[0], reading.rules.stored(parts[0]))
        move_table(reading, table, key, table_name)
    else:
        if_exists = "IF EXISTS" in cursor.take_all("COLUMN", "IF EXISTS")
        name = cursor.name()
        cursor.take("TO")
        new = reading.rules.stored(cursor.name())
        for member in reading.schema.family(table):
            if column := reading.column_if(member, name, if_exists):
                rename_column(reading, member, column, new)


def _alter_column(reading: Reading, table: Table, cursor: Cursor) -> None:
    name = cursor.name()
    if reading.depth and not reading.column_if(table, name, True):
        return
    if cursor.take("SET NOT NULL"):
        _set_not_null(reading, table, reading.column(table, name))
    elif cursor.take("DROP NOT NULL"):
        reading.alter(table, reading.column(table, name), "null", nullable=True)
    elif action := cursor.take("SET DEFAULT", "DROP DEFAULT", "DROP IDENTITY", "DROP EXPRESSION"):
        if action == "SET DEFAULT" and (default := default_of(cursor.rest())):
            reading.alter(table, reading.column(table, name), "default", default=default)
        else:
            # Of a column that is not known, assume the worst.
            column = reading.column(table, name, nullable=False, identity=True)
            identity = action != "DROP IDENTITY" and _keeps_identity(column)
            reading.alter(table, column, "default", default=None, generated=None, identity=identity)
    elif cursor.take("ADD GENERATED", "SET GENERATED"):
        column = reading.alter(table, reading.column(table, name), "default", identity=True)
        if cursor.take("ALWAYS") and not reading.is_new(column):
            reading.report("change-type/always", table, [column.name])
    elif cursor.take("SET DATA TYPE", "TYPE"):
        _set_type(reading, table, reading.column(table, name), cursor)
    elif cursor.take("SET EXPRESSION"):
        reading.report_blocking(
            "table-rewrite", table, [reading.rules.stored(name)], cause="a stored value is computed again"
        )
    elif not cursor.take("SET", "RESET", "RESTART", "OPTIONS"):
        raise cursor.unknown()


def _keeps_identity(column: Column) -> bool:
    """A serial column is numbered by its default, and a true identity column has none to drop."""
    return column.identity and column.type is not None and "serial" not in column.type.text.lower()


def _set_not_null(reading: Reading, table: Table, column: Column) -> None:
    if column.nullable and reading.rules.not_null_blocks(table.proves_not_null(column)):
        check = reading.rules.quote(f"{column.name}_not_null")
        reading.report_blocking("blocking-validation/not null", table, [column.name], name=check)
    reading.alter(table, column, "null", nullable=False)


def _set_type(reading: Reading, table: Table, old: Column, cursor: Cursor) -> None:
    type = reading.rules.type(type_nodes(cursor))
    collation = reading.key_of(cursor.qualified()[-1]) if cursor.take("COLLATE") else None
    new = reading.alter(table, old, "type", type=type, collation=collation)
    if cursor and not _only_casts(reading, bare(cursor.rest()[1:]), new):
        reading.report_blocking("table-rewrite/type", table, [old.name], cause="USING computes each value anew")
    else:
        _retyped(reading, table, old, new)
    if old.type is None and not reading.is_new(table):
        raise Unreadable(f"the type that {table.name}.{old.name} had before is not known")


def _only_casts(reading: Reading, using: Nodes, column: Column) -> bool:
    """Whether USING gives the column as it is, or cast to its new type."""
    if len(using) == 2 and using[0].up == "CAST":
        value, *casts = separated(using[1].items, "AS")
    else:
        value, *casts = separated(using, "::") or [[]]
    same = len(value) == 1 and reading.key_of(value[0]) == reading.rules.key(column.name)
    return same and all(reading.rules.type(cast) == column.type for cast in casts)


def _retyped(reading: Reading, table: Table, old: Column, new: Column) -> None:
    if not (old.type and new.type):
        return
    if reading.rules.retyping_rewrites(reading, table, old, new):
        charset = f" in {new.charset}" if new.charset not in (None, old.charset) else ""
        cause = f"{old.name} is converted to {new.type.text}{charset}"
        reading.report_blocking("table-rewrite/type", table, [old.name], cause=cause)
        return
    for constraint in table.constraints:
        if old.id in constraint.columns and (rule := reading.rules.retyping_redoes(constraint, old, new)):
            reading.report_blocking(
                f"{rule}/retyped", table, [old.name], name=constraint.name, definition=constraint.text
            )


def redefine(reading: Reading, table: Table, name: Node, cursor: Cursor, *, keep_default: bool = False) -> None:
    """A whole new definition, which resets whatever it leaves out."""
    new, constraints = read_column(reading, table, cursor)
    old = reading.column(table, name, nullable=new.nullable)
    if old.name != new.name:
        old = rename_column(reading, table, old, new.name)
    in_key = table.primary_key is not None and old.id in table.primary_key.columns
    new = replace(new, created_in=old.created_in, id=old.id, sources=old.sources, nullable=new.nullable and not in_key)
    if keep_default:
        new = replace(new, default=old.default, identity=old.identity)
    if old.nullable and not new.nullable:
        _set_not_null(reading, table, old)
    reading.touch(table, *((aspect, old.id) for aspect in ("type", "null", "default")))
    table.columns[reading.rules.key(new.name)] = new
    _retyped(reading, table, old, new)
    for nodes in constraints:
        add_constraint(reading, table, nodes, new)
    if old.type is None and not reading.is_new(table):
        raise Unreadable(f"the definition that {table.name}.{old.name} had before is not known")
