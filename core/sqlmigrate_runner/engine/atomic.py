"""A migration in one transaction. If a table is locked, all of it is undone and tried again."""

from __future__ import annotations

import time

from ..errors import DatabaseError
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import Step
from .executor import Executor, Work
from .retry import Again, Retry

# A build that took this many seconds is not thrown away for the sake of a later statement's lock.
_WORTH_KEEPING = 1.0


class Atomic(Work):
    def __init__(self, executor: Executor, program: Program) -> None:
        self.executor, self.program = executor, program
        self.session, self.lock_waits = executor.session, executor.lock_waits

    def run(self, retry: Retry) -> None:
        building = 0.0
        for step in self.program.steps():
            started = time.monotonic()
            if building >= _WORTH_KEEPING and Effect.SCHEMA in step.effects:
                self._retry_alone(step, retry)
            else:
                self.executor.send(self.program, step)
            if Effect.BUILDS in step.effects and step.table not in self.program.created:
                self.session.flush()
                building += time.monotonic() - started
                if building >= _WORTH_KEEPING:
                    self.lock_waits.set_patient(True)

    def _retry_alone(self, step: Step, retry: Retry) -> None:
        def attempt() -> None:
            self.executor.send(self.program, step)
            self.session.flush()

        def undo(error: DatabaseError) -> Again:
            if self.lock_waits.is_timeout(error):
                self.session.query("ROLLBACK TO SAVEPOINT sqlmigrate_step")
            return Again.AFTER_A_PAUSE

        self.lock_waits.set_patient(False)
        self.session.query("SAVEPOINT sqlmigrate_step")
        retry.run(attempt, undo, holding_locks=True)
        self.session.send("RELEASE SAVEPOINT sqlmigrate_step")
        self.lock_waits.set_patient(True)
