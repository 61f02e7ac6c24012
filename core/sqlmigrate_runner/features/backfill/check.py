"""Queues backfills, and holds back the files that rely on them."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from ...engine.check import Check, Sections
from ...errors import FileError, Place

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from ...engine.executor import Executor
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .holding import BackfillHolds


class BackfillCheck(Check):
    # The (table, column) pairs whose backfill has just been verified, for the file that is about to run.
    verified: Collection[tuple[str, str]] = ()
    any_backfills, _seen = False, 0

    @cached_property
    def holds(self) -> BackfillHolds:
        from .backlog import Backlog
        from .holding import BackfillHolds

        return BackfillHolds(Backlog(self.history), self.triggers)

    @cached_property
    def triggers(self) -> list[Migration]:
        """In a dry run, the files passed over that may create triggers."""
        return []

    def _has_backfills(self) -> bool:
        """Looks at each record only once, since it is asked before every file."""
        records = self.history.versions.records
        for record in islice(reversed(records.values()), len(records) - self._seen):
            self.any_backfills |= record.kind == "backfill"
        self._seen = len(records)
        return self.any_backfills

    def status(self) -> Sections:
        if not self._has_backfills():
            return {}
        from .table import BackfillQueue
        from .wording import describe

        backfills: list[dict[str, object]] = []
        records = self.history.versions.records
        for row in BackfillQueue(self.session).read().values():
            if not row.complete and row.version in records:
                text = f"Backfill {records[row.version].file}: {describe(row)}. Next: `backfill run`"
                backfills.append({"version": row.version, "state": row.state, "text": text, "remains": True})
        return {"backfills": backfills} if backfills else {}

    def before_file(self, program: Program) -> None:
        self.verified = ()
        if program.directive("backfill"):
            self.holds.backlog.job_of(program)
        elif stray := program.directive("verify"):
            hint = "add `-- sqlmigrate:backfill table=NAME`, or take it out"
            raise FileError("verify belongs in a backfill", place=Place(program.migration.name, stray.line), hint=hint)
        if self._has_backfills() or program.directive("after-backfill"):
            self.verified = self.holds.admit(program)

    def apply(self, executor: Executor, program: Program) -> bool:
        if not program.directive("backfill"):
            return False
        from .queueing import queue

        backlog = self.holds.backlog
        queue(executor, backlog.job_of(program), backlog.unfinished())
        return True

    def preview(self, program: Program) -> Iterator[str] | None:
        if not program.directive("backfill"):
            return None
        from .wording import preview

        return preview(program, at_once=self.holds.supposed[program.migration.key].complete)

    def after_file(self, program: Program) -> None:
        if not self.dry_run:
            if self.any_backfills:
                self.holds.close_outdated()
        elif program.directive("backfill"):
            self.any_backfills = True
            self.holds.suppose(program)
        elif any("TRIGGER" in step.code[:80].upper() for step in program.kept or ()):
            self.triggers.append(program.migration)
