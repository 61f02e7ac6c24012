"""The one loop that tries again when other sessions' locks are in the way, giving way to them in between."""

from __future__ import annotations

import time
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

from ..database.lock_waits import Blocker, LockWaits
from ..errors import DatabaseError
from ..sql.step import Step

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0


class Again(Enum):
    """When an attempt that was blocked may be repeated."""

    NEVER = auto()
    AFTER_A_PAUSE = auto()
    AT_ONCE = auto()


class Retry:
    """All attempts made through one of these share its time limit. `name` is what a notice says is blocked."""

    def __init__(self, lock_waits: LockWaits, name: str) -> None:
        self.lock_waits, self.session, self.name = lock_waits, lock_waits.session, name
        self._blocked_since: float | None = None
        self._pause, self._told = _FIRST_PAUSE, ""

    def run(
        self,
        attempt: Callable[[], T],
        after_failure: Callable[[DatabaseError], Again] | None = None,
        *,
        holding_locks: bool = False,
    ) -> T:
        """`after_failure` undoes whatever the attempt left. Only a lock timeout is ever tried again.

        With `holding_locks`, a transaction stays open between attempts, so they end once it holds others up.
        """
        while True:
            try:
                return attempt()
            except DatabaseError as error:
                again = after_failure(error) if after_failure else Again.AFTER_A_PAUSE
                if again is Again.NEVER or not self.lock_waits.is_timeout(error):
                    raise
                if again is Again.AFTER_A_PAUSE:
                    step = error.origin if isinstance(error.origin, Step) else None
                    blockers = self.lock_waits.blockers(step)
                    if holding_locks and any(blocker.waits_for_us for blocker in blockers):
                        raise
                    self._give_way(error, step, blockers)

    def _give_way(self, error: DatabaseError, step: Step | None, blockers: list[Blocker]) -> None:
        names = "; ".join(blocker.description for blocker in blockers[:3]) or "another session"
        self._blocked_since = self._blocked_since or time.monotonic()
        limit = self.session.settings.table_lock_limit
        if time.monotonic() - self._blocked_since >= limit:
            error.details.append(f"Blocked for {limit:g} s by {names}")
            error.hint = "end that transaction, or raise table_lock_limit, and run again"
            # It no longer counts as a timeout, so an attempt around this one ends too.
            error.code = None
            raise error
        if names != self._told:
            self._told = names
            self.session.reporter.notice(f"{step.place() if step else self.name} is blocked by {names}; retrying")
        self.session.interrupts.sleep(self._pause)
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)
        if step:
            self.lock_waits.clear_way(step)
