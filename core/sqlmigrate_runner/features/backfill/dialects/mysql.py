"""Walking a key on MySQL and MariaDB."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import groupby

from ....database.dialects.mysql import as_text
from ....database.session import Session
from ....errors import DatabaseError, cleaning_up
from ....schema.catalog import Column
from ..keys import Keys
from ..table import Key

_ESTIMATE = "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
_WITHOUT_TRANSACTIONS = """
SELECT table_name FROM information_schema.tables JOIN information_schema.engines USING (engine)
WHERE table_schema = DATABASE() AND transactions = 'NO' LIMIT 1000000
"""
_INSTANT = re.compile(r"FROM_UNIXTIME\(([\d.]+)\)")
# More seconds than clocks go back by, and the last instant that every server can spell.
_CLOCK_CHANGE, _LAST_INSTANT = 3 * 3600, 2**31 - 1
# By type, the first that matches. No form depends on sql_mode or on the session's time zone.
_LITERALS = (
    # An enum sorts by its number, but compares with text as text.
    (r"(?:enum|set|bit|year)\b", "CONCAT({0} + 0)"),
    (r"(?:(?:tiny|small|medium|big)?int|decimal)\b", "CONCAT({0})"),
    (r"float|double", "CONCAT({0} + 0e0)"),
    (r"\w*(?:binary|blob)", "CONCAT('X''', HEX({0}), '''')"),
    (r"\w*(?:char|text)", "CONCAT('_', CHARSET({0}), ' X''', HEX({0}), '''')"),
    (r"timestamp", "CONCAT('FROM_UNIXTIME(', IFNULL(UNIX_TIMESTAMP({0}), 0), ')')"),
    (r"", "CONCAT('''', {0}, '''')"),
)


class MySQLKeys(Keys):
    # InnoDB ends a deadlock by failing the smaller transaction, the app's. A batch that never waits is in none.
    at_once = " NOWAIT"

    @staticmethod
    def is_missing(error: DatabaseError) -> bool:
        return error.code in ("1054", "1146")

    @staticmethod
    def without_transactions(session: Session) -> set[str]:
        return {as_text(name).lower() for (name,) in session.query(_WITHOUT_TRANSACTIONS)}

    @staticmethod
    @contextmanager
    def unrestricted(session: Session) -> Iterator[None]:
        if not session.value("SELECT @@sql_safe_updates"):
            yield
            return
        session.send("SET sql_safe_updates = 0")
        with cleaning_up(lambda: session.send("SET sql_safe_updates = 1")):
            yield

    def literal(self, name: str, column: Column) -> str:
        return next(form for pattern, form in _LITERALS if re.match(pattern, column.type)).format(name)

    def fingerprint(self, columns: Sequence[Column]) -> str:
        literals = (self.literal(self.session.dialect.quote(column.name), column) for column in columns)
        values = (f"IFNULL(CAST({literal} AS BINARY), 'NULL')" for literal in literals)
        return f"SHA2(CONCAT_WS(',', {', '.join(values)}), 256)"

    def compare(self, names: Sequence[str], operator: str, key: Key) -> str:
        # Spelled out, since a comparison of rows would scan the whole table.
        if len(names) == 1:
            return _test(names[0], operator, key[0])
        rest = self.compare(names[1:], operator, key[1:])
        return f"({_test(names[0], operator[0], key[0])} OR {_test(names[0], '=', key[0])} AND {rest})"

    def is_in(self, names: Sequence[str], keys: Sequence[Key]) -> str:
        # One column at a time: within a row of values, MySQL compares an enum with a number as text.
        name = names[0] if _seconds(keys[0][0]) is None else _as_seconds(names[0])
        groups = groupby(keys, lambda key: _seconds(key[0]) or key[0])
        if len(names) == 1:
            return f"{name} IN ({', '.join(value for value, _ in groups)})"
        tests = (f"{name} = {value} AND {self.is_in(names[1:], [key[1:] for key in group])}" for value, group in groups)
        return f"({' OR '.join(tests)})"

    def pick(self, clauses: str, also: Sequence[str] = ()) -> list[Key]:
        return self.spell(f"{self.source} {clauses}", also)

    def estimate(self) -> int:
        return int(self.session.value(_ESTIMATE, [self.table.schema, self.table.name]) or self.count())


def _seconds(literal: str) -> str | None:
    instant = _INSTANT.fullmatch(literal)
    return instant[1] if instant else None


def _as_seconds(name: str) -> str:
    return f"IFNULL(UNIX_TIMESTAMP({name}), 0)"


def _test(name: str, operator: str, literal: str) -> str:
    """The server compares a TIMESTAMP in local time, where an hour can come twice. So seconds decide."""
    seconds = _seconds(literal)
    if seconds is None:
        return f"{name} {operator} {literal}"
    tests = [f"{_as_seconds(name)} {operator} {seconds}"]
    earlier, later = Decimal(seconds) - _CLOCK_CHANGE, Decimal(seconds) + _CLOCK_CHANGE
    if earlier > 0 and later < _LAST_INSTANT:
        # A range of local times lets the index be used. It is wider only where the clocks change.
        elapsed = f"TIMESTAMPDIFF(SECOND, FROM_UNIXTIME({earlier}), FROM_UNIXTIME({later}))"
        steady = f"{elapsed} = {2 * _CLOCK_CHANGE}"
        if "<" not in operator:
            tests.append(f"{name} >= FROM_UNIXTIME(IF({steady}, {seconds}, {earlier}))")
        if ">" not in operator:
            tests.append(f"{name} <= FROM_UNIXTIME(IF({steady}, {seconds}, {later}))")
    return f"({' AND '.join(tests)})"
