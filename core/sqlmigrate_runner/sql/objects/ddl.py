"""The objects in CREATE, ALTER, DROP, RENAME, GRANT and COMMENT. Each function starts after the verb."""

from __future__ import annotations

from typing import NamedTuple

from ..parsing import Cursor, Nodes, words
from .alter_table import moved, read_actions
from .findings import Findings, take_condition
from .values import Beyond, Kind, Name, Role

_KINDS = {
    "EVENT TRIGGER": Kind.OTHER,
    **dict.fromkeys(("TABLE", "TABLES"), Kind.TABLE),
    **dict.fromkeys(("FUNCTION", "AGGREGATE FUNCTION", "ROUTINE", "AGGREGATE", "MACRO", "ALIAS"), Kind.FUNCTION),
    **dict.fromkeys(("PROCEDURE", "PROC", "PACKAGE BODY", "PACKAGE"), Kind.PROCEDURE),
    **dict.fromkeys(("TYPE", "DOMAIN"), Kind.TYPE),
    **{
        word: Kind[word]
        for word in "VIEW INDEX TRIGGER POLICY RULE EVENT SEQUENCE SCHEMA DATABASE EXTENSION COLUMN".split()
    },
    **dict.fromkeys(
        "ROLE USER GROUP LOGIN PRIVILEGES COLLATION STATISTICS PUBLICATION SUBSCRIPTION SERVER TABLESPACE CAST "
        "OPERATOR SEARCH LANGUAGE SYNONYM PREPARE OWNED".split(),
        Kind.OTHER,
    ),
}
_KIND_WORDS = tuple(_KINDS)
# MySQL's ALGORITHM, DEFINER and SQL SECURITY together come to fewer words than this.
_MOST_MODIFIERS = 16
_ON_A_TABLE = frozenset({Kind.INDEX, Kind.TRIGGER, Kind.POLICY, Kind.RULE})
_CONTAINERS = frozenset({Kind.SCHEMA, Kind.DATABASE, Kind.EXTENSION})
_HAS_BODY = frozenset({Kind.FUNCTION, Kind.PROCEDURE, Kind.TRIGGER, Kind.EVENT, Kind.RULE, Kind.POLICY, Kind.VIEW})


class _Heading(NamedTuple):
    """What stands between the verb and the name. `words` ends with the word for the kind."""

    kind: Kind
    words: list[str]
    conditional: bool


def read_create(cursor: Cursor, found: Findings) -> Kind | None:
    """Returns the kind of the object, if a body follows that does not run now."""
    heading = _heading(cursor, found)
    if heading is None:
        return None
    kind = heading.kind
    name = _own_name(cursor, kind, found)
    conditional = heading.conditional or take_condition(cursor)
    role = Role.REPLACED if "OR" in heading.words else Role.CREATED
    on = _table_of(cursor, kind, found) if kind in _ON_A_TABLE else None
    found.add(kind, name, role, on, conditional=conditional)
    if kind is Kind.EXTENSION or (kind in _CONTAINERS and role is Role.REPLACED):
        found.reaches(Beyond.CONTENTS)
    if kind is Kind.TABLE:
        _table_sources(_statement_ahead(cursor), name, found)
    return kind if kind in _HAS_BODY and "MATERIALIZED" not in heading.words else None


def read_alter(cursor: Cursor, found: Findings) -> Kind | None:
    """Returns the same as `read_create`."""
    heading = _heading(cursor, found)
    if heading is None:
        return None
    kind = heading.kind
    if cursor.take("ALL IN"):
        found.reaches(Beyond.CONTENTS)
        return None
    cursor.take("ONLY")
    name = _own_name(cursor, kind, found)
    on = found.name(cursor) if kind in _ON_A_TABLE and cursor.take("ON") else None
    found.add(kind, name, Role.ALTERED, on, conditional=heading.conditional)
    if kind in _CONTAINERS:
        found.reaches(Beyond.CONTENTS)
    if kind is Kind.TABLE:
        read_actions(cursor, name, found)
        return None
    if not found.is_batch:
        cursor.bracket()
    if cursor.take("RENAME TO"):
        found.add_rename(kind, name, found.name(cursor), on)
    elif cursor.take("SET SCHEMA"):
        found.add_rename(kind, name, moved(name, found.name(cursor)))
    elif kind is Kind.VIEW and cursor.peek().up in ("RENAME", "ALTER"):
        read_actions(cursor, name, found)
    elif kind in _HAS_BODY:
        return kind
    else:
        # This DROP or ALTER is a clause, as in ALTER DOMAIN ... DROP DEFAULT, and starts no statement.
        cursor.take("DROP", "ALTER")
    return None


def read_drop(cursor: Cursor, found: Findings) -> None:
    heading = _heading(cursor, found)
    if heading is None:
        return
    kind = heading.kind
    if kind in _CONTAINERS or heading.words[-1] == "OWNED":
        found.reaches(Beyond.CONTENTS)
    while True:
        name = _own_name(cursor, kind, found)
        cursor.bracket()
        on = found.name(cursor) if kind in _ON_A_TABLE and cursor.take("ON") else None
        found.add(kind, name, Role.DROPPED, on, conditional=heading.conditional)
        if not cursor.take(","):
            return


