"""H2's session: its schema, search path, time zone, variables, temporary tables and wait for locks."""

from __future__ import annotations

import re
from typing import cast

from ....migrations.program import Program
from ....sql.effects import Effect
from ...session_state import SavedValues, State

_STATE = "SELECT STATE_KEY, STATE_COMMAND FROM INFORMATION_SCHEMA.SESSION_STATE"
_DEFAULTS = {"SCHEMA": "SET SCHEMA PUBLIC", "TIME ZONE": "SET TIME ZONE LOCAL"}
_SETS_NUMBER = re.compile(r"SET @\S+ (?:CAST\()?-?[\d.]+(?: AS \w+\))?")


class H2State(State):
    before: dict[str, str] | None = None

    def prepare(self, program: Program) -> None:
        self.before = self._read() if Effect.SESSION in program.effects else None

    def finish(self, program: Program, *, failed: bool) -> None:
        if self.before is None:
            return
        now = self._read()
        for key in now.keys() | self.before.keys():
            if now.get(key) != self.before.get(key) and (sql := self._undoing(key, self.before)):
                self.session.send(sql)

    def _undoing(self, key: str, before: dict[str, str]) -> str | None:
        quote = self.session.dialect.quote
        if key.startswith("TABLE "):
            return None if key in before else f"DROP TABLE IF EXISTS {quote(key.removeprefix('TABLE '))}"
        if key == "SCHEMA_SEARCH_PATH":
            # It cannot be emptied, and the current schema is searched anyway.
            return before.get(key) or before.get("SCHEMA", _DEFAULTS["SCHEMA"]).replace("SCHEMA", key, 1)
        if key.startswith("@"):
            return before.get(key) or f"SET @{quote(key[1:])} NULL"
        return before.get(key) or _DEFAULTS.get(key)

    def _read(self) -> dict[str, str]:
        wait = f"SET LOCK_TIMEOUT {self.session.value('SELECT LOCK_TIMEOUT()')}"
        return {**dict(self.session.query(_STATE)), "LOCK_TIMEOUT": wait}

    def begin_saving(self, program: Program) -> None:
        self.base = self.read(program)

    def read(self, program: Program) -> dict[str, str | None]:
        return {key.lower(): sql for key, sql in self._read().items() if key.startswith("@")} if self.before else {}

    def save(self, program: Program, changed: dict[str, str | None]) -> SavedValues | None:
        numbers = {name: sql for name, sql in changed.items() if sql and _SETS_NUMBER.fullmatch(sql)}
        return [numbers[name] for name in self.not_from_text(program, numbers)]

    def load(self, saved: SavedValues) -> None:
        for sql in cast("list[str]", saved):
            self.session.send(sql)


STATE = H2State
