"""A statement together with what it does."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import Place
from .effects import Effect
from .lexer import Statement
from .objects import Objects, objects_in
from .syntax import name_parts

# What changes the database, as opposed to the session.
WORK = Effect.SCHEMA | Effect.DATA


class Step(NamedTuple):
    """`effects`, `target` and `code` are the statement's `Meaning`."""

    statement: Statement
    effects: Effect
    target: str | None
    code: str
    file: str

    def place(self, offset: int | None = None) -> Place:
        return self.statement.place(self.file, offset)

    @property
    def verb(self) -> str:
        """Its first word, in capitals."""
        word = re.match(r"\w+", self.code)
        return word[0].upper() if word else ""

    @property
    def table(self) -> str | None:
        """The target's name without its schema, in lower case."""
        parts = name_parts(self.target or "")
        return parts[-1].lower() if parts else None

    def objects(self) -> Objects:
        """All that it names. Each call parses the statement, so the result is worth keeping."""
        return objects_in(self.statement.text, self.statement.syntax)