def read_rename(cursor: Cursor, found: Findings) -> None:
    heading = _heading(cursor, found)
    while heading:
        old = found.name(cursor)
        cursor.until(("TO", ";"))
        cursor.take("TO")
        found.add_rename(heading.kind, old, found.name(cursor))
        if not cursor.take(","):
            return


def read_privileges(cursor: Cursor, role: Role, found: Findings) -> None:
    """A grant on all that a schema has is one mention, with a schema and no name. One of a role has neither."""
    cursor.until(("ON", "TO", "FROM", ";"))
    if not cursor.take("ON"):
        found.add(Kind.OTHER, Name(), role)
    elif cursor.take("ALL"):
        found.reaches(Beyond.CONTENTS)
        kind = _KINDS.get("".join(node.up for node in cursor.until(("IN", ";"))).removesuffix("S"), Kind.OTHER)
        cursor.take("IN SCHEMA")
        for schema in found.names(cursor):
            found.add(kind, Name(schema=schema.name), role)
    elif "*" in (cursor.peek().up, cursor.peek(2).up):
        found.reaches(Beyond.CONTENTS)
        found.add(Kind.DATABASE, found.optional_name(cursor) or Name(), role)
    else:
        kind = _KINDS.get(cursor.take(*_KIND_WORDS) or "", Kind.TABLE)
        cursor.take("OBJECT ::", "::")
        # ALTER DEFAULT PRIVILEGES names only a kind.
        if cursor.peek().up not in ("TO", "FROM"):
            for name in found.names(cursor):
                found.add(kind, name, role)
    cursor.until(("TO", "FROM", ";"))
    cursor.take("TO", "FROM")


def read_comment(cursor: Cursor, found: Findings) -> None:
    """Starts after COMMENT ON."""
    cursor.take("MATERIALIZED", "FOREIGN")
    word = cursor.take("CONSTRAINT", *_KIND_WORDS)
    kind = Kind.CONSTRAINT if word == "CONSTRAINT" else _KINDS.get(word or "", Kind.OTHER)
    name = _own_name(cursor, kind, found)
    on = None
    if kind is Kind.COLUMN and name.schema:
        on = Name(name.schema, text=name.text.rpartition(".")[0])
        name = name._replace(schema=None)
    elif cursor.take("ON"):
        on = found.name(cursor)
    found.add(kind, name, Role.COMMENTED, on)
    cursor.until((";",))


def _heading(cursor: Cursor, found: Findings) -> _Heading | None:
    start = cursor.at
    passed: list[str] = []
    while cursor and len(passed) < _MOST_MODIFIERS and cursor.peek().up not in (";", "AS", "FOR", "ON"):
        # A definer may have any name.
        if cursor.previous().up not in ("=", "@") and (word := cursor.take(*_KIND_WORDS)):
            cursor.take("CONCURRENTLY")
            return _Heading(_KINDS[word], [*passed, word], take_condition(cursor))
        passed.append(cursor.next().up)
    cursor.at = start
    found.reaches(Beyond.UNKNOWN)
    return None


def _own_name(cursor: Cursor, kind: Kind, found: Findings) -> Name:
    if kind in (Kind.INDEX, Kind.OTHER, Kind.DATABASE):
        return found.optional_name(cursor) or Name()
    return found.name(cursor)


def _table_of(cursor: Cursor, kind: Kind, found: Findings) -> Name:
    """The table that a new index, trigger, policy or rule is on."""
    word = "TO" if kind is Kind.RULE else "ON"
    cursor.until((word, ";"))
    cursor.take(word)
    cursor.take("ONLY")
    return found.name(cursor)


def _statement_ahead(cursor: Cursor) -> Nodes:
    """The rest of a CREATE TABLE, which stays to be read."""
    size = 0
    while cursor.at + size < len(cursor.nodes) and cursor.peek(size).up not in (";", "CREATE", "ALTER", "INSERT"):
        size += 1
    return cursor.nodes[cursor.at : cursor.at + size]


def _table_sources(nodes: Nodes, table: Name, found: Findings) -> None:
    """Where a new table takes its columns and rows from."""
    said = words(nodes)
    if any(phrase in said for phrase in (" SELECT ", " RETURNING ", " AS TABLE ", " AS EXECUTE ", " AS VALUES ")):
        found.add(Kind.TABLE, table, Role.INSERTED)
    cursor = Cursor(nodes)
    first = Cursor(cursor.bracket() or nodes)
    if first.take("LIKE"):
        found.add(Kind.TABLE, found.name(first), Role.READ)
    cursor.until(("PARTITION", "INHERITS"))
    if cursor.take("PARTITION OF"):
        found.add(Kind.TABLE, found.name(cursor), Role.ALTERED)
    elif cursor.take("INHERITS"):
        for parent in found.names(Cursor(cursor.bracket() or ())):
            found.add(Kind.TABLE, parent, Role.ALTERED)
