"""Which statements write to a table without transactions, such as MyISAM's, by whatever route."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ....scripts.program import Step
from ....scripts.syntax import NAME, name_parts
from ...session import Session
from . import as_text
from .language import SYNTAX

# A database and a table or view in it.
_Name = tuple[str, str]
# FUNCTION or PROCEDURE, and its name in lower case.
_Routine = tuple[str, str]
_LOOK_UP = """
SELECT 'sticks', table_schema, '' FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE transactions = 'NO' AND table_schema IN ({0}) AND table_name IN ({1})
UNION ALL SELECT 'view', table_schema, view_definition FROM information_schema.views
    WHERE table_schema IN ({0}) AND table_name IN ({1})
UNION ALL SELECT 'trigger', event_object_schema, action_statement FROM information_schema.triggers
    WHERE event_object_schema IN ({0}) AND event_object_table IN ({1})
"""
_ROUTINES = """
SELECT routine_type, routine_name, routine_definition FROM information_schema.routines WHERE routine_schema = DATABASE()
"""
_CALLS = re.compile(r"\bcall\s+(?:[\w$`]+\.)?`?([\w$]+)|(?<![\w$])([\w$]++)`?\s*+\(")
# The groups hold what is written. Of tables that are joined, any may be.
_WRITES = re.compile(
    rf"(?i)\b(?:INSERT|REPLACE|INTO TABLE)\b(?: (?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO|TABLE)\b)* ?({NAME})"
    rf"|\bDELETE FROM ?({NAME}) WHERE\b|\bDELETE\b([^;]*)|(?<!KEY )\bUPDATE\b(.*?)(?:\bSET\b|;|$)"
)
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
            self.known[frozenset(_names(step.target, self.database))] = False
        elif not _OPENS_NO_ROUTE.match(step.code):
            self.known.clear()
            if re.search(r"(?i)\b(?:FUNCTION|PROCEDURE)\b", step.code):
                vars(self).pop("_routines", None)

    def sticks(self, step: Step) -> bool:
        inserts = step.target and step.code[:6].upper() == "INSERT"
        own = _names(step.target or "", self.database) if inserts else _written(step.code[:_HEAD], self.database)
        # The code of a long INSERT leaves out its rows, which only a function that writes makes worth reading.
        whole = inserts and any(kind == "FUNCTION" for kind, _ in self._routines)
        names = frozenset(own | self._through_routines(step.statement.text if whole else step.code))
        if names not in self.known:
            self.known[names] = self._any_sticks(names)
        return self.known[names]

    def _any_sticks(self, names: Iterable[_Name]) -> bool:
        seen, new = set(names), set(names)
        while new:
            schemas, tables = (sorted(set(column)) for column in zip(*new, strict=True))
            sql = _LOOK_UP.format(", ".join("?" * len(schemas)), ", ".join("?" * len(tables)))
            new = set()
            for kind, schema, text in self._texts(sql, [*schemas, *tables] * 3):
                if kind == "sticks":
                    return True
                code = SYNTAX.code(text)
                new |= _names(code, schema) if kind == "view" else _written(code, schema) | self._through_routines(code)
            new -= seen
            seen |= new
        return False

    def _through_routines(self, text: str) -> set[_Name]:
        called = _called(text, self._routines)
        return {name for routine in called for name in self._routines[routine]}

    @cached_property
    def _routines(self) -> dict[_Routine, set[_Name]]:
        """The routines that write, and what they write, themselves or through others."""
        bodies = {(kind, name.lower()): SYNTAX.code(body) for kind, name, body in self._texts(_ROUTINES)}
        calls = {name: _called(body, bodies) for name, body in bodies.items()}
        writes = {name: _written(body, self.database) for name, body in bodies.items()}
        while behind := [(a, b) for a, callees in calls.items() for b in callees if not writes[b] <= writes[a]]:
            for caller, callee in behind:
                writes[caller] |= writes[callee]
        return {name: tables for name, tables in writes.items() if tables}

    @cached_property
    def _default_sticks(self) -> bool:
        sql = "SELECT transactions FROM information_schema.engines WHERE engine = @@default_storage_engine"
        return bool(self.session.value(sql) != "YES")

    def _texts(self, sql: str, params: Sequence[str] = ()) -> list[list[str]]:
        return [[as_text(value or "") for value in row] for row in self.session.query(sql, params)]


def _names(code: str, schema: str) -> set[_Name]:
    found = map(name_parts, re.findall(NAME, code))
    return {(parts[0], parts[1]) if parts[1:] else (schema, parts[0]) for parts in found}


def _written(code: str, schema: str) -> set[_Name]:
    return _names(", ".join("".join(groups) for groups in _WRITES.findall(code)), schema)


def _called(text: str, routines: Collection[_Routine]) -> set[_Routine]:
    calls = _CALLS.findall(text.lower()) if routines else []
    named = (("PROCEDURE", procedure) if procedure else ("FUNCTION", function) for procedure, function in calls)
    return {routine for routine in named if routine in routines}
