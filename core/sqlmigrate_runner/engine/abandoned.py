"""A partly applied file that is renumbered would otherwise run from the top as a new one."""

from __future__ import annotations

from ..errors import PartlyApplied
from ..migrations.migration import Migration
from ..migrations.program import Program
from .attempts import Attempt, Attempts
from .check import Check, Sections


class Abandoned(Check):
    def status(self) -> Sections:
        abandoned = self._abandoned()
        if not abandoned:
            return {}
        return {"abandoned": [{"version": key, "text": _describe(key, attempt)} for key, attempt in abandoned.items()]}

    def before_run(self, migrations: list[Migration]) -> None:
        self.abandoned, self.last = self._abandoned(), migrations[-1]
        for key, attempt in self.abandoned.items():
            if attempt.changed_data and not self.history.request.from_top:
                raise PartlyApplied(
                    _describe(key, attempt),
                    details=["It may have committed a change to the data, which a renumbered copy would repeat"],
                    hint=f"give the file its version {key} back, or give that attempt up with `migrate --from-top`",
                )

    def after_file(self, program: Program) -> None:
        if self.abandoned and program.migration == self.last and not self.dry_run:
            with self.session.lock.transaction():
                for key in self.abandoned:
                    Attempts(self.session).delete(key)

    def _abandoned(self) -> dict[str, Attempt]:
        attempts, folder = Attempts(self.session).read(), self.history.folder
        present = {migration.key for migration in folder.migrations}
        return {key: attempt for key, attempt in attempts.items() if key not in present}


def _describe(key: str, attempt: Attempt) -> str:
    return f"{key} is partly applied, but is not in the folder: {attempt}"
