"""What a trigger does, going by its text."""

from __future__ import annotations

import re

from .catalog import Trigger

# A string is taken to end on its line, so that a stray quote hides no more than that.
_COMMENT_OR_STRING = r"(?s)--[^\n]*|/\*.*?\*/|'[^'\n]*'"
# What stands before an assignment, and not before a comparison.
_START = r"(?:\b(?:BEGIN|THEN|ELSE|LOOP|SET)\s|[;,])\s*"
_ROW = r"NEW\s*\.\s*"
_ANY_TABLE = r"(?:[\w$\"`\[\]]+\s*\.\s*)*"


def fires(trigger: Trigger, *words: str) -> bool:
    """Whether its heading has all of these words, such as BEFORE and INSERT."""
    heading = re.split(r"(?i)\s(?:ON|FOR EACH)\s", trigger.definition, maxsplit=1)[0]
    return set(words) <= set(heading.upper().split())


def assigns(code: str, column: str, *, anywhere: bool = False) -> bool:
    """Whether it sets the column in the row being written or, with `anywhere`, also by an UPDATE of its own."""
    name = _quotable(column)
    pattern = rf"{_START}{_ANY_TABLE if anywhere else _ROW}{name}\s*:?=|\bINTO\s+(?:STRICT\s+)?{_ROW}{name}(?!\w)"
    return _has(code, pattern)


def writes(code: str, table: str) -> bool:
    """Whether it inserts into that table, or updates it."""
    return _has(code, rf"\b(?:INTO|UPDATE)\s+(?:ONLY\s+)?{_ANY_TABLE}{_quotable(table)}(?![\w$.])")


def _quotable(name: str) -> str:
    return rf"[\"`\[]?{re.escape(name)}[\"`\]]?"


def _has(code: str, pattern: str) -> bool:
    return re.search(pattern, re.sub(_COMMENT_OR_STRING, " ", code), re.IGNORECASE) is not None
