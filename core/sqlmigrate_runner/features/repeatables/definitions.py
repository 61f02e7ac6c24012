"""What a file removes from the schema, and what a repeatable file builds on, as far as their text tells.

Names are in lower case and without their schema. To take one object for another only runs a repeatable file again.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...migrations.program import Program
from ...sql.effects import IF_EXISTS, Effect
from ...sql.step import Step
from ...sql.syntax import NAME, WORD_CHAR, name_parts

_KIND = r"(?:TABLES?|VIEW|TRIGGER|FUNCTION|PROCEDURE|PROC|ROUTINE|AGGREGATE|EVENT|MACRO|POLICY|RULE|INDEX|SEQUENCE)"
_NAMED = rf"(?:{NAME}|'[^']+')"
_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_LIST = rf"({_NAMED}(?: ?{_ARGUMENTS})?(?: ?, ?{_NAMED}(?: ?{_ARGUMENTS})?)*)"
_DROPS = re.compile(rf"(?i)\bDROP (?:MATERIALIZED |FOREIGN )?{_KIND}\b ?(?:CONCURRENTLY )?{IF_EXISTS}{_LIST}")
_RENAMES = re.compile(
    rf"(?i)\bALTER (?:\w+ )?{_KIND} {IF_EXISTS}({_NAMED})[^;]{{0,200}}? (?:RENAME (?:TO|AS)|SET SCHEMA)\b"
    r"|\bRENAME TABLES? ([^;]+)"
)
_REDEFINES = re.compile(
    rf"(?i)\b(?:CREATE OR (?:REPLACE|ALTER)|ALTER(?! TABLE\b)) (?:\S+ ){{0,12}}?{_KIND} {IF_EXISTS}({_NAMED})"
)
_DEFINES = re.compile(r"(?i)\b(?:CREATE|ALTER|GRANT|REVOKE|COMMENT ON)\b")
_WORD = re.compile(rf"{WORD_CHAR}+")
_CODE = Effect.DATA | Effect.SESSION


class Removal(NamedTuple):
    """`names` are dropped, renamed or defined anew.

    `may_spread` says that a drop may take along what it does not name, and `is_blind` that this could be anything.
    """

    names: set[str]
    may_spread: bool
    is_blind: bool


def removal_by(program: Program) -> Removal:
    names: set[str] = set()
    may_spread = is_blind = False
    # What one repeatable file replaces in place loses nothing that another has added to it.
    patterns = (_DROPS, _RENAMES, _REDEFINES) if program.migration.version else (_DROPS, _RENAMES)
    for step in program.steps():
        if step.effects is Effect.DATA:
            continue
        if drops := re.search(r"(?i)\bDROP\b", step.code):
            may_spread = True
        is_blind |= _CODE in step.effects or bool(drops and re.search(r"(?i)(?<!TE )\bCASCADE\b| OWNED BY ", step.code))
        for pattern in patterns:
            for match in pattern.finditer(step.code):
                listed = re.sub(rf"(?i){_ARGUMENTS}| TO ", " ", match[match.lastindex or 0])
                names.update(name_parts(name)[-1].lower() for name in re.findall(NAME, listed))
    return Removal(names, may_spread or is_blind, is_blind)


class Definitions:
    """The statements of a repeatable file that define something, or grant on it. Changes to rows are not among them."""

    def __init__(self, program: Program) -> None:
        self.text = " ".join(step.code for step in program.steps() if _defines(step)).lower()
        self.words = set(_WORD.findall(self.text))
        self.grants_on_all = re.search(r"\bon all \w+ in schema\b", self.text) is not None

    def rest_on(self, name: str) -> bool:
        if self.grants_on_all:
            return True
        return name in self.words if _WORD.fullmatch(name) else name in self.text


def _defines(step: Step) -> bool:
    return Effect.SCHEMA in step.effects and _DEFINES.search(step.code) is not None
