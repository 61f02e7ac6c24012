"""Reads files the way that this session's server will."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..database.parts import language_of
from ..database.session import Session
from ..errors import FileError
from ..migrations.migration import Migration
from ..migrations.program import Program
from ..migrations.reader import Reader
from ..migrations.survey import survey

_AHEAD_FILES, _AHEAD_BYTES = 100, 20_000


def reader_for(session: Session) -> Reader:
    dialect = session.dialect
    language = language_of(dialect)
    syntax = language.syntax
    if dialect.backslash_escapes not in (None, syntax.backslash_escapes):
        syntax = replace(syntax, backslash_escapes=dialect.backslash_escapes)

    def on_progress(name: str, fraction: float) -> None:
        session.interrupts.check()
        session.reporter.progress(f"Reading {name}", fraction)

    schema = dialect.schema and dialect.schema.lower()
    owns = partial(session.owns, None)
    reader = Reader(language, syntax, dialect.database, owns, (), on_progress, schema, dialect.table.lower())
    return reader.with_session_sql(session.settings.session_sql)


class Queue:
    """The files that are due. Small ones are read ahead: while the server works, or else many at a time."""

    def __init__(self, reader: Reader, migrations: list[Migration]) -> None:
        self.reader = reader
        self.replace(migrations)

    def replace(self, migrations: list[Migration]) -> None:
        self._unread, self._ready = deque(migrations), deque[Program]()

    def take(self) -> Program | None:
        if not self._ready:
            self.read_ahead(_AHEAD_FILES)
        if self._ready:
            return self._ready.popleft()
        return survey(self._unread.popleft(), self.reader) if self._unread else None

    def read_ahead(self, count: int = 1) -> None:
        # A file that must not run is refused in its turn.
        with suppress(FileError):
            for _ in range(min(count, len(self._unread), _AHEAD_FILES - len(self._ready))):
                if self._unread[0].size > _AHEAD_BYTES:
                    return
                self._ready.append(survey(self._unread[0], self.reader))
                self._unread.popleft()
