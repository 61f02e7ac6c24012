"""A dump as the first file must never wipe the database that it was taken from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...engine.attempts import Attempts
from ...engine.check import Check
from ...errors import HistoryError

if TYPE_CHECKING:
    from ...migrations.program import Program
    from ...sql.step import Step


class FirstFile(Check):
    passed = False

    def before_file(self, program: Program) -> None:
        if self.passed or self.history.versions.records or not program.drops or Attempts(self.session).read():
            return
        key = program.migration.key
        for step in program.drops:
            for name in _dropped(step):
                if self.session.dialect.is_table(name):
                    raise HistoryError(
                        f"nothing is recorded in this database yet, and its first file would drop {name}, which exists",
                        place=step.place(),
                        hint=f"if the file describes this database, record it unrun: `baseline {key}`",
                    )

    def after_file(self, program: Program) -> None:
        self.passed = True


def _dropped(step: Step) -> list[str]:
    """The tables and schemas, as the statement writes them."""
    from ...sql.objects import Kind, Role, When

    mentions = step.objects().having(Role.DROPPED | Role.REPLACED, until=When.NOW)
    return [mention.name.text for mention in mentions if mention.kind in (Kind.TABLE, Kind.SCHEMA)]
