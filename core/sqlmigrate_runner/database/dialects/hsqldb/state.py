"""HSQLDB's session: its schema and time zone."""

from __future__ import annotations

from collections.abc import Sequence

from ....migrations.program import Program
from ....sql.effects import Effect
from ...session_state import State


class HSQLDBState(State):
    before: Sequence[str] = ()

    def prepare(self, program: Program) -> None:
        self.before = self._read() if Effect.SESSION in program.effects else []

    def finish(self, program: Program, *, failed: bool) -> None:
        now = self._read() if self.before else []
        for sql in self.before:
            if sql not in now:
                self.session.send(sql)

    def _read(self) -> list[str]:
        [(schema, zone)] = self.session.query("VALUES (CURRENT_SCHEMA, CAST(TIMEZONE() AS varchar(20)))")
        return [f"SET SCHEMA {self.session.dialect.quote(schema)}", f"SET TIME ZONE INTERVAL '{zone}' HOUR TO MINUTE"]


STATE = HSQLDBState
