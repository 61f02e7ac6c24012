"""A column's true default. information_schema garbles bytes and emoji, and shifts a TIMESTAMP."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ....database.dialects.mysql import as_text
from ....errors import DatabaseError, cleaning_up
from ..writer import refusal

if TYPE_CHECKING:
    from ....database.session import Session
    from ....schema.catalog import Column, Table
    from ....sql.syntax import Syntax

_LITERAL = re.compile(r"(?s)'(?:[^'\\]|''|\\.)*'|0x\w*|x'\w*'")
_PROBE = "sqlmigrate_default"
_IN_UTC = "CONCAT('''', TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({}) SECOND, '''')"
# By type, the first that matches.
_IMPLICIT = (
    (r"\w*int|decimal|float|double|bit|year|date|time", "0"),
    (r"\w*(?:char|text|binary|blob)|enum|set", "''"),
    (r"json", "CAST('null' AS JSON)"),
)


def exact_default(session: Session, table: Table, column: Column) -> str | None:
    """Where the catalog's text may be wrong, has the server fill a row of a temporary table, and spells that."""
    spelling = _spelling(column)
    if not spelling:
        return column.default
    name = session.dialect.quote(column.name)
    source = session.dialect.qualify(table.schema, table.name)
    try:
        key = f"{_PROBE} int DEFAULT 1 PRIMARY KEY"
        session.query(f"CREATE TEMPORARY TABLE {_PROBE} ({key}) SELECT {name} FROM {source} LIMIT 0")
        with cleaning_up(lambda: session.query(f"DROP TEMPORARY TABLE {_PROBE}")):
            session.query(f"INSERT INTO {_PROBE} () VALUES ()")
            return as_text(session.value(f"SELECT {spelling.format(name)} FROM {_PROBE}"))
    except DatabaseError as error:
        if error.connection_lost:
            raise
        raise refusal(table, column, [f"its default cannot be read in a temporary table: {error.message}"]) from error


def _spelling(column: Column) -> str | None:
    """An expression that gives the column's value as a literal, if its default needs that."""
    default = column.default
    if default is None or not _LITERAL.fullmatch(default or "''"):
        return None
    if re.match(r"\w*(?:binary|blob)", column.type):
        return "CONCAT('X''', HEX({}), '''')"
    if _is_instant(column):
        return _IN_UTC
    # MariaDB keeps the default of a TEXT as an expression, and misreads this form of it.
    if column.collation and "?" in default and not column.type.endswith("text"):
        return "CONCAT('_utf8mb4 X''', HEX(CONVERT({} USING utf8mb4)), '''')"
    return None


def _is_instant(column: Column) -> bool:
    return column.type.startswith("timestamp") and bool(re.fullmatch(r"'[12][-\d :.]+'", column.default or ""))


def instant_of(column: Column) -> str | None:
    """The Unix time of a TIMESTAMP's exact default, if that is a constant."""
    if not _is_instant(column):
        return None
    moment = datetime.fromisoformat((column.default or "").strip("'")).replace(tzinfo=UTC)
    return f"{int(moment.timestamp())}.{moment.microsecond:06}"


def implicit_default(column: Column, dialect: str) -> str | None:
    """What a NOT NULL column gets in place of NULL, where the server lets that pass."""
    if column.type.startswith("timestamp"):
        now = f"CURRENT_{column.type.upper()}"
        return now if dialect == "mariadb" else f"IF(@@explicit_defaults_for_timestamp, 0, {now})"
    if column.type.startswith("enum") and dialect == "mariadb":
        # Its first value, by number.
        return "1"
    return next((value for pattern, value in _IMPLICIT if re.match(pattern, column.type)), None)


def is_garbled(sql: str, syntax: Syntax) -> bool:
    """Whether a string in the catalog's SQL may differ from the true one.

    An emoji shows as `?`. MySQL spells an expression's strings with their character set, and those as raw bytes.
    """
    strings = "".join(token.text for token in syntax.tokens(sql) if token.kind == "string")
    return "?" in strings or (not strings.isascii() and re.search(r"\b_\w+'", sql) is not None)
