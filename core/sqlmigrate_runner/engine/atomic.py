"""A file in one transaction. If a table is locked, all of it is undone and tried again."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from ..errors import DatabaseError
from ..migrations.program import Program, Step
from ..sql.effects import Effect
from .retry import Backoff

if TYPE_CHECKING:
    from .run import Run

# A build that took this many seconds is not thrown away for the sake of a later statement's lock.
_WORTH_KEEPING = 1.0


def apply_atomically(run: Run, program: Program) -> None:
    backoff = Backoff(run.lock_waits, program.migration.name)
    records = run.history.ledger_of(program.migration).records
    before = records.get(program.migration.key)
    while True:
        try:
            with run.file_transaction(program):
                _send(run, program, backoff)
            return
        except DatabaseError as error:
            # What fails after the commit must not make the file run again.
            if records.get(program.migration.key) is not before:
                raise
            backoff.pause(error)


def _send(run: Run, program: Program, backoff: Backoff) -> None:
    building = 0.0
    for step in program.steps():
        started = time.monotonic()
        if building >= _WORTH_KEEPING and Effect.SCHEMA in step.effects:
            _retry_in_place(run, program, step, backoff)
        else:
            run.execute(program, step)
        if Effect.BUILDS in step.effects and step.table not in program.created:
            run.session.flush()
            building += time.monotonic() - started
            if building >= _WORTH_KEEPING:
                run.lock_waits.set_patient(True)


def _retry_in_place(run: Run, program: Program, step: Step, backoff: Backoff) -> None:
    session = run.session
    run.lock_waits.set_patient(False)
    session.query("SAVEPOINT sqlmigrate_step")
    while True:
        try:
            run.execute(program, step)
            session.flush()
            break
        except DatabaseError as error:
            if not run.lock_waits.is_timeout(error):
                raise
            session.query("ROLLBACK TO SAVEPOINT sqlmigrate_step")
            if not backoff.pause(error):
                raise
    session.send("RELEASE SAVEPOINT sqlmigrate_step")
    run.lock_waits.set_patient(True)
