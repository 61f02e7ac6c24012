"""Pins the server's error to its place in the file."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from ..errors import DatabaseError, FileError, Place, StatementError
from ..masking import SECRET_NAME, mask_passwords
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import Step

if TYPE_CHECKING:
    from ..sql.secrets import Secrets

# What editors and web pages put in the place of spaces and quotes.
_LOOKALIKE = "[\u00a0\u2000-\u200f\u2018\u2019\u201c\u201d\u202f\u2060\u3000\ufeff]"
_ACTIVE_TRANSACTION = "25001"
# PostgreSQL's codes for a row that NOT NULL, a check or a view refuses.
_QUOTES_THE_ROW = ("23502", "23514", "44000")
# How much of a large file is read again, for the secrets that it may have put in variables.
_OPENING_STEPS = 200


def explain(error: DatabaseError, program: Program) -> StatementError:
    step = error.origin if isinstance(error.origin, Step) else None
    place = error.place or (_place(error, step) if step else Place(program.migration.name))
    _hide_secrets(error, program, step)
    details = _lookalikes(step, program) if step else []
    details += (line for detail in error.details for line in detail.split("\n"))
    explained = StatementError(error.message, place=place, details=details, hint=_hint(error))
    explained.code, explained.connection_lost = error.code, error.connection_lost
    explained.suppressed = error.suppressed
    for note in getattr(error, "__notes__", ()):
        explained.add_note(note)
    return explained


def secrets_of(program: Program, step: Step | None = None) -> Secrets:
    """A value can reach one statement from another, as through a variable."""
    from ..sql.secrets import Secrets

    steps = [*program.reader.preamble, *(program.kept or ())]
    if program.kept is None:
        # The file may have changed or gone, which must not take the place of the server's error.
        with suppress(FileError):
            steps += (each for each in islice(program.written(), _OPENING_STEPS) if each.effects is not Effect.DATA)
    if step:
        steps.append(step)
    return Secrets(each.statement for each in steps)


def _hide_secrets(error: DatabaseError, program: Program, step: Step | None) -> None:
    """In the error itself, since it stays reachable from the one that explains it."""
    from ..sql.secrets import is_sensitive

    secrets = secrets_of(program, step)
    said = [error.message, *error.details]
    texts = [_without_stored_secrets(error, text) for text in said]
    shows_stored_values = texts != said
    texts = [secrets.hide_in(text) for text in texts]
    secret_rows = step is not None and step.statement.data is not None and is_sensitive(step.code)
    if secret_rows:
        texts = [re.sub(r'(?s)(: "|contains \(|\)=\().*', r"\1...", text) for text in texts]
    error.message, *error.details = texts
    error.args = (error.message,)
    # A traceback would print the driver's error, which repeats the statement in its own way.
    cause = str(error.__cause__)
    if secrets.values or secret_rows or shows_stored_values or mask_passwords(cause) != cause:
        error.__cause__ = error.__context__ = None


def _without_stored_secrets(error: DatabaseError, text: str) -> str:
    """A server may quote a whole row without naming its columns, or the values of a key that it does name."""
    if error.code in _QUOTES_THE_ROW and text.startswith("Detail:"):
        return re.sub(r"(?s)\(.*", "(...)", text)
    if re.search(f"(?i){SECRET_NAME}", text):
        return re.sub(r"(?s)(?<=\)=\().*(?=\))|(?<=^Duplicate entry ').*(?=' for key)", "...", text)
    return text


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
