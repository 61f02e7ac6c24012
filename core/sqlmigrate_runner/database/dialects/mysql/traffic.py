"""Lock waits on MySQL and MariaDB, which count them in whole seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ....errors import DatabaseError, cleaning_up
from ....migrations.program import Program
from ....sql.effects import Effect
from ....sql.step import Step
from ....sql.syntax import name_parts
from ...lock_waits import Blocker, LockWaits
from . import as_text
from .state import looks_back

_TIMEOUT, _DEADLOCK = "1205", "1213"
# Under innodb_snapshot_isolation, a row changed after our snapshot. As in a deadlock, the whole transaction is undone.
_ROW_CHANGED = "1020"
# What MySQL answers to NOWAIT.
_WOULD_WAIT = "3572"
_FOR_EVER = 31_536_000
# A table of this many rows or bytes takes long enough to build on that the work is worth keeping.
_LARGE = """
SELECT table_rows > 100000 OR data_length > 16000000 FROM information_schema.tables
WHERE table_schema = ? AND table_name = ?
"""
# In bytes, which a file's SET NAMES leaves as they are.
_ROUTINES = """
SELECT CAST(routine_definition AS BINARY) FROM information_schema.routines
WHERE routine_schema = DATABASE() AND routine_name IN ({})
"""
_TABLES = """
SELECT table_name FROM information_schema.tables
WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE' AND table_name IN ({})
"""
_CHANGES_TABLES = re.compile(
    r"(?i)\b(?:(?:ALTER|DROP|RENAME) TABLE|TRUNCATE|(?:CREATE|UNIQUE|DROP) (?:INDEX|TRIGGER))\b"
)
_OLD_TRANSACTIONS = """
SELECT id, user, host FROM information_schema.processlist JOIN information_schema.innodb_trx ON trx_mysql_thread_id = id
WHERE id <> CONNECTION_ID() AND (db = DATABASE() OR db IS NULL) ORDER BY trx_started LIMIT 3
"""


class MySQLLockWaits(LockWaits):
    patient: bool | None = None
    overridden = False

    @contextmanager
    def for_run(self) -> Iterator[None]:
        before = self.session.value("SELECT @@lock_wait_timeout")
        with cleaning_up(lambda: self.session.send(f"SET lock_wait_timeout = {before}")):
            yield

    def start_file(self, *, in_transaction: bool) -> None:
        # A file's own lock_wait_timeout holds until its end.
        self.patient = None if self.overridden else self.patient
        self.overridden = "lock_wait_timeout" in (self.settings.session_sql or "").lower()

    def after(self, step: Step, program: Program) -> None:
        if Effect.SESSION in step.effects and "lock_wait_timeout" in step.code.lower():
            self.overridden = True

    def set_patient(self, patient: bool) -> None:
        if patient != self.patient and not self.overridden:
            self.patient = patient
            seconds = self.settings.table_lock_limit if patient else self.settings.table_lock_wait
            self.session.send(f"SET lock_wait_timeout = {math.ceil(seconds) or _FOR_EVER}")

    def needs_patience(self, step: Step, program: Program) -> bool:
        if step.effects & (Effect.SCHEMA | Effect.AUTOCOMMITS):
            return False
        # A change to rows asks only for a shared lock on its table, behind which nobody queues.
        waits = Effect.DATA in step.effects and step.table not in program.created and not looks_back(step)
        return bool(self.patient) or waits

    def needed_free(self, step: Step, program: Program) -> list[str]:
        session = self.session
        if Effect.PIECEMEAL in step.effects and Effect.SCHEMA in step.effects:
            # A procedure that fails half way cannot be tried again.
            bodies = session.query(*_among(_ROUTINES, step.code))
            text = " ".join([step.code, *(as_text(body or "") for (body,) in bodies)])
            rows = session.query(*_among(_TABLES, text)) if _CHANGES_TABLES.search(text) else []
            return [session.dialect.quote(name) for (name,) in rows]
        if Effect.BUILDS in step.effects and step.target and step.table not in program.created:
            # An online build needs the table to itself again at its end, where a short wait would throw it away.
            large = session.value(_LARGE, [session.dialect.database, *name_parts(step.target)][-2:])
            return [step.target] if large else []
        return []

    def wait_until_free(self, step: Step, tables: list[str]) -> None:
        self.set_patient(False)
        for table in tables:
            try:
                self.session.send(f"LOCK TABLES {table} WRITE", origin=step)
            except DatabaseError as error:
                # Without the right to lock tables, the statement takes its chances.
                if self.is_timeout(error) or error.connection_lost:
                    raise
            self.session.send("UNLOCK TABLES")

    def is_timeout(self, error: DatabaseError) -> bool:
        return error.code in (_TIMEOUT, _WOULD_WAIT, _DEADLOCK, _ROW_CHANGED)

    def blockers(self, step: Step | None) -> list[Blocker]:
        try:
            rows = self.session.query(_OLD_TRANSACTIONS)
        except DatabaseError:
            return [Blocker("a session that only a login with the PROCESS privilege can see")]
        return [Blocker(f"the open transaction of session {id_} ({user}, {host})") for id_, user, host in rows]


def _among(query: str, text: str) -> tuple[str, list[str]]:
    """The query and its parameters, with `{}` standing for whatever could be a name in the text."""
    words = sorted({quoted or bare for quoted, bare in re.findall(r"`([^`]+)`|([^\W\d][\w$]*)", text[:20_000])}) or [""]
    return query.format(", ".join("?" * len(words))), words


TRAFFIC = MySQLLockWaits
