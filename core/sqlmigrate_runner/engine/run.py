"""The run loop: each migration that is due, in order, past the checks and into the executor."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..errors import DatabaseError, LockError, Place, cleaning_up
from ..migrations.migration import Migration
from ..migrations.program import Program
from ..migrations.survey import SPLIT
from ..reporter import Applied
from .atomic import Atomic
from .attempts import Attempt
from .check import Check, tell_warnings
from .executor import Executor
from .explain import explain, secrets_of
from .history import History
from .reading import Queue, reader_for

if TYPE_CHECKING:
    from ..sql.secrets import Secrets


class Overtaken(Exception):
    """Another runner recorded something between two of our transactions."""


class Run:
    def __init__(self, history: History, checks: Sequence[Check]) -> None:
        self.history, self.session, self.checks = history, history.session, checks
        self.reader = reader_for(self.session)
        self.executor = Executor(history, self._admit, self._before_commit)
        # What earlier runs left partly applied.
        self._attempts: dict[str, Attempt] = {}
        self._epoch = self.session.lock.epoch
        self._current: Program | None = None
        self._secrets: Secrets | None = None

    def apply(self, migrations: list[Migration]) -> list[Applied]:
        durability = self.executor.durability
        try:
            migrations = self.executor.retry(migrations[0].name).run(lambda: self._prepare(migrations))
            if migrations:
                self._apply_all(migrations)
        except BaseException as error:
            vars(error)["unconfirmed"] = durability.unconfirmed()
            raise
        return durability.applied

    def _prepare(self, migrations: list[Migration]) -> list[Migration]:
        """Returns what is still due."""
        with self.session.lock.in_hand():
            if not self.session.lock.spans_run:
                # On SQLite, even the runner's own tables cannot be written while somebody reads.
                self.executor.lock_waits.start_file(in_transaction=True)
                self.history.refresh()
                migrations = self.history.due()
            if migrations and migrations[-1].version is None:
                self.history.repeatables.create()
            self._attempts = self.executor.attempts.read()
            tell_warnings(self.checks)
            if migrations:
                for check in self.checks:
                    check.before_run(migrations)
        return migrations

    def _apply_all(self, migrations: list[Migration]) -> None:
        queue = Queue(self.reader, migrations)
        with ExitStack() as stack:
            for check in self.checks:
                stack.enter_context(cleaning_up(check.after_run))
            stack.enter_context(self.executor.in_use())
            stack.enter_context(self.session.driver.hearing_warnings(self._warn))
            stack.enter_context(self.executor.durability.confirming())
            stack.enter_context(self.session.while_waiting(queue.read_ahead))
            while program := queue.take():
                try:
                    self._apply(program)
                except Overtaken:
                    queue.replace(self.history.due())
                if self.history.more_is_due:
                    queue.replace(self.history.due())

    def _apply(self, program: Program) -> None:
        session, name = self.session, program.migration.name
        session.interrupts.check()
        session.reporter.progress(name)
        self._current, self._secrets, self.executor.started = program, None, time.monotonic()
        try:
            if session.lock.spans_run:
                self._admit(program)
            self._execute(program)
        except DatabaseError as error:
            if program.transactional and error.code in self.reader.language.needs_commit:
                error.hint = SPLIT
            raise explain(error, program) from error.__cause__
        except LockError as error:
            error.place = error.place or Place(name)
            raise
        for check in self.checks:
            check.after_file(program)

    def _execute(self, program: Program) -> None:
        if any(check.apply(self.executor, program) for check in self.checks):
            return
        can_roll_back = program.transactional and self.session.dialect.transactional_ddl
        if can_roll_back and program.migration.key not in self._attempts:
            self.executor.apply(program, Atomic(self.executor, program))
        else:
            from .stepwise import Stepwise

            Stepwise(self.executor, program, self._attempts).apply()

    def _admit(self, program: Program) -> None:
        """With the lock in hand, makes sure that the migration is still due and that no check objects."""
        before, self._epoch = self._epoch, self.session.lock.epoch
        if before != self._epoch and self.history.refresh():
            raise Overtaken
        for check in self.checks:
            check.before_file(program)

    def _before_commit(self, program: Program) -> None:
        for check in self.checks:
            check.before_commit(program)

    def _warn(self, warning: str) -> None:
        if self._current:
            self._secrets = self._secrets or secrets_of(self._current)
            warning = f"{self._current.migration.name}: {self._secrets.hide_in(warning)}"
        self.session.reporter.notice(warning)
