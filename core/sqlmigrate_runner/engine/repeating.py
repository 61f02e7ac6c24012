"""What a statement would do if it ran a second time, after an attempt that was left partly applied."""

from __future__ import annotations

from ..sql.effects import Effect
from ..sql.objects import CHANGES_ROWS, Kind, Mention, Role, When
from ..sql.step import Step
from ..sql.syntax import words_in

_UNDOES = Role.DROPPED | Role.REPLACED | Role.RENAMED_FROM | Role.RENAMED_TO | Role.REVOKED


def harms_if_repeated(step: Step) -> bool:
    """Besides changes to rows, a second rename or copy can put an empty table in the place of a full one."""
    if Effect.DATA in step.effects or step.verb == "RENAME":
        return True
    moves = step.objects().having(CHANGES_ROWS | Role.RENAMED_FROM, until=When.NOW)
    return any(mention.kind is Kind.TABLE or mention.on for mention in moves)


def adds_unnamed(step: Step) -> bool:
    """Whether the server makes up a name, so that a second run adds a second index, constraint or set of partitions.

    COALESCE PARTITION counts too, as it would take away a second set.
    """
    return Effect.SCHEMA in step.effects and any(map(_is_unnamed, step.objects().mentions))


def _is_unnamed(mention: Mention) -> bool:
    if mention.name.text or mention.when is not When.NOW:
        return False
    is_new = mention.role is Role.CREATED
    return mention.kind is Kind.PARTITION or (is_new and mention.kind in (Kind.INDEX, Kind.CONSTRAINT))


def is_safe_to_repeat(step: Step) -> bool:
    """Whether it has IF [NOT] EXISTS, or replaces something that holds no data."""
    subject = step.objects().subject if step.verb in ("CREATE", "DROP") else None
    if subject is None:
        return False
    if subject.role is Role.REPLACED:
        return subject.kind not in (Kind.TABLE, Kind.SEQUENCE, Kind.DATABASE, Kind.SCHEMA)
    return subject.conditional


def undone_by(step: Step) -> set[str]:
    """Words for what it removes or overwrites. A later statement that says one of them may have been undone."""
    words: set[str] = set()
    for mention in step.objects().mentions:
        overwrites_column = mention.role is Role.ALTERED and mention.kind is Kind.COLUMN
        if mention.role & _UNDOES or overwrites_column:
            words |= words_in(mention.name.name or mention.kind.name.replace("_", " "))
        if mention.role is Role.REVOKED:
            words.add("grant")
    return words
