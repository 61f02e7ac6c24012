"""H2 2, through JDBC."""

from __future__ import annotations

from functools import cached_property

from ...lock import Lock
from ..generic import Generic
from ..generic.rowlock import RowLock

_SESSIONS = "SELECT SESSION_ID || '@' || EXTRACT(EPOCH FROM SESSION_START) FROM INFORMATION_SCHEMA.SESSIONS"
_FOLDING = (
    "SELECT SETTING_NAME FROM INFORMATION_SCHEMA.SETTINGS "
    "WHERE SETTING_NAME IN ('DATABASE_TO_UPPER', 'DATABASE_TO_LOWER') AND UPPER(SETTING_VALUE) = 'TRUE'"
)


class H2(Generic):
    name = "h2"
    known = True
    types = {"key": "varchar(255)", "text": "varchar(1000000)", "number": "bigint"}
    schema_query = "SELECT CURRENT_SCHEMA"
    proof_query = "SELECT H2VERSION()"

    @cached_property
    def _folding(self) -> str | None:
        setting: str | None = self.session.value(_FOLDING)
        return setting

    def fold(self, name: str) -> str:
        if not self._folding:
            return name
        return name.upper() if self._folding == "DATABASE_TO_UPPER" else name.lower()

    def lock(self) -> Lock:
        return _Lock(self.session)


class _Lock(RowLock):
    def session_id(self) -> str | None:
        return str(self.session.value(f"{_SESSIONS} WHERE SESSION_ID = SESSION_ID()"))

    def live_sessions(self) -> set[str] | None:
        # Only an administrator sees other sessions.
        if not self.session.value("SELECT IS_ADMIN FROM INFORMATION_SCHEMA.USERS WHERE USER_NAME = CURRENT_USER"):
            return None
        return {name for (name,) in self.session.query(_SESSIONS)}


DIALECT = H2
