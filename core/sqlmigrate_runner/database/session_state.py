"""Keeps what a file sets away from the next file, the runner's tables and the host. This one knows of no state."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import Step
from .session import Session

# As JSON holds it. Only the dialect that saved it knows its shape.
SavedValues = Mapping[str, object] | Sequence[object]

_VARIABLE = re.compile(r"(?<![@\w])@[`'\"]?([\w.$]+)")
_ASSIGNED = re.compile(rf"{_VARIABLE.pattern}[`'\"]? ?:?=")
# These may assign any variable that they name.
_ASSIGNS_OTHERWISE = re.compile(r"(?i)\bINTO ?@|\bSET @\S+ (?!:?=)|\b(?:CALL|LOAD|EXECUTE)\b")
_LITERAL = re.compile(r"""['"]|(?<![\w$])\d""")


class State:
    def __init__(self, session: Session) -> None:
        self.session = session
        # What `read` gave before the file's first statement.
        self.base: dict[str, str | None] = {}
        self._surveyed: Program | None = None
        self._from_text: set[str] = set()

    def for_run(self) -> AbstractContextManager[None]:
        return nullcontext()

    def prepare(self, program: Program) -> None:
        """Before the file's transaction."""

    def enter(self, program: Program) -> None:
        """Before its first statement."""

    def leave(self, program: Program) -> None:
        """After its last statement, in the transaction that will record it."""

    def abandon(self, program: Program) -> None:
        """After a failure, before the transaction is rolled back."""

    def finish(self, program: Program, *, failed: bool) -> None:
        """After its transaction."""

    def text(self, step: Step) -> str:
        """The statement as it is sent."""
        return step.statement.text

    def after(self, step: Step) -> None:
        """Straight after a statement that does more than change rows."""

    def writes_may_stick(self, program: Program) -> bool:
        """Whether a rollback may fail to undo the file's changes to rows. Asked once for each file."""
        return False

    def as_host(self) -> AbstractContextManager[None]:
        """For writing progress in the middle of a file."""
        return nullcontext()

    def begin_saving(self, program: Program) -> None:
        """Sets `base`. It comes after `session_sql`, which is not saved, so that it can be corrected for a resume."""

    def read(self, program: Program) -> dict[str, str | None]:
        """The settings that the file may change, and its variables as `@name`. Only their digests are stored."""
        return {}

    def save(self, program: Program, changed: dict[str, str | None]) -> SavedValues | None:
        """What running the file's settings again would not bring back. Nothing from its text."""
        return None

    def not_from_text(self, program: Program, variables: Collection[str]) -> list[str]:
        """Those of these variables that the file only ever sets from the data, with no literal or other variable."""
        if program.kept is None:
            # A large file is not worth reading once more for this.
            return []
        if variables and program is not self._surveyed:
            self._surveyed, self._from_text = program, _set_from_text(program)
        return [variable for variable in variables if variable.removeprefix("@") not in self._from_text]

    def load(self, saved: SavedValues) -> None:
        """Brings back what `save` returned. Release 0.1.0 also saved the values of settings and variables."""

    def is_own(self, name: str) -> bool:
        """False for what `read` lists although it belongs to the whole server."""
        return True

    def is_read_unseen(self, variable: str) -> bool:
        """Whether a statement that does not name the variable may read it, as through a trigger."""
        return False


def _set_from_text(program: Program) -> set[str]:
    found: set[str] = set()
    for step in program.steps():
        if step.effects is not Effect.DATA or ":=" in step.code:
            named = _VARIABLE.findall(step.code)
            if named and (len(set(named)) > 1 or _LITERAL.search(step.code)):
                assigned = named if _ASSIGNS_OTHERWISE.search(step.code) else _ASSIGNED.findall(step.code)
                found.update(map(str.lower, assigned))
    return found
