"""Reads information_schema for the current database. The server shows triggers only to a login that may create them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ....schema.catalog import (
    CHECK,
    FOREIGN_KEY,
    PRIMARY_KEY,
    UNIQUE,
    Catalog,
    Column,
    Constraint,
    Function,
    Index,
    Source,
    Table,
    Trigger,
    grouped,
    named,
)
from ....sql.syntax import unquote
from .language import SYNTAX

_Rows = Sequence[Sequence[Any]]
_COLUMN = (
    "ordinal_position, column_name, column_type, is_nullable, column_default, extra, generation_expression, "
    "collation_name, column_comment"
)
_INDEX = "index_name, seq_in_index, column_name, non_unique, index_type, sub_part, collation"
_REFERENCE = (
    "constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, "
    "referenced_column_name"
)
_TRIGGER = "trigger_name, action_timing, event_manipulation, action_statement"
_NUMERIC = re.compile(r"(?:\w*int|decimal|float|double|bit|year)\b|(?:var)?binary\b")


def read(session: Source, only: Collection[str] | None = None) -> Catalog:
    """With `only`, just the tables of those names, and no functions."""
    ((schema, version),) = session.query("SELECT DATABASE(), VERSION()", ())
    mariadb = "mariadb" in version.lower()

    # MariaDB runs a join of these views as a nested loop over every table, so each is read alone.
    def rows(view: str, values: str, owner: str = "table_schema", table: str = "table_name") -> dict[Any, list[Any]]:
        condition, names = named(table, only)
        query = f"SELECT {table}, {values} FROM information_schema.{view} WHERE {owner} = DATABASE() AND {condition}"
        return grouped(map(_text, session.query(query, names)))

    found = rows("tables", "table_type, table_collation")
    found = {name: row for name, row in found.items() if not session.owns(schema, name)}
    if not found:
        return Catalog(schema or "", functions=_functions(session) if only is None else ())
    columns = rows("columns", _COLUMN)
    indexes = rows("statistics", f"{_INDEX}, {'NULL' if mariadb else 'expression'}")
    references = rows("key_column_usage", _REFERENCE, "referenced_table_name IS NOT NULL AND table_schema")
    actions = rows("referential_constraints", "constraint_name, delete_rule, update_rule", "constraint_schema")
    triggers = rows("triggers", _TRIGGER, "event_object_schema", "event_object_table")
    views = rows("views", "view_definition") if any(kind == "VIEW" for ((kind, _),) in found.values()) else {}
    if mariadb:
        checks = rows("check_constraints", "constraint_name, check_clause, 'YES'", "constraint_schema")
    else:
        joined = (
            "table_constraints JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)"
        )
        checks = rows(joined, "constraint_name, check_clause, enforced", "constraint_type = 'CHECK' AND table_schema")
    tables = []
    for name, ((kind, collation),) in sorted(found.items()):
        own = tuple(_column(row, mariadb) for row in sorted(columns[name]))
        if mariadb:
            own = tuple(_with_utc_default(session, column) for column in own)
        keys = tuple(_indexes(indexes[name]))
        constraints = [
            *(_key(index) for index in keys if index.unique),
            *_foreign_keys(references[name], actions[name], schema),
            *(_check(row, own, mariadb) for row in checks[name]),
        ]
        fired = (Trigger(n, f"{when} {event} FOR EACH ROW {body}") for n, when, event, body in triggers[name])
        tables.append(
            Table(
                schema,
                name,
                "view" if kind == "VIEW" else "table",
                own,
                keys,
                tuple(sorted(constraints)),
                tuple(sorted(fired)),
                next((text or "" for (text,) in views.get(name, ())), ""),
                collation,
            )
        )
    return Catalog(schema or "", tuple(tables), functions=_functions(session) if only is None else ())


def _text(row: Sequence[Any]) -> Sequence[Any]:
    """MySQL declares some of these columns as binary."""
    return [value.decode(errors="replace") if isinstance(value, bytes) else value for value in row]


def _name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _names(names: Sequence[str]) -> str:
    return f"({', '.join(map(_name, names))})"


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _expression(text: str, mariadb: bool) -> str:
    """MySQL escapes an expression once more, as if it stood in a string."""
    return text if mariadb else re.sub(r"\\(['\\])", r"\1", text)


def _column(row: Sequence[Any], mariadb: bool) -> Column:
    _, name, type, nullable, default, extra, generated, collation, comment = row
    if mariadb:
        default = None if default == "NULL" else default
    elif default is not None and "DEFAULT_GENERATED" in extra:
        default = default if default.startswith("CURRENT_TIMESTAMP") else f"({_expression(default, False)})"
    elif default is not None and not _NUMERIC.match(type):
        default = _literal(default)
    rest = re.sub(r"DEFAULT_GENERATED| GENERATED|,", "", extra).upper()
    rest = f"{rest} COMMENT {_literal(comment)}" if comment else rest
    generated = _expression(generated, mariadb) if generated else None
    return Column(name, type, nullable == "YES", default, generated, "auto_increment" in extra, collation, rest.strip())


def _with_utc_default(session: Source, column: Column) -> Column:
    """MariaDB shows a TIMESTAMP's constant default in the session's time zone."""
    if not (column.type.startswith("timestamp") and column.default and column.default.startswith(("'1", "'2"))):
        return column
    query = "SELECT CAST(CONVERT_TZ(?, @@session.time_zone, '+00:00') AS CHAR)"
    ((utc,),) = session.query(query, [column.default.strip("'")])
    return column._replace(utc_default=_literal(utc)) if utc else column


def _indexes(rows: _Rows) -> Iterator[Index]:
    for name, parts in grouped(sorted(rows, key=lambda row: (row[0], row[1]))).items():
        keys = ", ".join(map(_key_part, parts))
        unique, method = not int(parts[0][2]), parts[0][3]
        kind = f"{method} " if method in ("FULLTEXT", "SPATIAL") else ""
        if unique:
            kind = "UNIQUE "
        definition = f"PRIMARY KEY ({keys})" if name == "PRIMARY" else f"{kind}KEY {_name(name)} ({keys})"
        yield Index(name, tuple(part[1] for part in parts), unique, True, definition)


def _key_part(row: Sequence[Any]) -> str:
    _, column, _, method, length, order, expression = row
    text = _name(column) if column else f"({_expression(expression, False)})"
    if length and method != "SPATIAL":
        text += f"({length})"
    return f"{text} DESC" if order == "D" else text


def _key(index: Index) -> Constraint:
    kind = PRIMARY_KEY if index.name == "PRIMARY" else UNIQUE
    return Constraint(index.name, kind, tuple(filter(None, index.columns)), True, index.definition)


def _foreign_keys(rows: _Rows, actions: _Rows, schema: str) -> Iterator[Constraint]:
    rules = {row[0]: row[1:] for row in actions}
    for name, parts in grouped(sorted(rows, key=lambda row: (row[0], row[1]))).items():
        _, columns, (home, *_), (target, *_), referenced = zip(*parts, strict=True)
        on_delete, on_update = rules.get(name, ("NO ACTION", "NO ACTION"))
        definition = (
            f"FOREIGN KEY {_names(columns)} REFERENCES {'' if home == schema else _name(home) + '.'}{_name(target)} "
            f"{_names(referenced)} ON DELETE {on_delete} ON UPDATE {on_update}"
        )
        yield Constraint(name, FOREIGN_KEY, columns, True, definition, (home, target), referenced, on_delete.lower())


def _check(row: Sequence[Any], columns: Sequence[Column], mariadb: bool) -> Constraint:
    name, clause, enforced = row[0], _expression(row[1], mariadb), row[2]
    # MariaDB quotes the names as the session asks, and every string with apostrophes.
    mentioned = {unquote(token.text) for token in SYNTAX.tokens(clause) if token.text[0] != "'"}
    used = tuple(column.name for column in columns if column.name in mentioned)
    return Constraint(name, CHECK, used, enforced == "YES", f"CHECK ({clause})")


def _functions(session: Source) -> tuple[Function, ...]:
    query = (
        "SELECT routine_schema, routine_name, routine_definition FROM information_schema.routines "
        "WHERE routine_schema = DATABASE() ORDER BY routine_name, routine_type"
    )
    return tuple(Function(schema, name, True, source) for schema, name, source in map(_text, session.query(query, ())))
