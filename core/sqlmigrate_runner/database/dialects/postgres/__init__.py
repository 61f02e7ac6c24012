"""PostgreSQL, directly or through a pooler."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager

from ....errors import DatabaseError, LockError, Unsupported
from ...dialect import Dialect, Isolation, Lookalike
from ...homes import Home
from ...lock import Lock, SessionLock, lost
from ...session import Session
from . import owner, search_path

_PLACE = """
current_user, current_schema(),
(SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
 WHERE pg_class.oid = to_regclass(quote_ident(?)))
"""
_FACTS = f"""
SELECT pg_backend_pid(), current_database(), version(), current_setting('server_version_num')::int,
       current_setting('standard_conforming_strings'), {_PLACE}
"""
# A session_sql like this can change neither the role nor the search path, and so needs no trying out.
_ONLY_PLAIN_SETTINGS = re.compile(
    r"(?i)(?:\s*+SET\s++(?!role\b|search_path\b|session_)[\w.]++\s*+(?:=|TO\b)[^;]*+;?)*+\s*"
)
_HOLDER = """
SELECT concat_ws(', ', 'session ' || pid, usename, nullif(application_name, ''), host(client_addr))
FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = ?
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Postgres(Dialect):
    session: Session
    name = family = "postgres"
    lookalike = "pgwire"
    drivers = ("psycopg", "psycopg2")
    requirement = "psycopg[binary], which the `postgres` extra brings"
    types = {"key": "text", "text": "text", "number": "bigint"}
    batch_is_transaction = True
    batch_milliseconds = "round(1000 * date_part('epoch', clock_timestamp() - statement_timestamp()))"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        try:
            [facts] = session.query(_FACTS, [self.table])
        except DatabaseError as error:
            if not error.connection_lost:
                _require_postgres(session, session.value("SELECT version()"))
            raise
        pid, self.database, self.banner, number, conforming, *place = facts
        _require_postgres(session, self.banner)
        session.batching = session.driver.batching
        self.version = (number // 10000, number % 10000)
        self.backslash_escapes = conforming == "off"
        # A pooler makes up the process id that it tells the driver.
        self.pooled = pid != session.driver.connection.info.backend_pid and not session.settings.session_pooling
        self.commits_lazily = not self.pooled
        self._files_role: str | None = None
        if not _ONLY_PLAIN_SETTINGS.fullmatch(session.settings.session_sql or ""):
            self._follow_session_sql()
            place = list(session.query(f"SELECT {_PLACE}", [self.table])[0])
        self._follows_path = not self.schema
        self.schema = self.schema or search_path.choose(session, self.table, *place)

    def _follow_session_sql(self) -> None:
        from .session_sql import try_out

        session = self.session
        self._files_role, self.files_schema = try_out(session, backslash_escapes=bool(self.backslash_escapes))
        # Behind a pooler, the role would stay with the server's session.
        if self._files_role and not self.pooled:
            owner.stand_in(session, self._files_role, self.schema, self.table)

    def lock(self) -> Lock:
        return _TransactionLock(self.session) if self.pooled else _SessionLock(self.session)

    def begin_at(self, isolation: Isolation) -> None:
        self.session.send(f"BEGIN ISOLATION LEVEL {isolation.value}")

    def commit(self, *, lazily: bool = False) -> None:
        if lazily and self.commits_lazily:
            self.session.send("SET LOCAL synchronous_commit = off")
            self.session.send("COMMIT")
        else:
            from .commit import commit_durably

            commit_durably(self.session)

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        # pg_class is read afresh, where to_regclass could answer from a cache older than the lock.
        sql = "SELECT relname::text FROM pg_class WHERE relnamespace = to_regnamespace(?) AND relname = ANY (?::name[])"
        found = {name for (name,) in self.session.query(sql, [self.quote(schema or ""), list(names)])}
        if self._follows_path and schema == self.schema and self.table in names and self.table not in found:
            switches_role = bool(self._files_role)
            search_path.refuse_second_history(self.session, self.table, schema or "", switches_role=switches_role)
        return found

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        session, schema = self.session, self.quote(home.schema or "")
        if self._follows_path and home == session.homes.ledger and not suffix:
            search_path.tell_of_neighbours(session, home.table, home.schema or "")
        needs_schema = session.value("SELECT to_regnamespace(?) IS NULL", [schema])
        with owner.as_owner(session, home, self._files_role):
            if needs_schema:
                session.send(f"CREATE SCHEMA {schema}")
            super().create_table(home, suffix, columns)

    def is_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_class WHERE oid = to_regclass(?)"
        if "." not in name:
            # DROP SCHEMA takes the schema's tables with it.
            sql += " OR relkind IN ('r', 'p') AND relnamespace = to_regnamespace(?) AND NOT starts_with(relname, ?)"
        return bool(self.session.query(f"{sql} LIMIT 1", [name] if "." in name else [name, name, self.table]))


def _require_postgres(session: Session, banner: str) -> None:
    """Every build of PostgreSQL names its compiler. Some others copy that, and add a name of their own."""
    others = "Cockroach Redshift Materialize CrateDB QuestDB Spanner -YB- RisingWave openGauss H2".split()
    if not session.settings.dialect and ("compiled by" not in banner or any(name in banner for name in others)):
        raise Lookalike


class _AdvisoryLock(Lock):
    """Only ever tried: a session blocked on the lock would deadlock with its holder's CREATE INDEX CONCURRENTLY."""

    session: Session
    can_peek = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        name = session.settings.lock_name or session.table(home=session.homes.lock)
        self.key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)

    def call(self, function: str) -> str:
        return f"pg_catalog.pg_{function}('{self.key}'::bigint)"

    def try_with(self, function: str) -> bool:
        won = self.session.value(f"SELECT CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN {self.call(function)} END")
        if won is None:
            raise LockError(
                "this server is a standby, where nothing can be written and the migration lock would keep nobody out",
                hint="connect to the primary",
            )
        return bool(won)

    def is_free(self) -> bool:
        # Held for this one statement, and shared, so that instances that start together never meet.
        return self.session.value(f"SELECT {self.call('try_advisory_xact_lock_shared')}") is True

    def holder(self) -> str:
        return str(self.session.value(_HOLDER, [self.key]) or super().holder())


