"""Code can put a table's name together as it runs, as a loop that empties every table does. Ours must survive that."""

from __future__ import annotations

from ..errors import FileError, Place
from ..migrations.program import Program
from ..sql.effects import Effect
from .check import Check

_RUNS_CODE = Effect.SCHEMA | Effect.DATA | Effect.SESSION


class IntactLedger(Check):
    def before_commit(self, program: Program) -> None:
        versions = self.history.versions
        if _RUNS_CODE not in program.effects or not versions.records:
            return
        if self.session.value(f"SELECT count(*) FROM {versions.table}") < len(versions.records):
            hint = "have its code pass over them"
            if not self.session.dialect.transactional_ddl:
                hint += "; if `status` now lists applied files as pending, record them again with `baseline VERSION`"
            place = Place(program.migration.name)
            raise FileError("a file may not change the runner's own tables", place=place, hint=hint)
