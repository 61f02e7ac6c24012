"""PostgreSQL's session state. Only what differs is put back, since RESET ALL would wipe the host's own settings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

from ....errors import cleaning_up
from ....migrations.program import Program
from ....sql.effects import Effect
from ...session import Session
from ...session_state import SavedValues, State

_IDENTITY = "SELECT current_setting('session_authorization'), current_setting('role')"
_BECOME = "SELECT pg_catalog.set_config('session_authorization', ?, ?), pg_catalog.set_config('role', ?, ?)"
_SET = "SELECT pg_catalog.set_config(?, ?, false)"
_NOT_SAVED = ("lock_timeout", "client_connection_check_interval", "client_encoding")
_CUSTOM = "SELECT name, coalesce(current_setting(name, true), '') FROM unnest(?::text[]) AS name"
# Rows are settings, or (with no value) the statement that removes something left in the session.
_SNAPSHOT = f"""
SELECT name::text, setting FROM pg_catalog.pg_settings
WHERE source = 'session' AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
UNION ALL {_CUSTOM}
UNION ALL SELECT format('DEALLOCATE %I', name), NULL FROM pg_catalog.pg_prepared_statements WHERE from_sql
UNION ALL SELECT format('CLOSE %I', name), NULL FROM pg_catalog.pg_cursors WHERE name <> ''
UNION ALL SELECT format('UNLISTEN %I', channel), NULL FROM pg_listening_channels() AS channel
UNION ALL SELECT format('SELECT pg_advisory_unlock%s(%s)', CASE mode WHEN 'ShareLock' THEN '_shared' END, CASE objsubid
    WHEN 1 THEN quote_literal(classid::bigint << 32 | objid::bigint) || '::bigint'
    ELSE classid::int || ', ' || objid::int END), NULL
FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT format('DROP %s IF EXISTS %s CASCADE', type, identity), NULL
FROM pg_catalog.pg_depend, pg_identify_object(classid, objid, 0)
WHERE refclassid = 'pg_catalog.pg_namespace'::regclass AND refobjid = pg_my_temp_schema()
"""


class PostgresState(State):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.host: dict[str, str | None] = {}
        self.custom: list[str] = []
        self.user = self.role = ""
        self.dirty = self.has_savepoint = False

    @contextmanager
    def for_run(self) -> Iterator[None]:
        if not self.session.lock.spans_run:
            yield
            return
        self._remember(())
        # Once more at the end, for event triggers and whatever else no statement gave away.
        with cleaning_up(self._restore):
            yield

    def prepare(self, program: Program) -> None:
        self.dirty = Effect.SESSION in program.effects or program.writes_elsewhere or not program.transactional
        self.dirty |= Effect.DATA in program.effects and bool(program.variables)
        if self.session.lock.spans_run and (new := sorted(program.variables.difference(self.custom))):
            self.host.update(self.session.query(_CUSTOM, [new]))
            self.custom += new

    def enter(self, program: Program) -> None:
        # Behind a pooler, each transaction may be on another server session.
        if self.dirty and not self.session.lock.spans_run:
            self.session.send("SAVEPOINT sqlmigrate_file")
            self._remember(program.variables)
            self.has_savepoint = True

    def leave(self, program: Program) -> None:
        if self.dirty:
            # Deferred triggers should fire under the file's settings, not ours.
            self.session.send("SET CONSTRAINTS ALL IMMEDIATE")
            self._restore()

    def abandon(self, program: Program) -> None:
        # Prepared statements and session locks outlive a rollback, and after it the pooler takes the session back.
        if self.has_savepoint and self.session.driver.in_transaction():
            self.session.discard()
            self.session.query("ROLLBACK TO SAVEPOINT sqlmigrate_file")
            self._restore()

    def finish(self, program: Program, *, failed: bool) -> None:
        self.has_savepoint = False
        if failed and self.dirty and self.session.lock.spans_run:
            self._restore()

    @contextmanager
    def as_host(self) -> Iterator[None]:
        session = self.session
        session.flush()
        if session.driver.in_transaction():
            # The file's own COMMIT comes next.
            session.send("SET CONSTRAINTS ALL IMMEDIATE")
            session.send(_BECOME, [self.user, True, self.role, True])
            yield
            return
        with session.transaction():
            session.send(_BECOME, [self.user, True, self.role, True])
            yield

    def begin_saving(self, program: Program) -> None:
        self.base = self._now() if self.session.settings.session_sql else self.host | _identity(self.user, self.role)

    def read(self, program: Program) -> dict[str, str | None]:
        # A setting of the host's that the file has reset is listed no more.
        now = dict.fromkeys(self.base) | self._now()
        return {name: value for name, value in now.items() if " " not in name and name not in _NOT_SAVED}

    def load(self, saved: SavedValues) -> None:
        settings = cast("dict[str, str | None]", saved)
        # The role comes last, since it may not be allowed the other settings.
        for name in sorted(settings, key=lambda name: (name == "role", name == "session_authorization")):
            self.session.send(_SET, [name, settings[name]])
        self.session.flush()

    def _now(self) -> dict[str, str | None]:
        return self._snapshot() | _identity(*self.session.query(_IDENTITY)[0])

    def _snapshot(self) -> dict[str, str | None]:
        return dict(self.session.query(_SNAPSHOT, [self.custom]))

    def _remember(self, custom: Iterable[str]) -> None:
        self.custom = sorted(custom)
        [(self.user, self.role)] = self.session.query(_IDENTITY)
        self.host = self._snapshot()

    def _restore(self) -> None:
        session = self.session
        # First, since everything after it is read and written as UTF-8, with the host's rights.
        session.send("SET client_encoding = 'UTF8'")
        session.send(_BECOME, [self.user, False, self.role, False])
        session.flush()
        now = self._snapshot()
        for name in {**now, **self.host}:
            if now.get(name, "") is None and name not in self.host:
                session.send(name)
            elif now.get(name) != self.host.get(name) and name != "client_encoding":
                session.send(_SET, [name, self.host.get(name)])
        session.flush()


def _identity(user: str, role: str) -> dict[str, str | None]:
    return {"session_authorization": user, "role": role}


STATE = PostgresState
