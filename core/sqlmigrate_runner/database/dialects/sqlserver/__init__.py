"""SQL Server and Azure SQL."""

from __future__ import annotations

from collections.abc import Sequence

from ....errors import DatabaseError, LockError, UsageError
from ...dialect import Dialect, version_numbers
from ...homes import Home
from ...lock import Lock, SessionLock, lost
from ...session import Session

# Transactions nest here, and only the outermost COMMIT commits. Ours is opened this deep, so that a file's stray COMMIT
# commits nothing, and a transaction begun after a file's ROLLBACK is not taken for ours.
DEPTH = 3
# Logins may differ in their default schema, and must still find the same history.
_FACTS = """
SELECT DB_NAME(), COALESCE(OBJECT_SCHEMA_NAME(OBJECT_ID(QUOTENAME(?))), SCHEMA_NAME()),
       CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)), @@OPTIONS & 16384
"""
_HOLDER = """
SELECT TOP (1) s.session_id, s.login_name, s.host_name, s.program_name
FROM sys.dm_tran_locks l JOIN sys.dm_exec_sessions s ON s.session_id = l.request_session_id
WHERE l.resource_type = 'APPLICATION' AND l.resource_database_id = DB_ID() AND l.request_status = 'GRANT'
  AND CHARINDEX(?, l.resource_description) > 0
"""
_REFUSALS = {
    -2: "the request was cancelled",
    -3: "the request was chosen as a deadlock victim",
    -999: "the call failed",
}


def literal(text: str) -> str:
    return "N'" + text.replace("'", "''") + "'"


class SQLServer(Dialect):
    """Whatever is meant for the session goes without parameters: with them, it would last for that one call."""

    session: Session
    name = "sqlserver"
    drivers = ("pyodbc", "pymssql")
    requirement = "pyodbc or pymssql"
    # The usual collations take 1.0.0-rc and 1.0.0-RC for the same key.
    types = {"key": "nvarchar(255) COLLATE Latin1_General_BIN2", "text": "nvarchar(max)", "number": "bigint"}

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        [(self.database, schema, version, aborts)] = session.query(_FACTS, [self.table])
        self.schema, self.version = self.schema or schema, version_numbers(version)
        self._afterwards = f"SET IMPLICIT_TRANSACTIONS OFF; SET XACT_ABORT {'ON' if aborts else 'OFF'}"
        if not self.schema:
            raise UsageError("the login's default schema does not exist", hint="set `table` to SCHEMA.NAME")

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def lock(self) -> Lock:
        return _ApplicationLock(self.session)

    def begin(self) -> None:
        # With implicit transactions, what a batch goes on to do after a ROLLBACK does not commit by itself.
        self.session.send(f"SET XACT_ABORT ON; {'BEGIN TRANSACTION; ' * DEPTH}SET IMPLICIT_TRANSACTIONS ON")

    def commit(self, *, lazily: bool = False) -> None:
        self.session.send("COMMIT TRANSACTION; " * DEPTH + self._afterwards)

    def rollback(self) -> None:
        self.session.send(f"SET NOEXEC OFF; IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; {self._afterwards}")

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        # OBJECT_ID compares names the way the database does.
        asked = ", ".join(f"OBJECT_ID({literal(self.qualify(schema, name))})" for name in names)
        [found] = self.session.query(f"SELECT {asked}")
        return {name for name, number in zip(names, found, strict=True) if number is not None}

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        if self.session.value("SELECT SCHEMA_ID(?)", [home.schema]) is None:
            self.session.send(f"CREATE SCHEMA {self.quote(home.schema or '')}")
        super().create_table(home, suffix, columns)

    def is_table(self, name: str) -> bool:
        return self.session.value("SELECT OBJECT_ID(?, 'U')", [name]) is not None


class _ApplicationLock(SessionLock):
    """The procedures report failure by a negative number, not by an error."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # The name is compared byte by byte, and table names seldom are.
        home = session.homes.lock
        self.name = session.settings.lock_name or f"{home.schema}.{home.table}.migration".lower()
        self.arguments = f"@Resource = {literal(self.name)}, @LockOwner = 'Session'"
        self.held = f"APPLOCK_MODE('public', {literal(self.name)}, 'Session') = 'Exclusive'"

    def try_acquire(self) -> bool:
        answer = self._answer(
            f"EXEC @answer = sp_getapplock {self.arguments}, @LockMode = 'Exclusive', @LockTimeout = 0"
        )
        if answer not in (0, 1, -1):
            reason = _REFUSALS.get(answer, "its answer is unknown")
            raise LockError(
                f"the server did not give the migration lock {self.name}: {reason} (sp_getapplock returned {answer})",
                hint="run again",
            )
        return answer >= 0

    def release(self) -> bool:
        return self._answer(f"IF {self.held} EXEC @answer = sp_releaseapplock {self.arguments}") == 0

    def _answer(self, call: str) -> int:
        answer: int = self.session.value(f"DECLARE @answer int; {call}; SELECT @answer")
        return answer

    def verify(self) -> None:
        # A driver that reconnects by itself comes back without the lock.
        if self.session.value(f"SELECT CASE WHEN {self.held} THEN 1 ELSE 0 END") != 1:
            raise lost()

    def holder(self) -> str:
        try:
            rows = self.session.query(_HOLDER, [f"[{self.name[:32]}]"])
        except DatabaseError as error:
            # Seeing other sessions takes a permission that few logins have.
            if error.connection_lost:
                raise
            rows = []
        return "session " + ", ".join(str(fact) for fact in rows[0] if fact) if rows else super().holder()


DIALECT = SQLServer
