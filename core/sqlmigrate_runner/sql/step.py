"""A statement together with what it does."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import Place
from .effects import Effect
from .lexer import Statement
from .syntax import NAME, name_parts

# What changes the database, as opposed to the session.
WORK = Effect.SCHEMA | Effect.DATA


class Step(NamedTuple):
    statement: Statement
    effects: Effect
    target: str | None
    code: str
    file: str

    def place(self, offset: int | None = None) -> Place:
        return self.statement.place(self.file, offset)

    @property
    def table(self) -> str | None:
        """The target's own name, in lower case."""
        return own_name(self.target or "")

    @property
    def tables(self) -> list[str]:
        """The same, of each name in a target that is a list."""
        return [own_name(name) or "" for name in re.findall(rf"'[^']+'|{NAME}", self.target or "")]


def own_name(name: str) -> str | None:
    parts = name_parts(name)
    return parts[-1].lower() if parts else None
