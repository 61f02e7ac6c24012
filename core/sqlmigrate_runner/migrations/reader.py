"""How one database reads SQL, and which of its tables are the runner's own."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..errors import UsageError
from ..sql.effects import Effect, Language
from ..sql.lexer import Statement, split
from ..sql.objects import CHANGES_DEFINITION, CHANGES_ROWS, RELATIONS, Beyond, Kind, Objects, Role, When
from ..sql.step import Step
from ..sql.syntax import Syntax

_ATTACHED_TO_A_TABLE = frozenset({Kind.INDEX, Kind.TRIGGER, Kind.POLICY, Kind.RULE})
# The endings of the runner's tables that are there before any file runs.
_ALWAYS_THERE = ("", "_apps", "_schema")
_SETS_UP_SESSION = Effect.SESSION | Effect.REPLAY | Effect.EARLY | Effect.DATA


def _nothing(*_: object) -> None:
    return None


@dataclass(frozen=True)
class Reader:
    """Reads migrations for one database.

    `own_table` tells the runner's tables by their lower-case names, each of which begins with `own_prefix`.
    `preamble` is the setting `session_sql`, which runs before each migration.
    """

    language: Language
    syntax: Syntax
    database: str | None = None
    own_table: Callable[[str], object] = _nothing
    preamble: tuple[Step, ...] = ()
    on_progress: Callable[[str, float], None] = _nothing
    own_schema: str | None = None
    own_prefix: str | None = None

    def changes_own_table(self, step: Step) -> bool:
        """Whether it may change one of the runner's tables, or defines code that would."""
        if not self._spells_own_table(step) or Effect.TEMPORARY in step.effects:
            return False
        objects = step.objects()
        return Beyond.UNKNOWN in objects.beyond or any(map(self.own_table, _changed_tables(objects, When.LATER)))

    def is_about_own_table(self, step: Step) -> bool:
        """Whether it makes, fills or drops nothing but one of the runner's tables, or a part of one, as in a dump."""
        if not self._spells_own_table(step):
            return False
        objects = step.objects()
        if not step.target and not (objects.subject and objects.subject.kind in _ATTACHED_TO_A_TABLE):
            return False
        tables = _changed_tables(objects, When.NOW)
        return bool(tables) and all(map(self.own_table, tables))

    def grants_on_absent_table(self, step: Step) -> bool:
        """Whether it grants or comments on one of the runner's tables that is only created once it is needed."""
        if not self._spells_own_table(step) or step.verb not in ("GRANT", "REVOKE", "COMMENT"):
            return False
        tables = [mention.name.lower for mention in step.objects().mentions if mention.kind is Kind.TABLE]
        return bool(tables) and all(map(self._may_be_absent, tables))

    def _may_be_absent(self, table: str) -> bool:
        return bool(self.own_table(table)) and table.removeprefix(self.own_prefix or "") not in _ALWAYS_THERE

    def _spells_own_table(self, step: Step) -> bool:
        """Few statements do, and the others need not be parsed."""
        code = step.code.lower()
        if not self.own_prefix or self.own_prefix not in code:
            return False
        return any(map(self.own_table, re.findall(rf"{re.escape(self.own_prefix)}\w*", code)))

    def step(self, statement: Statement, file: str) -> Step:
        return Step(statement, *self.language.effect(statement.text), file)

    def with_session_sql(self, sql: str | None) -> Reader:
        statements = split([sql or ""], self.syntax, "session_sql")
        steps = tuple(self.step(statement, "session_sql") for statement in statements)
        syntax = self.syntax
        for step in steps:
            if step.effects & ~_SETS_UP_SESSION or step.target:
                raise UsageError("session_sql may only set up the session", place=step.place(), hint="use a file")
            if self.changes_own_table(step):
                raise UsageError("session_sql may not change the runner's own tables", place=step.place())
            syntax = syntax.after(step.code)
        return replace(self, syntax=syntax, preamble=steps)


def _changed_tables(objects: Objects, until: When) -> list[str]:
    """In lower case. Whatever is done to a table's index or trigger counts as a change to the table."""
    tables = []
    for mention in objects.having(CHANGES_DEFINITION | CHANGES_ROWS | Role.COMMENTED, until=until):
        if mention.kind in RELATIONS and mention.role is not Role.COMMENTED:
            tables.append(mention.name.lower)
        elif mention.kind in _ATTACHED_TO_A_TABLE and mention.on:
            tables.append(mention.on.lower)
    return tables
