"""Files that another tool has applied are never run again, and a tool that goes on after the handover is reported."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...engine.check import Check, tell_warnings
from ...errors import Unsupported
from ...settings import OTHER_LEDGERS
from . import is_adopted

if TYPE_CHECKING:
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .rerun import RerunCheck


class OtherTools(Check):
    check: RerunCheck | None = None

    def warnings(self) -> list[str]:
        if not is_adopted(self.history):
            return []
        from .handover import changes

        return list(changes(self.session))

    def when_idle(self) -> None:
        tell_warnings([self])

    def before_run(self, migrations: list[Migration]) -> None:
        from .origin import Origin

        versioned = [migration for migration in migrations if migration.version]
        if not versioned:
            return
        imported = Origin.of(versioned[0]) is not None
        is_first_run = not self.history.versions.records
        if imported or is_adopted(self.history) or (is_first_run and self._may_have_ledger()):
            from .rerun import RerunCheck

            self.check = RerunCheck.start(self.history, versioned, imported=imported)

    def before_file(self, program: Program) -> None:
        if self.check and not self.history.versions.records:
            self.check.first_file(program)

    def _may_have_ledger(self) -> bool:
        """Spares most first runs the check's imports."""
        try:
            return bool(self.session.catalog({table for tables in OTHER_LEDGERS.values() for table in tables}).tables)
        except Unsupported:
            return False