class _SessionLock(_AdvisoryLock, SessionLock):
    def try_acquire(self) -> bool:
        return self.try_with("try_advisory_lock")

    def across_transactions(self, purpose: str) -> AbstractContextManager[None]:
        # The lock is named after the version table, and looking for that refuses one that the search path has lost.
        self.session.has_table()
        return super().across_transactions(purpose)

    def release(self) -> bool:
        return self.session.value(f"SELECT {self.call('advisory_unlock')}") is True

    def verify(self) -> None:
        # Unlocking is the cheap way to ask, and the transaction's own lock covers the gap.
        # Dividing by zero stops the batch before its COMMIT.
        cover, unlock, relock = map(self.call, ("try_advisory_xact_lock", "advisory_unlock", "try_advisory_lock"))
        sql = f"SELECT 1 / CASE WHEN NOT {cover} THEN 0 WHEN NOT {unlock} THEN 0 ELSE {relock}::int END"
        self.session.send(sql, origin=lost)


class _TransactionLock(_AdvisoryLock):
    """Behind a pooler, a session lock would be shared with other clients and outlive us."""

    def try_begin(self) -> bool:
        # A stricter level would read the version table as it was before the lock was won.
        self.session.send("BEGIN ISOLATION LEVEL READ COMMITTED")
        won = self.try_with("try_advisory_xact_lock")
        if not won:
            self.session.rollback()
        return won

    def across_transactions(self, purpose: str) -> AbstractContextManager[None]:
        raise Unsupported(
            f"{purpose} needs the lock outside a transaction, which is not safe through a pooler",
            hint="connect to PostgreSQL directly for this, or set session_pooling if the pooler is in session mode",
        )


DIALECT = Postgres
