"""What a statement means for the run: transactions, session state and recovery. Each dialect lists its own rules."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Flag, auto
from functools import cache, cached_property
from typing import NamedTuple

from .syntax import NAME, Syntax


class Effect(Flag):
    NOTHING = 0
    # Changes the schema, or anything else that lasts and is not rows.
    SCHEMA = auto()
    # May change rows, so that running it twice may do harm.
    DATA = auto()
    # May change the session's settings or leave objects in it.
    SESSION = auto()
    # Is run again on resume, for session state that the dialect cannot save.
    REPLAY = auto()
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    # Commits the open transaction, and then itself.
    AUTOCOMMITS = auto()
    # Runs code that may or may not commit.
    OPAQUE = auto()
    # May commit part of its work and then fail, so it is never retried.
    PIECEMEAL = auto()
    # Cannot run inside a transaction.
    OUTSIDE = auto()
    # Has an effect only before the transaction begins.
    EARLY = auto()
    # Blocks no traffic while it waits for a lock, so it gets no short wait.
    PATIENT = auto()
    # May take long on a large table, and is worth keeping once done.
    BUILDS = auto()
    CREATES_TABLE = auto()
    DROPS_TABLE = auto()
    # Creates a table or view that lasts as long as the session.
    TEMPORARY = auto()
    # Names the encoding in which the client speaks.
    ENCODING = auto()
    # Is the runner's business, and is left out.
    IGNORED = auto()
    # Switches to, or drops, the database named as its target.
    USES_DATABASE = auto()
    DROPS_DATABASE = auto()
    # Creates or drops the schemas named as its target.
    NAMESPACE = auto()
    # Turns the session's autocommit mode on or off.
    SETS_AUTOCOMMIT = auto()
    # Would defeat the runner's transaction or its lock.
    FORBIDDEN = auto()
    # Sets how the database is stored, which counts only before its first table.
    LAYOUT = auto()

    # Flag's own operators validate their results, which makes a file of 60,000 INSERTs take 15% more CPU time.
    def __contains__(self, other: Effect) -> bool:
        return self._value_ & other._value_ == other._value_

    def __and__(self, other: Effect) -> Effect:
        return _effect_with_bits(self._value_ & other._value_)

    def __or__(self, other: Effect) -> Effect:
        return _effect_with_bits(self._value_ | other._value_)


_effect_with_bits = cache(Effect)


class Meaning(NamedTuple):
    """`target` is the table or database as the statement writes it.

    `code` is the statement on one line and without comments. Of a long INSERT, it is only the beginning.
    """

    effects: Effect
    target: str | None
    code: str


# Pieces for the dialects' rules. A pattern's first group is the target.
TABLE = rf"(?:ONLY )?({NAME})"
IF_EXISTS = r"(?:IF (?:NOT )?EXISTS ?)?"
ROWS = rf"(?:INSERT|REPLACE)(?: OR \w+| IGNORE| (?:LOW|HIGH)_PRIORITY| DELAYED)*(?: INTO)? ?{TABLE}"
# The rules that hold in every database.
COMMON = (
    (r"ROLLBACK(?: WORK| TRANSACTION)? TO\b|SAVEPOINT\b|RELEASE\b", Effect.NOTHING),
    (r"(?:COMMIT|END|ROLLBACK)\b.*\b(?<!NO )(?:CHAIN|RELEASE)$", Effect.FORBIDDEN),
    (r"BEGIN\b|START TRANSACTION\b", Effect.BEGIN),
    (r"COMMIT\b|END\b", Effect.COMMIT),
    (r"ROLLBACK\b|ABORT\b", Effect.ROLLBACK),
    (ROWS, Effect.DATA),
    (rf"(?:UPDATE|DELETE FROM|MERGE INTO) {TABLE}", Effect.DATA),
    (r"DELETE\b|MERGE\b", Effect.DATA),
)
_HARMLESS_CALLS = frozenset(
    "select in exists from where and or not on as when then else values cast if ifnull coalesce concat count min max "
    "sum now database schema version sleep pg_sleep set_config last_insert_id replace".split()
)
_CALL = re.compile(r"'[^']*'|\b(\w++)[`\"]? ?\(")
_COMPUTES = re.compile(r"(?:SELECT|DO|SET @)\b", re.IGNORECASE)
# How many characters of an INSERT are looked at.
_INSERT_HEAD = 600


class Language:
    """A database's SQL as far as the runner must understand it. The first rule that matches decides.

    A statement that no rule matches has the effects `otherwise`.
    `variable` finds the names of session variables that the server cannot list. `needs_commit` are the codes of the
    errors that a statement gets only because the file is one transaction.
    """

    def __init__(
        self,
        syntax: Syntax,
        rules: Sequence[tuple[str, Effect]],
        otherwise: Effect,
        variable: str = "(?!)",
        needs_commit: Sequence[str] = (),
    ) -> None:
        self.needs_commit = needs_commit
        self.syntax, self._rules, self._otherwise = syntax, rules, otherwise
        self.variable = re.compile(variable, re.IGNORECASE)

    def effect(self, text: str) -> Meaning:
        head = text[:_INSERT_HEAD]
        if head[:6].upper() == "INSERT" and "/*" not in head:
            text = head
        code = self.syntax.code(text)
        if not code:
            return Meaning(Effect.NOTHING, None, code)
        effects, target = self._first_rule(code)
        if Effect.SESSION in effects and _COMPUTES.match(code) and _calls_unknown_code(code):
            effects = (effects | Effect.DATA) & ~Effect.REPLAY
        return Meaning(effects, target, code)

    def _first_rule(self, code: str) -> tuple[Effect, str | None]:
        for pattern, effects in self._compiled:
            if match := pattern.match(code):
                return effects, match[1] if pattern.groups else None
        return self._otherwise, None

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], Effect]]:
        return [(re.compile(pattern, re.IGNORECASE), effects) for pattern, effects in self._rules]


def _calls_unknown_code(code: str) -> bool:
    return any(name and name.lower() not in _HARMLESS_CALLS for name in _CALL.findall(code))
