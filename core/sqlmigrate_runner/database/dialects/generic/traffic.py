"""No limit on lock waits is known here. What this does is to make DDL commit the same way on every database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....migrations.program import Program
from ....sql.effects import Effect
from ....sql.step import Step
from ...lock_waits import LockWaits
from . import Generic


class GenericLockWaits(LockWaits):
    """In a file that runs statement by statement, DDL is sent between two transactions.

    Some databases commit before it, some after it and some only for certain statements. This way, all do the same.
    """

    committing: Step | None = None

    @contextmanager
    def for_run(self) -> Iterator[None]:
        assert isinstance(self.session.dialect, Generic)
        self.session.dialect.examine()
        yield

    def before_commit(self, step: Step, program: Program) -> None:
        self.committing = step if Effect.AUTOCOMMITS in step.effects and program.transactional else None
        if self.committing:
            self.session.commit()

    def after(self, step: Step, program: Program) -> None:
        if step is self.committing:
            self.session.commit()
            if program.transactional:
                self.session.dialect.begin()


TRAFFIC = GenericLockWaits
