"""HSQLDB 2, through JDBC."""

from __future__ import annotations

from ...lock import Lock
from ..generic import Generic
from ..generic.rowlock import RowLock

_SESSIONS = "SELECT SESSION_ID, UNIX_MILLIS(CONNECTED) FROM INFORMATION_SCHEMA.SYSTEM_SESSIONS"


class HSQLDB(Generic):
    name = "hsqldb"
    known = True
    types = {"key": "varchar(255)", "text": "varchar(1000000)", "number": "bigint"}
    schema_query = "VALUES (CURRENT_SCHEMA)"
    proof_query = "VALUES (TRANSACTION_SIZE())"

    def fold(self, name: str) -> str:
        return name.upper()

    def lock(self) -> Lock:
        return _Lock(self.session)


class _Lock(RowLock):
    def session_id(self) -> str | None:
        return str(self.session.query(f"{_SESSIONS} WHERE SESSION_ID = SESSION_ID()")[0])

    def live_sessions(self) -> set[str] | None:
        # Only an administrator sees other sessions.
        if not self.session.value("SELECT ADMIN FROM INFORMATION_SCHEMA.SYSTEM_USERS WHERE USER_NAME = CURRENT_USER"):
            return None
        return set(map(str, self.session.query(_SESSIONS)))


DIALECT = HSQLDB
