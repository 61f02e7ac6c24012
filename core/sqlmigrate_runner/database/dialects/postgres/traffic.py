"""Lock waits and index builds on PostgreSQL."""

from __future__ import annotations

import hashlib
import re
from typing import TypedDict, cast

from ....errors import DatabaseError, StatementError
from ....migrations.program import Program
from ....sql.effects import Effect
from ....sql.step import Step
from ....sql.syntax import NAME, WORD_CHAR
from ...drivers import Row
from ...lock_waits import Blocker, BuildNote, LockWaits
from . import Postgres

_LOCK_NOT_AVAILABLE, _DEADLOCK, _CONCURRENT_UPDATE = "55P03", "40P01", "40001"
# Other sessions' locks on the tables that a statement names, their partitions and their foreign-key neighbours.
_HOLDERS = """
WITH RECURSIVE named AS (
    SELECT coalesce(indrelid, pg_class.oid) AS id FROM pg_class LEFT JOIN pg_index ON indexrelid = pg_class.oid
    WHERE lower(relname) = ANY (?::text[])
    UNION SELECT inhrelid FROM pg_inherits JOIN named ON inhparent = id
), near AS (
    SELECT id FROM named
    UNION SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint JOIN named ON id IN (conrelid, confrelid)
)
SELECT DISTINCT ON (pid) pid, relation::regclass::text, pid IS NOT NULL AND usesysid IS NULL,
       concat_ws(', ', usename, nullif(application_name, ''), state),
       pg_backend_pid() = ANY (pg_blocking_pids(pid)) OR EXISTS (
           SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
           AND relation IN (SELECT relation FROM pg_locks WHERE NOT granted))
FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
WHERE granted AND relation IN (SELECT id FROM near) AND pid IS DISTINCT FROM pg_backend_pid()
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (usesysid IS NULL OR coalesce(xact_start < clock_timestamp() - ? * interval '1 second', true))
"""
_INDEX_NAME = re.compile(
    rf"CREATE (?:UNIQUE )?INDEX (?:CONCURRENTLY )?(?P<if>IF NOT EXISTS )?(?:(?P<name>{NAME}) )?ON\b", re.IGNORECASE
)
# Statements that lift the short wait without meaning to.
_RESET_WAIT, _DUMPED_WAIT = r"(?i)RESET (?:ALL|lock_timeout)$", r"SET lock_timeout = 0$"
_IS_VALID = """
SELECT indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
WHERE indrelid = to_regclass(?) AND relname = (parse_ident(?))[1]::name AND relkind = 'i'
"""
_INVALID = """
SELECT indexrelid::bigint, indrelid::bigint, relname::text, indexrelid::regclass::text
FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
WHERE NOT indisvalid AND relkind = 'i' AND indrelid NOT IN (SELECT relid FROM pg_stat_progress_create_index)
"""


class _Build(TypedDict):
    """What was true before an index was built or rebuilt concurrently."""

    # The oids of the indexes that were INVALID already.
    invalid: list[int]
    # The oid of its table, and its name. A rebuild has neither.
    table: int | None
    name: str | None
    # A digest of the statement if no index had that name, and otherwise False.
    new: str | bool


