"""Reads the pragmas, and the text of CREATE TABLE for what they leave out: checks, collations and expressions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ....errors import DatabaseError
from ....schema.catalog import (
    CHECK,
    FOREIGN_KEY,
    PRIMARY_KEY,
    UNIQUE,
    Catalog,
    Column,
    Constraint,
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
_SCHEMA = "main"
_COLUMNS = (
    'SELECT m.name, p.name, p.type, p."notnull", p.dflt_value, p.pk, p.hidden FROM {} pragma_table_xinfo(m.name) p'
)
_INDEXES = (
    'SELECT m.name, i.name, i."unique", i.origin, i.partial, p.name '
    "FROM {} pragma_index_list(m.name) i, pragma_index_info(i.name) p"
)
_REFERENCES = (
    'SELECT m.name, p.id, p."from", p."table", p."to", p.on_delete, p.on_update '
    "FROM {} pragma_foreign_key_list(m.name) p"
)
_MORE_THAN_PRAGMAS_TELL = re.compile(r"\b(?:CHECK|COLLATE|AS|AUTOINCREMENT)\b", re.IGNORECASE)


def read(session: Source, only: Collection[str] | None = None) -> Catalog:
    """With `only`, just the tables of those names."""
    condition, names = named("tbl_name", only)
    master = f"FROM sqlite_master WHERE {condition} AND substr(tbl_name, 1, 7) <> 'sqlite_'"
    found = session.query(f"SELECT rowid, type, name, tbl_name, sql {master} ORDER BY name", names)
    if not found:
        return Catalog(_SCHEMA)
    objects = [row[1:] for row in found]
    if only is not None:
        # sqlite_master has no index, and each pass over 5,000 tables takes 4 ms.
        master = f"FROM sqlite_master WHERE rowid IN ({', '.join(str(row[0]) for row in found)})"

    def rows(query: str, which: str = "type = 'table' AND rootpage > 0") -> dict[Any, list[Sequence[Any]]]:
        return grouped(session.query(query.format(f"(SELECT name {master} AND {which}) m CROSS JOIN"), ()))

    columns, indexes, references = rows(_COLUMNS), rows(_INDEXES), rows(_REFERENCES)
    # A view of a dropped table, or a virtual table whose module is not loaded, cannot tell its columns.
    for which in ("type = 'view'", "type = 'table' AND rootpage = 0"):
        with suppress(DatabaseError):
            columns.update(rows(_COLUMNS, which))
    triggers = grouped((table.lower(), name, sql) for kind, name, table, sql in objects if kind == "trigger")
    index_sql = {name: sql or "" for kind, name, _, sql in objects if kind == "index"}
    tables = []
    for kind, name, _, sql in objects:
        if kind not in ("table", "view") or session.owns(_SCHEMA, name):
            continue
        items = list(_items(sql)) if kind == "table" and _MORE_THAN_PRAGMAS_TELL.search(sql) else []
        primary = tuple(row[0] for row in sorted(columns[name], key=lambda row: row[4]) if row[4])
        keys = grouped(indexes[name])
        rowid = len(primary) == 1 and not any(parts[0][1] == "pk" for parts in keys.values())
        own = tuple(
            _column(row, items[number] if number < len(items) else [], rowid)
            for number, row in enumerate(columns[name])
            if row[5] != 1
        )
        constraints = [*_keys(primary, keys), *_foreign_keys(references[name]), *_checks(items, own)]
        tables.append(
            Table(
                _SCHEMA,
                name,
                kind,
                own,
                tuple(_index(key, parts, index_sql.get(key, "")) for key, parts in sorted(keys.items())),
                tuple(sorted(constraints, key=lambda constraint: (constraint.name, constraint.definition))),
                tuple(Trigger(*row) for row in triggers[name.lower()]),
                sql,
            )
        )
    return Catalog(_SCHEMA, tuple(tables))


def _items(sql: str) -> Iterator[list[str]]:
    """The words of each column and constraint. What is in brackets is one word."""
    depth, opened = 0, 0
    words: list[str] = []
    for _, text, offset in SYNTAX.tokens(sql):
        if text == "(":
            if depth == 1:
                opened = offset
            depth += 1
        elif depth == 1 and text in (",", ")"):
            yield words
            words = []
            if text == ")":
                depth -= 1
        elif text == ")":
            depth -= 1
            if depth == 1:
                words.append(sql[opened : offset + 1])
        elif depth == 1:
            words.append(text)


def _column(row: Sequence[Any], words: list[str], rowid: bool) -> Column:
    name, type, not_null, default, key, hidden = row
    after = {word.upper(): following for word, following in zip(words[1:], [*words[2:], ""], strict=False)}
    identity = bool(key) and rowid
    rest = {2: "VIRTUAL", 3: "STORED"}.get(hidden, "AUTOINCREMENT" if "AUTOINCREMENT" in after else "")
    generated = after.get("AS", "()")[1:-1] if hidden else None
    default = None if default is None or default.upper() == "NULL" else default
    collation = unquote(after.get("COLLATE", "")) or None
    return Column(name, type, not (not_null or identity), default, generated, identity, collation, rest)


def _index(name: str, parts: _Rows, sql: str) -> Index:
    after_where = (sql[offset + 5 :].strip() for _, text, offset in SYNTAX.tokens(sql) if text.upper() == "WHERE")
    where = next(after_where, None) if parts[0][2] else None
    return Index(name, tuple(part[3] for part in parts), bool(parts[0][0]), True, sql, where)


def _names(names: Sequence[str]) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def _keys(primary: tuple[str, ...], indexes: dict[Any, list[Sequence[Any]]]) -> Iterator[Constraint]:
    if primary:
        name = next((name for name, parts in indexes.items() if parts[0][1] == "pk"), "")
        yield Constraint(name, PRIMARY_KEY, primary, True, f"PRIMARY KEY ({_names(primary)})")
    for name, parts in indexes.items():
        if parts[0][1] == "u":
            columns = tuple(part[3] for part in parts)
            yield Constraint(name, UNIQUE, columns, True, f"UNIQUE ({_names(columns)})")


def _foreign_keys(rows: _Rows) -> Iterator[Constraint]:
    for parts in grouped(rows).values():
        columns, (target, *_), to, (on_delete, *_), (on_update, *_) = zip(*parts, strict=True)
        referenced = tuple(filter(None, to))
        definition = (
            f"FOREIGN KEY ({_names(columns)}) REFERENCES {_names([target])}"
            f"{f' ({_names(referenced)})' if referenced else ''} ON DELETE {on_delete} ON UPDATE {on_update}"
        )
        yield Constraint("", FOREIGN_KEY, columns, True, definition, (_SCHEMA, target), referenced, on_delete.lower())


def _checks(items: list[list[str]], columns: Sequence[Column]) -> Iterator[Constraint]:
    for words in items:
        for at, word in enumerate(words[:-1]):
            if word.upper() == "CHECK":
                name = unquote(words[at - 1]) if at > 1 and words[at - 2].upper() == "CONSTRAINT" else ""
                mentioned = {unquote(t.text).lower() for t in SYNTAX.tokens(words[at + 1]) if t.kind != "string"}
                used = tuple(column.name for column in columns if column.name.lower() in mentioned)
                yield Constraint(name, CHECK, used, True, f"CHECK {words[at + 1]}")
