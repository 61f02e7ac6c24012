"""SQL Server's session: SET options, impersonation, IDENTITY_INSERT and temporary tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ....errors import DatabaseError, Place, StatementError
from ....migrations.program import Program
from ....sql.effects import Effect
from ....sql.syntax import NAME
from ...session import Session
from ...session_state import State
from . import DEPTH, literal
from .language import without_strings

# The bits of @@OPTIONS. XACT_ABORT and IMPLICIT_TRANSACTIONS are put back whenever a transaction ends.
_OPTIONS = {
    4: "CURSOR_CLOSE_ON_COMMIT",
    8: "ANSI_WARNINGS",
    16: "ANSI_PADDING",
    32: "ANSI_NULLS",
    64: "ARITHABORT",
    128: "ARITHIGNORE",
    256: "QUOTED_IDENTIFIER",
    512: "NOCOUNT",
    1024: "ANSI_NULL_DFLT_ON",
    2048: "ANSI_NULL_DFLT_OFF",
    4096: "CONCAT_NULL_YIELDS_NULL",
    8192: "NUMERIC_ROUNDABORT",
}
_LEVELS = ("READ COMMITTED", "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE", "SNAPSHOT")
# Every login sees its own session here.
_SETTINGS = """
SELECT @@OPTIONS, @@LANGUAGE, date_format, @@DATEFIRST, @@TEXTSIZE, deadlock_priority, transaction_isolation_level
FROM sys.dm_exec_sessions WHERE session_id = @@SPID
"""
_WHO = "SELECT SUSER_SNAME(), USER_NAME()"
# How deep EXECUTE AS can nest.
_IMPERSONATIONS = 32


class SQLServerState(State):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.settings: list[str] = []
        self.temporary: set[str] = set()
        self.identities: set[str] = set()

    @contextmanager
    def for_run(self) -> Iterator[None]:
        self.who, self.settings = self.session.query(_WHO), self._read()
        yield

    def prepare(self, program: Program) -> None:
        self.temporary, self.identities = set(), set()
        if Effect.SESSION not in program.effects:
            return
        for step in (*program.reader.preamble, *program.steps()):
            code = without_strings(step.code) if Effect.SESSION in step.effects else ""
            self.temporary.update(re.findall(r"(?<![\w#@])#\w+", code))
            self.identities.update(re.findall(rf"(?i)\bIDENTITY_INSERT ({NAME}) ?ON\b", code))
        self.temporary = {name for name in self.temporary if not self._exists(name)}

    def leave(self, program: Program) -> None:
        if program.transactional and self.session.value("SELECT @@TRANCOUNT") != DEPTH:
            raise StatementError(
                "the file's BEGIN TRANSACTION and COMMIT do not pair up",
                place=Place(program.migration.name),
                hint="pair them, or take them out: the runner gives every file a transaction",
            )
        if Effect.SESSION in program.effects:
            self._revert()

    def finish(self, program: Program, *, failed: bool) -> None:
        if Effect.SESSION not in program.effects:
            return
        self._revert()
        now = self._read()
        # A language brings its own date settings, so those come after it.
        if changed := [sql for sql in self.settings if sql not in now or now[0] != self.settings[0]]:
            self.session.send("; ".join(changed))
        for name in filter(self._exists, self.temporary):
            self.session.send(f"DROP TABLE {name}")
        for table in self.identities:
            # The table may be gone, or the file may have failed before it came to that.
            with suppress(DatabaseError):
                self.session.send(f"SET IDENTITY_INSERT {table} OFF")

    def _revert(self) -> None:
        """Undoes what could keep the runner from its own rows."""
        self.session.send("SET ROWCOUNT 0")
        for _ in range(_IMPERSONATIONS):
            if self.session.query(_WHO) == self.who:
                return
            self.session.send("REVERT")

    def _exists(self, name: str) -> bool:
        return self.session.value(f"SELECT OBJECT_ID({literal('tempdb..' + name)})") is not None

    def _read(self) -> list[str]:
        [(options, language, date_format, first_day, text_size, priority, level)] = self.session.query(_SETTINGS)
        return [
            f"SET LANGUAGE {literal(language)}",
            f"SET DATEFORMAT {date_format}",
            f"SET DATEFIRST {first_day}",
            f"SET TEXTSIZE {text_size}",
            f"SET DEADLOCK_PRIORITY {priority}",
            f"SET TRANSACTION ISOLATION LEVEL {_LEVELS[level]}",
            *(f"SET {name} {'ON' if options & bit else 'OFF'}" for bit, name in _OPTIONS.items()),
        ]


STATE = SQLServerState
