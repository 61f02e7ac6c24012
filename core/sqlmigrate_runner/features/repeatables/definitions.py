"""What a file removes from the schema, and what a repeatable file builds on, as far as their text tells.

Names are in lower case and without their schema. To take one object for another only runs a repeatable file again.
"""

from __future__ import annotations

from typing import NamedTuple

from ...migrations.program import Program
from ...sql.effects import Effect
from ...sql.objects import RELATIONS, ROUTINES, Beyond, Kind, Mention, Objects, Role
from ...sql.syntax import words_in

# The kinds of object that a repeatable file can make again, or make something on.
_REMADE = RELATIONS | ROUTINES | {Kind.TRIGGER, Kind.EVENT, Kind.POLICY, Kind.RULE, Kind.INDEX, Kind.SEQUENCE}
_GRANTS = Role.GRANTED | Role.REVOKED
_DEFINES = Role.CREATED | Role.REPLACED | Role.ALTERED | Role.COMMENTED | _GRANTS
# A statement with both of these effects runs code that may do anything.
_RUNS_CODE = Effect.DATA | Effect.SESSION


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
    for step in program.steps():
        if step.effects is Effect.DATA:
            continue
        objects = step.objects()
        drops = bool(objects.having(Role.DROPPED)) or Beyond.UNKNOWN in objects.beyond
        may_spread |= drops
        is_blind |= _RUNS_CODE in step.effects or (drops and bool(objects.beyond & (Beyond.CASCADE | Beyond.CONTENTS)))
        removed = objects.having(Role.DROPPED | Role.RENAMED_FROM | Role.RENAMED_TO)
        # What one repeatable file replaces in place loses nothing that another has added to it.
        if program.migration.version:
            removed += filter(_is_redefined, objects.mentions)
        names.update(mention.name.lower for mention in removed if mention.kind in _REMADE and mention.name.name)
    return Removal(names, may_spread or is_blind, is_blind)


def _is_redefined(mention: Mention) -> bool:
    return mention.role is Role.REPLACED or (mention.role is Role.ALTERED and mention.kind is not Kind.TABLE)


class Definitions:
    """The statements of a repeatable file that define something, or grant on it. Changes to rows are not among them.

    `words` are all that those say, since a body in any language may use an object.
    """

    def __init__(self, program: Program) -> None:
        self.words: set[str] = set()
        self.grants_on_all = False
        for step in program.steps():
            if Effect.SCHEMA in step.effects and _defines(objects := step.objects()):
                self.words |= words_in(step.code)
                self.grants_on_all |= any(map(_is_whole_schema, objects.having(_GRANTS)))

    def rest_on(self, name: str) -> bool:
        return self.grants_on_all or words_in(name) <= self.words


def _defines(objects: Objects) -> bool:
    return bool(objects.having(_DEFINES)) or Beyond.UNKNOWN in objects.beyond


def _is_whole_schema(grant: Mention) -> bool:
    return grant.name.schema is not None and not grant.name.name
