"""Queues backfills, and holds back the files that rely on them."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from ...errors import FileError, Place
from . import Gate

if TYPE_CHECKING:
    from collections.abc import Collection

    from ...scripts.folder import Script
    from ...scripts.program import Program
    from ..backfill.holding import Holding
    from ..run import Run


class BackfillGate(Gate):
    order = 30
    # The (table, column) pairs whose backfill has just been verified, for the file that is about to run.
    verified: Collection[tuple[str, str]] = ()
    any_backfills, _seen = False, 0

    @cached_property
    def holding(self) -> Holding:
        from ..backfill.backlog import Backlog
        from ..backfill.holding import Holding

        return Holding(Backlog(self.history), self.triggers)

    @cached_property
    def triggers(self) -> list[Script]:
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
            from ...database.backfills import Backfills
            from ..backfill.wording import describe

            records = self.history.versions.records
            for row in Backfills(self.session).read().values():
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
            raise FileError("verify belongs in a backfill", place=Place(program.script.name, stray.line), hint=hint)
        if self._has_backfills() or program.directive("after-backfill"):
            self.verified = self.holding.admit(program)

    def apply(self, run: Run, program: Program) -> bool:
        if not program.directive("backfill"):
            return False
        from ..backfill.queueing import queue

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
            self.triggers.append(program.script)


GATE = BackfillGate
