"""Lets a rename begin only where it can end, and keeps `migrate` held until its new column is filled."""

from __future__ import annotations

from ...engine.check import Check, Sections
from ...migrations.migration import Migration
from ...migrations.program import Program
from . import has_renames, may_be_rename


class RenameCheck(Check):
    def status(self) -> Sections:
        from .phases import read_phases
        from .progress import unfinished_backfills

        renames = read_phases(self.history, unfinished_backfills(self.session))
        return {"renames": renames} if renames else {}

    def before_run(self, migrations: list[Migration]) -> None:
        self.first = migrations[0]
        if has_renames(self.history) or any(may_be_rename(migration.name) for migration in migrations):
            from .admission import announce, require_support

            require_support(self.history, migrations)
            if not self.dry_run:
                announce(self.history, migrations)

    def before_file(self, program: Program) -> None:
        migration = program.migration
        # A dry run has not applied the files before it, which may make the copies.
        if may_be_rename(migration.name) and not (self.dry_run and migration is not self.first):
            from .contraction import require_nothing_lost

            require_nothing_lost(self.session, migration)

    def after_run(self) -> None:
        if has_renames(self.history):
            from .admission import announce

            with self.session.lock.in_hand():
                announce(self.history)

    def when_idle(self) -> None:
        from .admission import announce
        from .progress import is_filling

        if is_filling(self.history):
            with self.session.locked(), self.session.lock.in_hand():
                self.history.refresh()
                announce(self.history)

    def before_success(self) -> None:
        from .progress import hold_until_filled

        hold_until_filled(self.history)