class PostgresLockWaits(LockWaits):
    scope = "LOCAL"
    patient = False
    # Whether the file has chosen its own wait.
    overridden = False

    def start_file(self, *, in_transaction: bool) -> None:
        self.scope, self.patient = "LOCAL" if in_transaction else "SESSION", False
        self.overridden = "lock_timeout" in (self.settings.session_sql or "").lower()
        self._limit(self.settings.table_lock_wait)
        dialect = self.session.dialect
        assert isinstance(dialect, Postgres)
        if dialect.version >= (14,) and not re.search("(?i)windows|visual c|mingw|msvc", dialect.banner):
            # Otherwise a killed runner keeps the lock until its statement ends.
            self.session.send(f"SET {self.scope} client_connection_check_interval = 1000")

    def set_patient(self, patient: bool) -> None:
        if patient != self.patient and not self.overridden:
            self.patient = patient
            self._limit(self.settings.table_lock_limit if patient else self.settings.table_lock_wait)

    def _limit(self, seconds: float) -> None:
        # To the server, 0 is no limit, so a tiny wait must not be rounded down to it.
        milliseconds = max(1, round(seconds * 1000)) if seconds else 0
        self.session.send(f"SET {self.scope} lock_timeout = {milliseconds}")

    def is_timeout(self, error: DatabaseError) -> bool:
        return error.code in (_LOCK_NOT_AVAILABLE, _DEADLOCK, _CONCURRENT_UPDATE)

    def _holders(self, step: Step | None) -> list[Row]:
        words = re.findall(f'"([^"]+)"|({WORD_CHAR}+)', step.code[:100_000].lower()) if step else []
        names = sorted({quoted or bare for quoted, bare in words})
        return self.session.query(_HOLDERS, [names, self.settings.table_lock_wait])

    def blockers(self, step: Step | None) -> list[Blocker]:
        def describe(pid: int | None, vacuum: bool, who: str) -> str:
            if vacuum:
                return "autovacuum"
            return f"session {pid} ({who})" if pid else "a prepared transaction"

        return [Blocker(f"{describe(p, v, who)} on {table}", bool(w)) for p, table, v, who, w in self._holders(step)]

    def clear_way(self, step: Step) -> None:
        # Autovacuum yields only to a wait longer than deadlock_timeout. This lock can wait so long and block nobody.
        session = self.session
        for table in [table for _, table, vacuum, *_ in self._holders(step) if vacuum]:
            nested = session.driver.in_transaction()
            session.send("SAVEPOINT sqlmigrate_vacuum" if nested else "BEGIN")
            try:
                session.send(
                    "SELECT set_config('lock_timeout', (setting::int + 2000)::text, true) "
                    "FROM pg_settings WHERE name = 'deadlock_timeout'"
                )
                session.query(f"LOCK TABLE ONLY {table} IN SHARE UPDATE EXCLUSIVE MODE")
            except DatabaseError as error:
                session.reporter.notice(f"Autovacuum on {table} did not yield: {error.message}")
            session.query("ROLLBACK TO SAVEPOINT sqlmigrate_vacuum" if nested else "ROLLBACK")

    def before_build(self, step: Step) -> BuildNote | None:
        if Effect.PATIENT not in step.effects or not re.match(r"(?i)CREATE|REINDEX", step.code):
            return None
        index, session = _INDEX_NAME.match(step.code), self.session
        name = index["name"] if index else None
        build = _Build(invalid=[row[0] for row in session.query(_INVALID)], table=None, name=None, new=False)
        if step.target:
            build["table"] = session.value("SELECT to_regclass(?)::oid::bigint", [step.target])
        if name:
            build["name"] = session.value("SELECT (parse_ident(?))[1]::name::text", [name])
            if self._is_valid(step) is None:
                build["new"] = _fingerprint(step)
        return build

    def recover(self, note: BuildNote, step: Step | None) -> bool | None:
        build = cast("_Build", note)
        for oid, table, name, qualified in self.session.query(_INVALID):
            built = table == build["table"] and build["name"] in (None, name)
            rebuilt = build["table"] is None and re.search(r"_cc(?:new|old)\d*$", name)
            if (built or rebuilt) and oid not in build["invalid"]:
                self.session.reporter.notice(f"Dropping {qualified}, which an earlier attempt left INVALID")
                self.set_patient(True)
                self.session.query(f"DROP INDEX CONCURRENTLY {qualified}")
        return bool(step and build["new"] == _fingerprint(step) and self._is_valid(step))

    def after(self, step: Step, program: Program) -> None:
        if Effect.SESSION in step.effects and re.match(_DUMPED_WAIT if program.is_dump else _RESET_WAIT, step.code):
            self.patient = self.overridden = False
            self._limit(self.settings.table_lock_wait)
        elif Effect.SESSION in step.effects and re.match(r"(?i)SET (?:\w+ )?lock_timeout\b", step.code):
            self.overridden = True
        index = step.effects & (Effect.BUILDS | Effect.PATIENT) and _INDEX_NAME.match(step.code)
        if index and index["if"] and step.table not in program.created and self._is_valid(step) is False:
            raise StatementError(
                f"the index {index['name']} exists already, but is INVALID",
                place=step.place(),
                hint=f"run DROP INDEX CONCURRENTLY {index['name']}, then migrate again",
            )

    def _is_valid(self, step: Step) -> bool | None:
        """None where the index that the statement names does not exist."""
        index = _INDEX_NAME.match(step.code)
        valid: bool | None = self.session.value(_IS_VALID, [step.target, index and index["name"]])
        return valid


def _fingerprint(step: Step) -> str:
    return hashlib.sha256(step.code.encode()).hexdigest()


TRAFFIC = PostgresLockWaits
