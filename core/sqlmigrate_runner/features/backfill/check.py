"""Queues backfills, and holds back the files that rely on them."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from ...engine.check import Check
from ...errors import FileError, Place

if TYPE_CHECKING:
    from collections.abc import Collection

    from ...engine.run import Run
    from ...migrations.folder import Migration
    from ...migrations.program import Program
    from .holding import BackfillHolds


class BackfillCheck(Check):
    order = 30
    # The (table, column) pairs whose backfill has just been verified, for the file that is about to run.
    verified: Collection[tuple[str, str]] = ()
    any_backfills, _seen = False, 0

    @cached_property
    def holding(self) -> BackfillHolds:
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

    def status(self) -> dict[str, list[dict[str, object]]]:
        from ..rename.phases import read_phases

        backfills: list[dict[str, object]] = []
        if self._has_backfills():
            from .table import BackfillQueue
            from .wording import describe

            records = self.history.versions.records
            for row in BackfillQueue(self.session).read().values():
                if not row.complete and row.version in records:
                    text = f"Backfill {records[row.version].file}: {describe(row)}. Next: `backfill run`"
                    backfills.append({"version": row.version, "state": row.state, "text": text, "remains": True})
        renames = read_phases(self.history, {str(item["version"]) for item in backfills})
        return {topic: items for topic, items in (("backfills", backfills), ("renames", renames)) if items}

    def before_file(self, program: Program) -> None:
        self.verified = ()
        if program.directive("backfill"):
            self.holding.backlog.job_of(program)
        elif stray := program.directive("verify"):
            hint = "add `-- sqlmigrate:backfill table=NAME`, or take it out"
            raise FileError("verify belongs in a backfill", place=Place(program.migration.name, stray.line), hint=hint)
        if self._has_backfills() or program.directive("after-backfill"):
            self.verified = self.holding.admit(program)

    def apply(self, run: Run, program: Program) -> bool:
        if not program.directive("backfill"):
            return False
        from .queueing import queue

        backlog = self.holding.backlog
        queue(run, backlog.job_of(program), backlog.unfinished())
        return True

    def after_file(self, program: Program) -> None:
        if not self.dry_run:
            if self.any_backfills:
                self.holding.close_outdated()
        elif program.directive("backfill"):
            self.any_backfills = True
            self.holding.suppose(program)
        elif any("TRIGGER" in step.code[:80].upper() for step in program.kept or ()):
            self.triggers.append(program.migration)


GATE = BackfillCheck
