"""How one database reads SQL, and which of its tables are the runner's own."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..errors import UsageError
from ..sql.effects import Effect, Language
from ..sql.lexer import Statement, split
from ..sql.own_tables import changed_names
from ..sql.step import Step, own_name
from ..sql.syntax import NAME, Syntax

_ATTACHED = re.compile(
    rf"(?i)(?:CREATE|ALTER|DROP) (?:\S+ ){{0,5}}?(?:INDEX|TRIGGER|POLICY|RULE) .*? ON (?:ONLY |\w+ TO )?({NAME})"
)
_GRANTED = re.compile(rf"(?i)(?:GRANT|REVOKE|COMMENT) (?:.*? )?ON TABLE ({NAME}) (?:TO|FROM|IS) ")
# The endings of the runner's tables that are there before any file runs.
_ALWAYS_THERE = ("", "_apps", "_schema")


def _nothing(*_: object) -> None:
    return None


@dataclass(frozen=True)
class Reader:
    """Reads files for one database. `own_table` tells the runner's tables by their lower-case name.

    Each of those names begins with `own_prefix`.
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
        if not self.own_prefix or self.own_prefix not in step.code.lower() or Effect.TEMPORARY in step.effects:
            return False
        return any(map(self.own_table, changed_names(self.syntax, step.statement.text)))

    def is_about_own_table(self, step: Step) -> bool:
        """Whether it makes, fills or drops nothing but one of the runner's tables, or a part of one, as in a dump."""
        if not self.own_prefix or self.own_prefix not in step.code.lower():
            return False
        if step.target:
            return all(map(self.own_table, step.tables))
        attached = _ATTACHED.match(step.code)
        return bool(attached and self.own_table(own_name(attached[1]) or ""))

    def grants_on_absent_table(self, step: Step) -> bool:
        """Whether it grants or comments on one of the runner's tables that is only created once it is needed."""
        granted = _GRANTED.match(step.code)
        name = (granted and own_name(granted[1])) or ""
        return bool(self.own_table(name)) and name.removeprefix(self.own_prefix or "") not in _ALWAYS_THERE

    def step(self, statement: Statement, file: str) -> Step:
        return Step(statement, *self.language.effect(statement.text), file)

    def with_session_sql(self, sql: str | None) -> Reader:
        steps = tuple(self.step(s, "session_sql") for s in split([sql or ""], self.syntax, "session_sql"))
        syntax = self.syntax
        for step in steps:
            if step.effects & ~(Effect.SESSION | Effect.REPLAY | Effect.EARLY | Effect.DATA) or step.target:
                raise UsageError("session_sql may only set up the session", place=step.place(), hint="use a file")
            if self.changes_own_table(step):
                raise UsageError("session_sql may not change the runner's own tables", place=step.place())
            syntax = syntax.after(step.code)
        return replace(self, syntax=syntax, preamble=steps)
