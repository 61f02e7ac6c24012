"""The executor: every transaction that runs a migration's statements begins, is retried and commits here."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..database.dialect import Isolation
from ..database.parts import lock_waits_of, state_of
from ..errors import DatabaseError, clean_up_after
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import Step
from .attempts import Attempts
from .durability import Durability
from .history import History
from .retry import Again, Retry


class Work:
    """What one transaction does. After a lock timeout it is rolled back and done again from the start."""

    # None leaves the session's own level.
    isolation: Isolation | None = None

    def run(self, retry: Retry) -> None:
        """Sends the migration's statements, in a session that is set up as the migration expects."""

    def store(self) -> None:
        """Writes to the runner's own tables, once the session is the host's again."""

    def after_rollback(self, error: DatabaseError) -> Again:
        return Again.AFTER_A_PAUSE


class Batch(Work):
    """Work that runs outside the migration lock and records no version."""

    # Whether a crash of the server may lose it, since what it stores would be lost too.
    commits_lazily = False

    def exclude_others(self) -> None:
        """First in the transaction: keeps other runners from the same work until it ends."""


def _nothing(program: Program) -> None:
    return None


class Executor:
    """`admit` is called with the lock in hand before a migration runs, and `before_commit` just before its version row.

    Either stops the migration by raising.
    """

    def __init__(
        self,
        history: History,
        admit: Callable[[Program], None] = _nothing,
        before_commit: Callable[[Program], None] = _nothing,
    ) -> None:
        self.history, self.session = history, history.session
        self.admit, self._before_commit = admit, before_commit
        self.state, self.lock_waits = state_of(self.session), lock_waits_of(self.session)
        self.attempts, self.durability = Attempts(self.session), Durability(self.session)
        # When the migration under way began.
        self.started = time.monotonic()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Afterwards the session's timeouts and settings are the host's again."""
        with self.state.for_run(), self.lock_waits.for_run():
            yield

    def retry(self, name: str) -> Retry:
        return Retry(self.lock_waits, name)

    def apply(self, program: Program, work: Work, kind: str = "applied") -> None:
        """Does the work once, under the migration lock, in the transaction that records the migration."""

        def begin() -> None:
            self.begin(work.isolation)
            if not self.session.lock.spans_run:
                self.admit(program)

        self._transaction(program, work, begin, partial(self.record, program, kind))
        self.durability.confirm_if_due()

    def run_batch(self, program: Program, batch: Batch) -> None:
        def begin() -> None:
            self.session.interrupts.check()
            self.session.dialect.begin_at(batch.isolation or Isolation.COMMITTED)
            batch.exclude_others()

        self._transaction(program, batch, begin, lambda: self.commit(lazily=batch.commits_lazily))

    def _transaction(self, program: Program, work: Work, begin: Callable[[], None], commit: Callable[[], None]) -> None:
        retry, committed = self.retry(program.migration.name), False

        def attempt() -> None:
            nonlocal committed
            with self.isolated(program):
                begin()
                self.enter(program, in_transaction=True)
                work.run(retry)
                self.state.leave(program)
                work.store()
                commit()
                committed = True

        # What fails after the commit must not make the work run again.
        retry.run(attempt, lambda error: Again.NEVER if committed else work.after_rollback(error))

    def begin(self, isolation: Isolation | None = None) -> None:
        """Opens a transaction under the migration lock. A lock that comes with it leaves no choice of isolation."""
        if isolation and self.session.lock.spans_run:
            self.session.dialect.begin_at(isolation)
        else:
            self.session.lock.begin()

    def begin_next(self) -> None:
        """Opens a further transaction of a migration that holds the lock across them."""
        self.session.dialect.begin()

    def commit(self, *, lazily: bool = False) -> None:
        self.session.commit(lazily=lazily)

    def record(self, program: Program, kind: str = "applied") -> None:
        """Adds the version row to the open transaction, and commits. `durability` reports it once it is on disk."""
        self.session.interrupts.check()
        self._before_commit(program)
        migration = program.migration
        self.durability.commit(self.history.ledger_of(migration), migration, kind, self.started)

    def has_recorded(self, program: Program) -> bool:
        """After a failure, asks the server whether our version row committed all the same."""
        migration = program.migration
        return self.history.ledger_of(migration).holds(migration.key, migration.checksum)

    @contextmanager
    def isolated(self, program: Program) -> Iterator[None]:
        """Afterwards no transaction is open, and the session is as it was."""
        try:
            self.state.prepare(program)
            yield
        except BaseException as error:
            clean_up_after(error, lambda: self.state.abandon(program))
            clean_up_after(error, self.session.rollback)
            clean_up_after(error, lambda: self.state.finish(program, failed=True))
            raise
        self.state.finish(program, failed=False)

    def enter(self, program: Program, *, in_transaction: bool) -> None:
        """Sets the session up for the migration: the short wait for locks, and `session_sql`."""
        self.state.enter(program)
        self.lock_waits.start_file(in_transaction=in_transaction)
        for step in program.reader.preamble:
            if not (in_transaction and Effect.EARLY in step.effects):
                self.session.send(step.statement.text, origin=step)
                if Effect.SESSION in step.effects:
                    self.session.flush()

    def send(self, program: Program, step: Step) -> None:
        """Runs one step, now or together with later ones."""
        session, statement = self.session, step.statement
        session.interrupts.check()
        if program.kept is None:
            session.reporter.progress(step.file, statement.end / program.migration.size)
        if statement.shared:
            self._send_joined(step)
        elif statement.data is None:
            session.send(self.state.text(step), origin=step)
        else:
            session.copy(statement.text, self._rows(program, step), origin=step)
        if step.effects is not Effect.DATA:
            if Effect.SESSION in step.effects:
                # A batch is parsed as a whole, before any setting in it could apply.
                session.flush()
            self.state.after(step)
            self.lock_waits.after(step, program)

    def _send_joined(self, step: Step) -> None:
        try:
            self.session.send(step.statement.joined(), origin=step)
        except DatabaseError:
            # The file has failed. This only finds the line.
            if self.session.driver.in_transaction():
                for single in step.statement.singly():
                    self.session.send(single.text, origin=step._replace(statement=single))
            raise

    def _rows(self, program: Program, step: Step) -> Iterator[str]:
        position = step.statement.end
        for chunk in step.statement.data or ():
            position += len(chunk)
            self.session.reporter.progress(step.file, position / program.migration.size)
            yield chunk
