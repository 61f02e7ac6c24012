"""Gives way to live traffic between tries for a table lock."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..database.dialects.generic.traffic import LockWaits
from ..errors import DatabaseError
from ..migrations.program import Step

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0


class Backoff:
    def __init__(self, lock_waits: LockWaits, file: str) -> None:
        self.lock_waits, self.session, self.file = lock_waits, lock_waits.session, file
        self.since: float | None = None
        self.seconds, self.told = _FIRST_PAUSE, ""

    def retry(self, action: Callable[[], object]) -> None:
        """For an action that holds no lock once it has failed."""
        while True:
            try:
                action()
                return
            except DatabaseError as error:
                self.pause(error)

    def pause(self, error: DatabaseError) -> bool:
        """Call it with the failed statement undone. Raises `error` unless trying again may help.

        False, without a pause, if our open transaction is itself holding others up.
        """
        if not self.lock_waits.is_timeout(error):
            raise error
        step = error.origin if isinstance(error.origin, Step) else None
        blockers = self.lock_waits.blockers(step)
        if any(blocker.waits_for_us for blocker in blockers):
            return False
        names = "; ".join(blocker.description for blocker in blockers[:3]) or "another session"
        self.since = self.since or time.monotonic()
        limit = self.session.settings.table_lock_limit
        if time.monotonic() - self.since >= limit:
            error.details.append(f"Blocked for {limit:g} s by {names}")
            error.hint = "end that transaction, or raise table_lock_limit, and run again"
            error.code = None
            raise error
        if names != self.told:
            self.told = names
            self.session.reporter.notice(f"{step.place() if step else self.file} is blocked by {names}; retrying")
        self.session.interrupts.sleep(self.seconds)
        self.seconds = min(self.seconds * 1.5, _LONGEST_PAUSE)
        if step:
            self.lock_waits.clear_way(step)
        return True
