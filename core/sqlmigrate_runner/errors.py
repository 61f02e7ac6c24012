"""What can go wrong, one class for each situation. `str(error)` is the whole message for a user."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .masking import mask_passwords as mask_passwords
from .masking import one_line, safe_message

_EXCERPT = 160
# In a place's source, stands after the blanks that replace the start of the line.
ELIDED = "..."


class Place:
    """A spot in a file. `source` is the text of that line, with its secrets hidden."""

    def __init__(self, file: str, line: int | None = None, column: int | None = None, source: str = "") -> None:
        self.file, self.line, self.column, self.source = file, line, column, source

    def __str__(self) -> str:
        return one_line(":".join(str(part) for part in (self.file, self.line, self.column) if part is not None))

    def excerpt(self) -> list[str]:
        """The source line, cut down around the column, with a caret under it."""
        if not self.source.strip():
            return []
        start = max(0, min((self.column or 0) - _EXCERPT // 2, len(self.source) - _EXCERPT))
        if self.source.lstrip().startswith(ELIDED):
            start = max(start, self.source.index(ELIDED) + len(ELIDED))
        before = ELIDED if start > 0 else ""
        after = ELIDED if start + _EXCERPT < len(self.source) else ""
        shown = self.source[start : start + _EXCERPT]
        text = "".join(char if char.isprintable() else " " for char in shown)
        lines = [f"{self.line} | {before}{text.rstrip()}{after}"]
        if self.column:
            lines.append(" " * len(f"{self.line} | {before}") + " " * (self.column - 1 - start) + "^")
        return lines


class MigrationError(Exception):
    """The base of every error. `applied` and `unconfirmed` say what the run did before it stopped."""

    exit_code = 1

    def __init__(
        self, message: str, *, place: Place | None = None, details: Sequence[str] = (), hint: str | None = None
    ) -> None:
        self.message, self.place, self.hint = mask_passwords(message), place, hint
        self.details = [mask_passwords(detail) for detail in details]
        super().__init__(self.message)
        self.applied: list[Any] = []
        self.unconfirmed: list[str] = []
        self.suppressed: list[BaseException] = []

    def __str__(self) -> str:
        message = one_line(self.message)
        lines = [*(self.place.excerpt() if self.place else ()), *self.details]
        if self.unconfirmed:
            lines.append(f"Unconfirmed, so see `status`: {one_line(', '.join(self.unconfirmed))}")
        if self.hint:
            lines.append(f"Next: {one_line(self.hint)}")
        return "\n  ".join(map(safe_message, [f"{self.place}: {message}" if self.place else message, *lines]))


class UsageError(MigrationError):
    """A setting, option or argument is wrong."""

    exit_code = 2


class FileError(MigrationError):
    """A file or folder cannot be used as it is. None of it has run."""


class HistoryError(MigrationError):
    """The files disagree with what the database has recorded."""


class ConnectionInUse(MigrationError):
    """The connection has an open transaction, or is in a run already."""


class DatabaseError(MigrationError):
    """The server or its driver reported a failure."""

    code: str | None = None
    connection_lost = False
    # What the statement was sent with, to tell which of a batch failed.
    origin: object = None
    # Characters into the statement, or lines into the rows that follow it.
    offset: int | None = None
    row: int | None = None


class StatementError(DatabaseError):
    """A statement of a migration file failed."""


class LockError(MigrationError):
    """The migration lock was not won in time, or was lost."""


class PartlyApplied(MigrationError):
    """An earlier attempt left part of a file behind, and only the user can say how to go on."""


class Unsupported(MigrationError):
    """This database cannot do what was asked."""


class Misfit(MigrationError):
    """A release's models do not fit the live schema, so it must not start."""


class Held(MigrationError):
    """The run stopped at a gate. Nothing failed, and work remains."""

    exit_code = 3


@contextmanager
def cleaning_up(clean_up: Callable[[], object]) -> Iterator[None]:
    """Like `try ... finally`, but a failing clean-up joins the `suppressed` list of an earlier error."""
    try:
        yield
    except BaseException as first:
        clean_up_after(first, clean_up)
        raise
    clean_up()


def clean_up_after(first: BaseException, clean_up: Callable[[], object]) -> None:
    """Clean up after `first`, which stays the error whatever happens here."""
    try:
        clean_up()
    except BaseException as second:
        vars(first).setdefault("suppressed", []).append(second)
        first.add_note(safe_message(f"Suppressed while cleaning up: {type(second).__name__}: {second}"))
