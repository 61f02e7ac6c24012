"""Which statements write to a table without transactions, such as MyISAM's, by whatever route."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ....scripts.program import Step
from ....scripts.syntax import NAME, name_parts, unquote
from ...session import Session
from . import as_text
from .language import SYNTAX

# A key of _LOOK_UPS, a database, and the name of something in it.
_Name = tuple[str, str, str]
# They answer in bytes, which a file's SET NAMES leaves as they are.
_LOOK_UPS = {
    "table": """
SELECT _binary 'sticks', _binary '', _binary '' FROM information_schema.tables JOIN information_schema.engines
    USING (engine) WHERE transactions = 'NO' AND table_schema IN ({0}) AND table_name IN ({1})
UNION ALL SELECT _binary 'view', CAST(table_schema AS BINARY), CAST(view_definition AS BINARY)
    FROM information_schema.views WHERE table_schema IN ({0}) AND table_name IN ({1})
UNION ALL SELECT _binary 'trigger', CAST(event_object_schema AS BINARY), CAST(action_statement AS BINARY)
    FROM information_schema.triggers WHERE event_object_schema IN ({0}) AND event_object_table IN ({1})
""",
    "routine": """
SELECT _binary 'routine', CAST(routine_schema AS BINARY), CAST(routine_definition AS BINARY)
    FROM information_schema.routines WHERE routine_schema IN ({0}) AND routine_name IN ({1})
""",
}
_FUNCTIONS = """
SELECT CAST(routine_name AS BINARY) FROM information_schema.routines
    WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'
"""
# These only look ahead, so that a match which begins in a string hides nothing that follows it.
_CALLS = re.compile(rf"(?i)\b(?=CALL\b ?({NAME}))")
# The groups hold what is written. Of tables that are joined, any may be.
_WRITES = re.compile(
    rf"(?i)\b(?=(?:INSERT|REPLACE|INTO TABLE)\b(?: (?:(?:LOW|HIGH)_PRIORITY|DELAYED|IGNORE|INTO|TABLE)\b)* ?({NAME})"
    rf"|DELETE FROM ?({NAME}) WHERE\b|DELETE\b([^;]*)|(?<!KEY )UPDATE\b(.*?)(?:\bSET\b|;|$))"
)
# For reversed text: going from each bracket to the name before it is many times faster than trying each word.
_BEFORE_BRACKET = re.compile(r'\((?=\s*+([\w$]+|`[^`]+`|"[^"]+"))')
_PLAIN_TABLE = re.compile(r"(?i)CREATE TABLE (?!.*\b(?:ENGINE|LIKE|EXISTS)\b)")
_OPENS_NO_ROUTE = re.compile(r"(?i)(?:CREATE (?:\w+ )?INDEX|ALTER TABLE)\b(?!.*\b(?:ENGINE|RENAME)\b)")
_HEAD = 20_000


class Engines:
    """Remembers its answers, for as long as the changes to the schema leave them true."""

    def __init__(self, session: Session) -> None:
        self.session, self.database = session, session.dialect.database or ""
        self.known: dict[frozenset[_Name], bool] = {}

    def note_ddl(self, step: Step, *, default_engine: bool) -> None:
        """`default_engine` says that the file cannot have chosen another default."""
        if default_engine and step.target and _PLAIN_TABLE.match(step.code) and not self._default_sticks:
            self.known[frozenset(_names("table", [step.target], self.database))] = False
        elif not _OPENS_NO_ROUTE.match(step.code):
            self.known.clear()
            if re.search(r"(?i)\bFUNCTION\b", step.code):
                vars(self).pop("_functions", None)

    def sticks(self, step: Step) -> bool:
        if step.target and step.code[:7].upper().startswith(("INSERT", "REPLACE")):
            # The code of a long INSERT leaves out its rows, which may call a function.
            names = frozenset(_names("table", [step.target], self.database) | self._functions_in(step.statement.text))
        else:
            names = frozenset(_reached(step.code[:_HEAD], self.database) | self._functions_in(step.code))
        if names not in self.known:
            self.known[names] = self._any_sticks(names)
        return self.known[names]

    def _any_sticks(self, names: Iterable[_Name]) -> bool:
        seen, new = set(names), set(names)
        while new:
            definitions, new = self._look_up(new), set()
            for kind, schema, text in definitions:
                if kind == "sticks":
                    return True
                code = SYNTAX.code(text)
                new |= _names("table", [code], schema) if kind == "view" else _reached(code, schema)
                new |= self._functions_in(code)
            new -= seen
            seen |= new
        return False

    def _look_up(self, names: set[_Name]) -> Iterator[list[str]]:
        for kind, sql in _LOOK_UPS.items():
            if wanted := [name[1:] for name in names if name[0] == kind]:
                schemas, own = (sorted(set(column)) for column in zip(*wanted, strict=True))
                marks = (", ".join("?" * len(column)) for column in (schemas, own))
                yield from self._texts(sql.format(*marks), [*schemas, *own] * sql.count("{0}"))

    def _functions_in(self, text: str) -> set[_Name]:
        found = set(_BEFORE_BRACKET.findall(text[::-1])) if self._functions else set()
        called = self._functions.intersection(unquote(name[::-1]).lower() for name in found)
        return {("routine", self.database, name) for name in called}

    @cached_property
    def _functions(self) -> set[str]:
        return {name.lower() for (name,) in self._texts(_FUNCTIONS)}

    @cached_property
    def _default_sticks(self) -> bool:
        sql = "SELECT transactions FROM information_schema.engines WHERE engine = @@default_storage_engine"
        return bool(self.session.value(sql) != "YES")

    def _texts(self, sql: str, params: Sequence[str] = ()) -> list[list[str]]:
        # A LIMIT overrides the file's sql_select_limit.
        return [[as_text(value or "") for value in row] for row in self.session.query(f"{sql}LIMIT 1000000", params)]


def _names(kind: str, texts: Iterable[str], schema: str) -> set[_Name]:
    # No name holds a character such as an emoji, and the server refuses to look for one that does.
    found = (name_parts(name) for text in texts for name in re.findall(NAME, text) if max(name) <= "\uffff")
    return {(kind, parts[0], parts[1]) if parts[1:] else (kind, schema, parts[0]) for parts in found}


def _reached(code: str, schema: str) -> set[_Name]:
    """The tables that it writes and the procedures that it calls."""
    written = map("".join, _WRITES.findall(code))
    return _names("table", written, schema) | _names("routine", _CALLS.findall(code), schema)
