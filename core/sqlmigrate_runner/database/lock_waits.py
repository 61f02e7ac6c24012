"""Short waits for table locks, so that a migration never makes live queries queue. This one sets no limit."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ..errors import DatabaseError
from ..migrations.program import Program
from ..sql.step import Step
from .session import Session

# As JSON holds it. Only the dialect that wrote it knows its shape.
BuildNote = Mapping[str, object]


class Blocker(NamedTuple):
    description: str
    # Whether it, or any reader, is waiting for a lock that our open transaction holds.
    waits_for_us: bool = False


class LockWaits:
    def __init__(self, session: Session) -> None:
        self.session, self.settings = session, session.settings

    def for_run(self) -> AbstractContextManager[None]:
        return nullcontext()

    def start_file(self, *, in_transaction: bool) -> None:
        """Sets the short wait."""

    def set_patient(self, patient: bool) -> None:
        """Switches between the short wait and the generous one."""

    def needs_patience(self, step: Step, program: Program) -> bool:
        """Whether this server gives the statement the generous wait."""
        return False

    def needed_free(self, step: Step, program: Program) -> list[str]:
        """For a statement that a short wait would harm, the tables that must be free before it starts."""
        return []

    def wait_until_free(self, step: Step, tables: list[str]) -> None:
        """Spends the short wait on them."""

    def is_timeout(self, error: DatabaseError) -> bool:
        """Whether the statement failed only because of other sessions' locks."""
        return False

    def blockers(self, step: Step | None) -> list[Blocker]:
        return []

    def clear_way(self, step: Step) -> None:
        """Before a retry, displaces what would never yield to a short wait."""

    def before_commit(self, step: Step, program: Program) -> None:
        """Just before a statement that may commit."""

    def before_build(self, step: Step) -> BuildNote | None:
        """What `recover` will need if this statement fails or is killed."""
        return None

    def recover(self, note: BuildNote, step: Step | None) -> bool | None:
        """Removes what an earlier attempt left. Returns whether `step` took effect then, if that can be told."""
        return None

    def after(self, step: Step, program: Program) -> None:
        """Raises if the statement only seemed to succeed."""
