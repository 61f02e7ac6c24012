"""Lock waits on SQLite, where a commit that waits for one reader keeps all new ones out."""

from __future__ import annotations

from ....errors import DatabaseError
from ....sql.step import Step
from ...lock_waits import Blocker, LockWaits
from . import BUSY_MILLISECONDS, is_busy, set_wait


class SQLiteLockWaits(LockWaits):
    patient = True

    def start_file(self, *, in_transaction: bool) -> None:
        # Taking the lock has just set the long wait. Outside a transaction it stays, for the sake of progress rows.
        self.patient, self.in_transaction = True, in_transaction
        self.set_patient(False)

    def set_patient(self, patient: bool) -> None:
        if patient != self.patient and self.in_transaction:
            self.patient = patient
            short = round(self.settings.table_lock_wait * 1000)
            set_wait(self.session, BUSY_MILLISECONDS if patient or not short else short)

    def is_timeout(self, error: DatabaseError) -> bool:
        return is_busy(error)

    def blockers(self, step: Step | None) -> list[Blocker]:
        return [Blocker("another connection that is using the database")]


TRAFFIC = SQLiteLockWaits
