"""Short waits for SQL Server's locks, and the check that a batch left the transaction as it found it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ....errors import DatabaseError, StatementError, cleaning_up
from ....migrations.program import Program
from ....sql.step import Step
from ...lock_waits import LockWaits
from . import DEPTH

_LOCK_TIMEOUT, _DEADLOCK = "1222", "1205"
# A time-out undoes the whole file. After this many seconds of work, it waits instead.
_WORTH_KEEPING = 1.0


class SQLServerLockWaits(LockWaits):
    patient = False
    started = 0.0

    @contextmanager
    def for_run(self) -> Iterator[None]:
        before = self.session.value("SELECT @@LOCK_TIMEOUT")
        with cleaning_up(lambda: self.session.send(f"SET LOCK_TIMEOUT {before}")):
            yield

    def start_file(self, *, in_transaction: bool) -> None:
        self.started = time.monotonic()
        self._set(patient=False)

    def set_patient(self, patient: bool) -> None:
        if patient != self.patient:
            self._set(patient=patient)

    def _set(self, *, patient: bool) -> None:
        wait = self.settings.table_lock_wait
        seconds = max(wait, self.settings.table_lock_limit) if patient else wait
        self.session.send(f"SET LOCK_TIMEOUT {max(1, round(seconds * 1000)) if wait else -1}")
        self.patient = patient

    def is_timeout(self, error: DatabaseError) -> bool:
        return error.code in (_LOCK_TIMEOUT, _DEADLOCK)

    def after(self, step: Step, program: Program) -> None:
        rows = self.session.query("SELECT @@TRANCOUNT")
        if not rows:
            problem, hint = "set NOEXEC, so the rest of the file would not run", "raise an error with THROW instead"
        elif program.transactional and rows[0][0] < DEPTH:
            problem = "ended the runner's transaction with a ROLLBACK, or with a COMMIT too many"
            hint = "take that out, or follow the ROLLBACK with THROW, to see the error that it handles"
        elif not program.transactional and rows[0][0]:
            problem, hint = "left a transaction open", "in a no-transaction file, commit before the next GO"
        else:
            if program.transactional and time.monotonic() - self.started >= _WORTH_KEEPING:
                self.set_patient(True)
            return
        error = StatementError(f"this batch {problem}", hint=hint)
        error.origin = step
        raise error


TRAFFIC = SQLServerLockWaits
