"""A dump as the first file must never wipe the database that it was taken from."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...engine.attempts import Attempts
from ...engine.check import Check
from ...errors import HistoryError

if TYPE_CHECKING:
    from ...migrations.program import Program


class FirstFile(Check):
    passed = False

    def before_file(self, program: Program) -> None:
        if self.passed or self.history.versions.records or not program.drops or Attempts(self.session).read():
            return
        from ...sql.syntax import NAME

        key = program.migration.key
        for step in program.drops:
            for name in re.findall(rf"'[^']+'|{NAME}", step.target or ""):
                if self.session.dialect.is_table(name):
                    raise HistoryError(
                        f"nothing is recorded in this database yet, and its first file would drop {name}, which exists",
                        place=step.place(),
                        hint=f"if the file describes this database, record it unrun: `baseline {key}`",
                    )

    def after_file(self, program: Program) -> None:
        self.passed = True
