"""A migration that is an `.sql` file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from ..errors import FileError, Place
from .migration import Migration
from .text import checksum, decoded, read_chunks, stamp, unix_lines
from .version import Version

if TYPE_CHECKING:
    from ..sql.lexer import Statement
    from ..sql.syntax import Syntax

_DUMP_HEADING = r"(?m)^-- (PostgreSQL database|MySQL|MariaDB) dump\b"


class SqlFile(Migration):
    def __init__(self, version: Version | None, name: str, path: str, encoding: str) -> None:
        self.path, self.encoding, self._stamp = path, encoding, stamp(path, name)
        super().__init__(version, name, checksum(path, encoding, name), self._stamp[0])
        # For each syntax, the lengths of the long statements, which a second reading need not scan again.
        self._lengths: dict[Syntax, dict[int, int]] = {}

    def chunks(self) -> Iterator[str]:
        return read_chunks(self.path, self.encoding, self.name)

    def statements(self, syntax: Syntax, *, join: bool = False) -> Iterator[Statement]:
        # A start with nothing pending never loads the lexer.
        from ..sql.lexer import split

        lengths = self._lengths.setdefault(syntax, {})
        return split(self._text_to_run(), syntax, self.name, join=join, lengths=lengths)

    def _text_to_run(self) -> Iterator[str]:
        """The text, which must still be what the checksum was taken of."""
        chunks = decoded(self.path, self.encoding, self.name)
        head = next(chunks, "")
        self.is_dump = re.search(_DUMP_HEADING, head[:400]) is not None
        if head:
            chunks = chain([head], chunks)
        # In a dump with plain line ends, a CRLF can only be part of somebody's data.
        if not (self.is_dump and head.startswith("--\n")):
            chunks = unix_lines(chunks, "\r", "\n")
        for count, chunk in enumerate(chunks):
            if count % 16 == 1:
                self._require_unchanged()
            yield chunk
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if stamp(self.path, self.name) != self._stamp:
            raise FileError("the file changed during the run", place=Place(self.name), hint="run again")
