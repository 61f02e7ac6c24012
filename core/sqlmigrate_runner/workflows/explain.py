"""Pins the server's error to its place in the file."""

from __future__ import annotations

import re
import unicodedata

from ..errors import DatabaseError, Place, StatementError
from ..scripts.program import Program, Step

# What editors and web pages put in the place of spaces and quotes.
_LOOKALIKE = "[\u00a0\u2000-\u200f\u2018\u2019\u201c\u201d\u202f\u2060\u3000\ufeff]"
_ACTIVE_TRANSACTION = "25001"


def explain(error: DatabaseError, program: Program) -> StatementError:
    step = error.origin if isinstance(error.origin, Step) else None
    place = error.place or (_place(error, step) if step else Place(program.script.name))
    details = [*(_lookalikes(step, program) if step else ()), *error.details]
    explained = StatementError(error.message, place=place, details=details, hint=_hint(error))
    explained.code, explained.connection_lost = error.code, error.connection_lost
    explained.suppressed = error.suppressed
    for note in getattr(error, "__notes__", ()):
        explained.add_note(note)
    return explained


def _place(error: DatabaseError, step: Step) -> Place:
    if error.row:
        return Place(step.file, step.statement.line + step.statement.text.count("\n") + error.row)
    return step.place(error.offset)


def _hint(error: DatabaseError) -> str:
    if error.code == _ACTIVE_TRANSACTION:
        return "give the statement a file of its own, marked `-- sqlmigrate:no-transaction`"
    return error.hint or ("run again" if error.connection_lost else "correct the cause and run again")


def _lookalikes(step: Step, program: Program) -> list[str]:
    text = step.statement.text[:100_000]
    tokens = program.reader.syntax.tokens(text, comments=True)
    quoted = [range(at, at + len(token)) for kind, token, at in tokens if kind in ("string", "name", "comment")]
    for match in list(re.finditer(_LOOKALIKE, text))[:100]:
        if not any(match.start() in span for span in quoted):
            place = step.place(match.start())
            return [f"Line {place.line}, column {place.column} holds a {unicodedata.name(match[0])}; retype it"]
    return []
