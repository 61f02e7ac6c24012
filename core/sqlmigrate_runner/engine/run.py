"""The run loop: each due file, in order, with its version row."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ..database.dialects.generic.state import State
from ..database.dialects.generic.traffic import LockWaits
from ..errors import DatabaseError, FileError, LockError, Place, clean_up_after, cleaning_up
from ..migrations.folder import Migration
from ..migrations.program import SPLIT, Program, Step
from ..reporter import Applied
from ..sql.effects import Effect
from .atomic import apply_atomically
from .attempts import Attempts
from .check import open_gates, tell_warnings
from .durability import Durability
from .explain import explain, secrets_of
from .history import History
from .reading import Queue, reader_for
from .retry import Backoff

if TYPE_CHECKING:
    from ..sql.secrets import Secrets


class Overtaken(Exception):
    """Another runner recorded something between two of our transactions."""


class Run:
    def __init__(self, history: History) -> None:
        self.history = history
        self.session = session = history.session
        self.reader = reader_for(session)
        self.state: State = session.dialect.part("state").STATE(session)
        self.lock_waits: LockWaits = session.dialect.part("traffic").TRAFFIC(session)
        self.checks = open_gates(history, dry_run=False)
        self.attempts = Attempts(session)
        self.durability = Durability(session)
        self.file, self.started = "", time.monotonic()
        self._program: Program | None = None
        self._secrets: Secrets | None = None
        self._epoch = session.lock.epoch

    def apply(self, migrations: list[Migration]) -> list[Applied]:
        try:
            with ExitStack() as stack:
                self._open(stack, migrations)
                stack.enter_context(self.durability.confirming())
                queue = Queue(self.reader, migrations)
                stack.enter_context(self.session.while_waiting(queue.read_ahead))
                while program := queue.take():
                    try:
                        self._apply(program)
                    except Overtaken:
                        queue.replace(self.history.due())
                    if self.history.more_is_due:
                        queue.replace(self.history.due())
        except BaseException as error:
            vars(error)["unconfirmed"] = self.durability.unconfirmed()
            raise
        return self.durability.applied

    def _open(self, stack: ExitStack, migrations: list[Migration]) -> None:
        Backoff(self.lock_waits, migrations[0].name).retry(lambda: self._prepare(migrations))
        for check in self.checks if migrations else ():
            stack.enter_context(cleaning_up(check.after_run))
        stack.enter_context(self.state.for_run())
        stack.enter_context(self.lock_waits.for_run())
        stack.enter_context(self.session.driver.hearing_warnings(self._warn))

    def _prepare(self, migrations: list[Migration]) -> None:
        with self.session.lock.in_hand():
            if not self.session.lock.spans_run:
                # On SQLite, even the runner's own tables cannot be written while somebody reads.
                self.lock_waits.start_file(in_transaction=True)
                if self.history.refresh():
                    migrations[:] = self.history.due()
            if migrations and migrations[-1].version is None:
                self.history.repeatables.create()
            self.earlier = self.attempts.read()
            tell_warnings(self.checks)
            for check in self.checks if migrations else ():
                check.before_run(migrations)

    def _warn(self, warning: str) -> None:
        if self._program:
            self._secrets = self._secrets or secrets_of(self._program)
            warning = self._secrets.hide_in(warning)
        self.session.reporter.notice(f"{self.file}: {warning}")

    def _apply(self, program: Program) -> None:
        session, migration = self.session, program.migration
        session.interrupts.check()
        session.reporter.progress(migration.name)
        self.file, self.started = migration.name, time.monotonic()
        self._program, self._secrets = program, None
        try:
            if session.lock.spans_run:
                self.admit(program)
            if not any(check.apply(self, program) for check in self.checks):
                self._run(program)
        except DatabaseError as error:
            if program.transactional and error.code in self.reader.language.needs_commit:
                error.hint = SPLIT
            raise explain(error, program) from error.__cause__
        except LockError as error:
            error.place = error.place or Place(migration.name)
            raise
        for check in self.checks:
            check.after_file(program)

    def _run(self, program: Program) -> None:
        if (
            program.transactional
            and self.session.dialect.transactional_ddl
            and program.migration.key not in self.earlier
        ):
            apply_atomically(self, program)
        else:
            from .stepwise import Stepwise

            Stepwise(self, program).apply()

    def admit(self, program: Program) -> None:
        """With the lock in hand, makes sure that the file is still due and that no gate objects."""
        before, self._epoch = self._epoch, self.session.lock.epoch
        if before != self._epoch and self.history.refresh():
            raise Overtaken
        for check in self.checks:
            check.before_file(program)

    @contextmanager
    def file_transaction(
        self, program: Program, kind: str = "applied", begin: Callable[[], None] | None = None
    ) -> Iterator[None]:
        """The transaction of an atomic file, which ends by recording it."""
        with self.isolated(program):
            (begin or self.session.lock.begin)()
            if not self.session.lock.spans_run:
                self.admit(program)
            self.enter(program, in_transaction=True)
            yield
            self.state.leave(program)
            self.commit(program, kind)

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
        self.state.enter(program)
        self.lock_waits.start_file(in_transaction=in_transaction)
        for step in self.reader.preamble:
            if not (in_transaction and Effect.EARLY in step.effects):
                self.session.send(step.statement.text, origin=step)
                if step.effects & Effect.SESSION:
                    self.session.flush()

    def execute(self, program: Program, step: Step) -> None:
        session, statement = self.session, step.statement
        session.interrupts.check()
        if program.kept is None:
            session.reporter.progress(step.file, statement.end / program.size)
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
            if Effect.LAYOUT in step.effects:
                session.dialect.part("layout").take_effect(session, step)
            self.lock_waits.after(step, program)

    def _send_joined(self, step: Step) -> None:
        try:
            self.session.send(step.statement.joined(), origin=step)
        except DatabaseError:
            # The file has failed. This only finds the line.
            for single in step.statement.singly() if self.session.driver.in_transaction() else ():
                self.session.send(single.text, origin=step._replace(statement=single))
            raise

    def _rows(self, program: Program, step: Step) -> Iterator[str]:
        position = step.statement.end
        for chunk in step.statement.data or ():
            position += len(chunk)
            self.session.reporter.progress(step.file, position / program.size)
            yield chunk

    def commit(self, program: Program, kind: str = "applied") -> None:
        """Adds the version row to the open transaction, and commits."""
        self.session.interrupts.check()
        migration = program.migration
        if Effect.SCHEMA | Effect.DATA | Effect.SESSION in program.effects:
            self._check_records(migration)
        for check in self.checks:
            check.before_commit(program)
        self.durability.commit(self.history.ledger_of(migration), migration, kind, self.started)

    def _check_records(self, migration: Migration) -> None:
        """Code can put a table's name together as it runs, as a loop that empties every table does."""
        versions = self.history.versions
        if versions.records and self.session.value(f"SELECT count(*) FROM {versions.table}") < len(versions.records):
            hint = "have its code pass over them"
            if not self.session.dialect.transactional_ddl:
                hint += "; if `status` now lists applied files as pending, record them again with `baseline VERSION`"
            raise FileError("a file may not change the runner's own tables", place=Place(migration.name), hint=hint)
