"""Keeps the snapshot that `drift` compares with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...database.parts import has_catalog
from ...engine.check import Check
from ...errors import DatabaseError, LockError
from ...sql.effects import Effect

if TYPE_CHECKING:
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .watch import Watch


class Drift(Check):
    is_on = False
    watch: Watch | None = None
    # Whether the open transaction has stored the watch's changes.
    is_settled = False

    def before_run(self, migrations: list[Migration]) -> None:
        self.migrations, self.is_on = migrations, not self.dry_run and has_catalog(self.session)
        if self.is_on:
            from .table import Snapshot

            Snapshot(self.session).create()

    def before_file(self, program: Program) -> None:
        if not self.is_on:
            return
        self.is_settled = False
        if self.watch and not self.watch.applied and not self.session.lock.spans_run:
            # Its first look was in a transaction that has been rolled back.
            self.watch = None
        if self.watch and program.migration.key not in self.watch.keys:
            with self.session.lock.atomically():
                self.watch.settle()
            self.watch = None
        if not self.watch and program.effects & (Effect.SCHEMA | Effect.SESSION):
            self.watch = self._start_watch(program.migration)
        if self.watch:
            self.watch.before_file(program)

    def _start_watch(self, first: Migration) -> Watch:
        """One for the rest of the run, unless the server cannot tell who changed what and the files are few."""
        from .dialects import witness_for
        from .watch import FEW_FILES, Watch

        keys = [migration.key for migration in self.migrations]
        if first.key in keys and (len(keys) > FEW_FILES or witness_for(self.session).remembers):
            return Watch(self.history, self.migrations[keys.index(first.key) :])
        return Watch(self.history, [first])

    def before_commit(self, program: Program) -> None:
        if not self.watch:
            return
        self.watch.witness.before_commit(program)
        if not self.watch.witness.remembers and program.migration.key == self.watch.migrations[-1].key:
            self.watch.settle(committing=program)
            self.is_settled = True

    def after_file(self, program: Program) -> None:
        if self.is_settled:
            self.watch = None
        elif self.watch:
            self.watch.after_file(program)

    def after_run(self) -> None:
        if not self.watch:
            return
        try:
            with self.session.lock.transaction():
                self.session.lock.verify()
                self.watch.settle()
        except (DatabaseError, LockError) as error:
            # The files are applied all the same, and the run's note keeps their changes from being called drift.
            self.session.reporter.notice(f"This run's changes were not stored for `drift`: {error.message}")
