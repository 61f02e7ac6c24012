"""A difference, as a report shows it."""

from __future__ import annotations

from typing import NamedTuple

from ...schema.diff import Difference
from ...schema.parts import TABLE, Part, Value
from ...schema.spelling import without_seal
from ...sql.syntax import Syntax
from .secrets import masked_clauses

_SHOWN_CHARACTERS = 160


class Change(NamedTuple):
    """Without secrets. `expected` is None for what was added, and `found` for what is missing."""

    table: str
    part: str
    expected: str | None
    found: str | None

    @classmethod
    def of(cls, difference: Difference, syntax: Syntax) -> Change:
        table, part, old, new = difference
        return cls(str(table), str(part), _shown(part, old, syntax), _shown(part, new, syntax))

    def __str__(self) -> str:
        what = self.table if self.part == str(TABLE) else f"{self.table}: {self.part}"
        if self.expected is None:
            return f"{what} was added: {_excerpt(self.found or '')}"
        if self.found is None:
            return f"{what} is missing: {_excerpt(self.expected)}"
        start = max(0, _common_start(self.expected, self.found) - _SHOWN_CHARACTERS // 2)
        return f"{what} changed from {_excerpt(self.expected, start)} to {_excerpt(self.found, start)}"


def _shown(part: Part, value: Value | None, syntax: Syntax) -> str | None:
    if value is None:
        return None
    return " ".join(without_seal(clause) for clause in masked_clauses(part, value, syntax) if clause)


def _common_start(first: str, second: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _excerpt(definition: str, start: int = 0) -> str:
    text = " ".join(definition[start:].split())
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}..."
    return f"`...{text}`" if start else f"`{text}`"
