"""Keeps the snapshot that `drift` compares with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...database.parts import has_catalog
from ...engine.check import Check
from ...errors import DatabaseError, LockError

if TYPE_CHECKING:
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .recording import Recording


class Drift(Check):
    recording: Recording | None = None

    def before_run(self, migrations: list[Migration]) -> None:
        if self.dry_run or not has_catalog(self.session):
            return
        from .recording import Recording

        self.recording = Recording(self.history, migrations)

    def before_file(self, program: Program) -> None:
        if self.recording:
            self.recording.before_file(program)

    def after_file(self, program: Program) -> None:
        if self.recording:
            self.recording.after_file(program)

    def after_run(self) -> None:
        try:
            if self.recording:
                self.recording.finish()
        except (DatabaseError, LockError) as error:
            # The files are applied all the same, and the run's note keeps their changes from being called drift.
            self.session.reporter.notice(f"This run's changes were not stored for `drift`: {error.message}")
