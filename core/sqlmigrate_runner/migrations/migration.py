"""What the ledger, the plan and the engine know of a migration, whatever its kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .text import UTF8
from .version import Version

if TYPE_CHECKING:
    from ..sql.lexer import Statement
    from ..sql.step import Step
    from ..sql.syntax import Syntax
    from .reader import Reader


class Migration(ABC):
    """One change with a row of its own in the ledger. A repeatable one has no version.

    `name` is what messages call it, and `size` is in bytes.
    """

    encoding = UTF8
    # Whether a database's own dump tool wrote it. That is known once its first statement has been read.
    is_dump = False

    def __init__(self, version: Version | None, name: str, checksum: str, size: int) -> None:
        self.version, self.name, self.checksum, self.size = version, name, checksum, size
        # What the ledger records it under.
        self.key = name if version is None else str(version)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @abstractmethod
    def chunks(self) -> Iterator[str]:
        """Its text, piece by piece."""

    @abstractmethod
    def statements(self, syntax: Syntax, *, join: bool = False) -> Iterator[Statement]:
        """Read afresh on each call. `join` lets one statement stand for many one-row INSERTs."""

    def steps(self, reader: Reader, *, join: bool = False) -> Iterator[Step]:
        """Its statements, each with what it does on the reader's database."""
        return (reader.step(statement, self.name) for statement in self.statements(reader.syntax, join=join))

    def contains(self, word: str) -> bool:
        """Whether its text has this lower-case word, in any case. Far quicker than reading its statements."""
        tail = ""
        for chunk in self.chunks():
            if word in (tail + chunk).lower():
                return True
            tail = chunk[-len(word) :]
        return False

    def is_blank(self) -> bool:
        return all(chunk.isspace() for chunk in self.chunks())
