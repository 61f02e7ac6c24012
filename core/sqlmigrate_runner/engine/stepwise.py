"""A file that commits as it goes: on a server without transactional DDL, or outside a transaction."""

from __future__ import annotations

import json
import re
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice

from ..database.lock_waits import BuildNote
from ..errors import DatabaseError, MigrationError, StatementError, clean_up_after, cleaning_up
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import WORK, Step
from .attempts import Attempt
from .executor import Executor
from .progress import Progress
from .recovery import find_start, is_setting, step_at
from .retry import Again
from .saved_session import load_session, require_unneeded, without_lost

_QUICK = re.compile(r"(?i)INSERT [^(]*(?:\([^()]*\) ?)?VALUES ?\((?:[^()]|\), ?\()*\)$|SET [^(]*$")


class Stepwise:
    progress: Progress

    def __init__(self, executor: Executor, program: Program, attempts: dict[str, Attempt]) -> None:
        """`attempts` are those that the run found when it began."""
        self.executor, self.program, self.session, self.attempts = executor, program, executor.session, attempts
        self.retry = executor.retry(program.migration.name)
        self.in_block = self.locks_tables = self.pausing = False
        # Whether the file's writes may outlast a rollback, and whether the committed row says so of this transaction.
        self.writes_may_stick = self.writes_marked = False
        # Whether this transaction began with a savepoint, which shows if the server has ended it by itself.
        self.watched = False
        self.session.dialect.rollback_fell_short = False
        # Whether anything uncommitted changed the session, which a rollback might not undo.
        self.session_changed = False
        # The statement under way, if it commits.
        self.in_flight: Step | None = None

    def apply(self) -> None:
        executor, program, lock = self.executor, self.program, self.session.lock
        with lock.across_transactions(program.migration.name):
            with lock.in_hand():
                if not lock.spans_run:
                    executor.admit(program)
                earlier = (self.attempts if lock.spans_run else executor.attempts.read()).get(program.migration.key)
                if program.effects & (WORK | Effect.AUTOCOMMITS):
                    executor.attempts.create()
                if program.migration.key in executor.history.repeatables.records:
                    executor.history.repeatables.unsettle(program.migration)
            try:
                with executor.isolated(program):
                    self._start(earlier)
                    with cleaning_up(self._before_rollback):
                        self.retry.run(self._run_from_last_commit, self._go_back_to_last_commit)
                        self._record()
            except BaseException as error:
                if hasattr(self, "progress"):
                    refused = self.pausing or isinstance(error, MigrationError)
                    whole = refused and self.in_flight is not None and Effect.PIECEMEAL not in self.in_flight.effects
                    clean_up_after(error, partial(self.progress.settle, error, failed_whole=whole))
                raise

    def _start(self, earlier: Attempt | None) -> None:
        executor, program = self.executor, self.program
        saved = json.loads(earlier.saved_state or "{}") if earlier else {}
        start = find_start(program, earlier, executor.history.request)
        executor.enter(program, in_transaction=False)
        self.writes_may_stick = executor.state.writes_may_stick(program)
        executor.state.begin_saving(program)
        for note in self._abandoned_builds():
            executor.lock_waits.recover(note, None)
        for step in start.replay:
            self._replay(step)
        lost = load_session(executor.state, program, saved.get("session")) if start.skip else []
        for name in lost:
            require_unneeded(executor.state, name, program, start.skip, start.prepare)
        for step in start.prepare:
            self._execute(without_lost(step, lost))
        if earlier and "build" in saved and executor.lock_waits.recover(saved["build"], step_at(program, earlier.done)):
            start = find_start(program, earlier, executor.history.request, took_effect=True)
        self.progress = Progress(executor, program, earlier, start)
        self.progress.safe = self.progress.now()

    def _replay(self, step: Step) -> None:
        try:
            self.retry.run(partial(self._execute, step))
        except DatabaseError as error:
            # What a setting was read from may be gone. The digests tell whether that matters.
            if error.connection_lost or not is_setting(step):
                raise

    def _abandoned_builds(self) -> list[BuildNote]:
        """This file may be one that failed under another version."""
        others = (each for key, each in self.attempts.items() if key != self.program.migration.key)
        notes = (json.loads(each.saved_state or "{}").get("build") for each in others)
        return [note for note in notes if note and not self.program.transactional]

    def _run_from_last_commit(self) -> None:
        progress = self.progress
        progress.reached, self.in_block, self.writes_marked = progress.safe, False, False
        if self.program.transactional:
            self.executor.begin_next()
        for step in islice(self.program.steps(), progress.safe.done, None):
            self._step(step)

    def _go_back_to_last_commit(self, error: DatabaseError) -> Again:
        progress = self.progress
        repeatable = not self.session_changed or self.session.dialect.transactional_ddl
        if self.in_flight or not repeatable or not self.executor.lock_waits.is_timeout(error):
            return Again.NEVER
        self._before_rollback()
        self.session.rollback()
        progress.read_back()
        # Going back would repeat work that stays, as when what was blocked is the mark after it.
        return Again.NEVER if progress.ahead() or progress.left_changes() else Again.AFTER_A_PAUSE

    @property
    def _in_transaction(self) -> bool:
        return self.program.transactional or self.in_block

    def _step(self, step: Step) -> None:
        progress, effects = self.progress, step.effects
        after = progress.arrive(step)
        if effects & WORK and (effects & (Effect.AUTOCOMMITS | Effect.OPAQUE) or not self._in_transaction):
            if self.writes_may_stick and not self._in_transaction and Effect.AUTOCOMMITS not in effects:
                step = step._replace(effects=effects | Effect.PIECEMEAL)
            self._committing(step, after)
        elif Effect.COMMIT in effects and self.in_block:
            # Settings made in the block are read after it, when those that were local to it have gone.
            progress.mark(after._replace(saved_state=progress.safe.saved_state))
            self._execute(step)
            progress.ran(step, after)
            self.in_block = False
            self._checkpoint(progress.now())
        else:
            self._mark_writes(step)
            in_doubt = progress.marked and progress.marked.doubtful and progress.safe.done == progress.reached.done
            if Effect.AUTOCOMMITS in effects or (in_doubt and not self.writes_marked and not _is_quick(step)):
                self._checkpoint(progress.now())
            self._execute(step)
            progress.ran(step, after)
            self.session_changed |= Effect.SESSION in effects
            self.in_block = (self.in_block or Effect.BEGIN in effects) and Effect.ROLLBACK not in effects
            if Effect.ROLLBACK in effects and (self.writes_marked or self.session.dialect.warns_of_changes_left()):
                self._checkpoint(progress.now())

    def _mark_writes(self, step: Step) -> None:
        """Before a transaction's first write, commits a row that puts all its writes in doubt."""
        if not self.writes_may_stick or not _may_lead_to_writes(step):
            return
        if not self.writes_marked and (self._in_transaction or Effect.BEGIN in step.effects):
            self.progress.mark_writes()
            self._commit()
            self.writes_marked = True
        if self._in_transaction and not self.watched:
            self.session.send("SAVEPOINT sqlmigrate_writes")
            self.watched = True

    def _before_rollback(self) -> None:
        """The server warns of what a rollback leaves, but not after one of its own, as for a deadlock."""
        if self.watched:
            self.watched, self.progress.rolled_back_unseen = False, True
            self.session.discard()
            self.progress.rolled_back_unseen = not self._still_open("sqlmigrate_writes")

    def _committing(self, step: Step, after: Attempt) -> None:
        """Runs a statement that commits, or may."""
        progress, lock_waits = self.progress, self.executor.lock_waits
        self.session.interrupts.check()
        if tables := [] if self.locks_tables else lock_waits.needed_free(step, self.program):
            self._checkpoint(progress.now())
            self.retry.run(partial(lock_waits.wait_until_free, step, tables))
            step = step._replace(effects=step.effects | Effect.PATIENT)
        self._mark_writes(step)
        doubt = progress.now(lock_waits.before_build(step))._replace(doubtful=1, changed_data=after.changed_data)
        progress.mark(doubt)
        self.in_flight = step
        opaque = Effect.OPAQUE in step.effects and self._in_transaction
        try:
            stays_open = self._execute_opaque(step) if opaque else self._execute_plain(step)
        except DatabaseError as error:
            self.in_flight = None if _is_from_mark(error) else self.in_flight
            raise
        self.in_flight = None
        progress.ran(step, after)
        if stays_open:
            self.session_changed = True
        elif opaque or Effect.SESSION in step.effects:
            self._checkpoint(progress.now())
        else:
            self._committed(progress.now())

    def _execute_opaque(self, step: Step) -> bool:
        """Runs code that may end the transaction in either way. Returns whether it is still open."""
        progress = self.progress

        def attempt() -> None:
            self.session.send("SAVEPOINT sqlmigrate_step")
            self._execute(step)

        def after_failure(error: DatabaseError) -> Again:
            if _is_from_mark(error):
                return Again.NEVER
            if error.connection_lost or self._still_open() or not progress.read_back():
                # Nothing of it has committed.
                self.in_flight = step if error.connection_lost else None
                self.session_changed |= Effect.PIECEMEAL in step.effects
                return Again.NEVER
            return Again.NEVER if Effect.PIECEMEAL in step.effects else Again.AFTER_A_PAUSE

        self.retry.run(attempt, after_failure)
        if self._still_open():
            return True
        if progress.read_back():
            return False
        # It may have gone on to commit work of its own.
        progress.safe = progress.safe._replace(changed_data=1)
        raise StatementError(
            "this statement rolled back the file's transaction",
            place=step.place(),
            hint="look at what it did, correct the cause, then use `migrate --resume` or `migrate --from-top`",
        )

    def _still_open(self, savepoint: str = "sqlmigrate_step") -> bool:
        try:
            self.session.query(f"RELEASE SAVEPOINT {savepoint}")
        except DatabaseError as error:
            if error.connection_lost:
                raise
            return False
        return True

    def _execute_plain(self, step: Step) -> bool:
        """Runs a statement that commits for certain, so returns False. It holds no lock once it has failed."""

        def attempt() -> None:
            self.session.interrupts.check()
            self.pausing = False
            place = f"{step.file}:{step.statement.line}"
            with self._finishing(place) if Effect.AUTOCOMMITS in step.effects else nullcontext():
                self._execute(step)

        def after_failure(error: DatabaseError) -> Again:
            self.pausing = _can_repeat(step) and not _is_from_mark(error)
            return Again.AFTER_A_PAUSE if self.pausing else Again.NEVER

        self.retry.run(attempt, after_failure)
        return False

    def _finishing(self, place: str) -> AbstractContextManager[None]:
        notice = (
            f"{place} cannot be cancelled, so the run stops once it has ended and is recorded. "
            "A second signal stops the run now, and leaves the outcome unknown"
        )
        return self.session.interrupts.finishing(partial(self.session.reporter.notice, notice))

    def _execute(self, step: Step) -> None:
        lock_waits = self.executor.lock_waits
        patient = lock_waits.needs_patience(step, self.program)
        lock_waits.set_patient(patient or Effect.PATIENT in step.effects or not _can_repeat(step))
        if step is self.in_flight:
            lock_waits.before_commit(step, self.program)
        self.session.separate()
        self.executor.send(self.program, step)
        self.session.flush()
        if Effect.AUTOCOMMITS | Effect.REPLAY in step.effects:
            self.locks_tables = step.target is not None

    def _checkpoint(self, attempt: Attempt) -> None:
        self.progress.mark(attempt)
        self._commit(self.progress.reached)

    def _commit(self, reached: Attempt | None = None) -> None:
        if self._in_transaction:
            self.executor.commit()
        self.session.flush()
        if reached:
            self._committed(reached)
        if self.program.transactional:
            self.executor.begin_next()

    def _committed(self, attempt: Attempt) -> None:
        self.progress.safe = attempt
        self.in_block = self.session_changed = self.writes_marked = self.watched = False

    def _record(self) -> None:
        executor, progress = self.executor, self.progress
        if self.locks_tables:
            # Unlocking them will commit.
            self._checkpoint(progress.now())
        # Stopping now would undo nothing, and would only leave a finished file unrecorded.
        finished = progress.safe.done == progress.reached.done
        with self._finishing(self.program.migration.name) if finished else nullcontext():
            if not self.program.transactional:
                executor.begin()
            executor.state.leave(self.program)
            if progress.marked:
                executor.attempts.delete(self.program.migration.key)
            executor.record(self.program)
            executor.durability.confirm_if_due()
        self.watched = False


def _may_lead_to_writes(step: Step) -> bool:
    """The mark's commit must not come between a write and its savepoint, its block, or a count of rows that it uses."""
    if Effect.AUTOCOMMITS in step.effects:
        return False
    return bool(step.effects & (Effect.DATA | Effect.BEGIN)) or step.code[:9].upper().startswith(
        ("SAVEPOINT", "SELECT")
    )


def _can_repeat(step: Step) -> bool:
    return Effect.PIECEMEAL not in step.effects and step.statement.data is None


def _is_from_mark(error: DatabaseError) -> bool:
    """The attempt's row may travel with the statement, which never ran if writing the row failed."""
    return isinstance(error.origin, Attempt)


def _is_quick(step: Step) -> bool:
    """Too brief to be worth a commit of its own, just to say that the statement before it is done."""
    return len(step.statement.text) < 500 and _QUICK.match(step.code) is not None
