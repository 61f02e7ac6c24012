"""SQLite."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from ....errors import DatabaseError, UsageError, cleaning_up
from ...dialect import Dialect
from ...homes import Home
from ...lock import Lock
from ...session import Session

# How long the runner's own statements wait for readers. Files wait for `table_lock_wait`.
BUSY_MILLISECONDS = 30_000


def is_busy(error: DatabaseError) -> bool:
    return (error.code or "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED_SHAREDCACHE"))


def set_wait(session: Session, milliseconds: int) -> None:
    """How long a statement waits for other connections. Of several in a row, only the last is sent."""
    session.owed = f"PRAGMA busy_timeout = {milliseconds}"


class SQLite(Dialect):
    session: Session
    name = family = "sqlite"
    drivers = ("sqlite3",)
    in_a_file = True
    in_run = False
    types = {"key": "text", "text": "text", "number": "integer"}

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        if self.schema not in (None, "main"):
            raise UsageError("on SQLite, the version table is in the main database", hint="set `table` to a plain name")
        self.schema, self.version = "main", sqlite3.sqlite_version_info

    def lock(self) -> Lock:
        return _WriteLock(self.session)

    def begin(self) -> None:
        self.session.send("BEGIN IMMEDIATE")
        self._at_begin = self.session.driver.connection.total_changes, self.session.value("PRAGMA schema_version")

    def commit(self, *, lazily: bool = False) -> None:
        # Even a COMMIT with nothing to write would wait for every reader to finish.
        self.session.send("COMMIT" if self._has_written() else "ROLLBACK")
        self.wait_patiently()

    def rollback(self) -> None:
        super().rollback()
        self.wait_patiently()

    def wait_patiently(self) -> None:
        # Only a run changes how long the host's connection waits.
        if self.in_run:
            set_wait(self.session, BUSY_MILLISECONDS)

    def _has_written(self) -> bool:
        session, (rows, schema) = self.session, self._at_begin
        return bool(session.driver.connection.total_changes != rows or session.value("PRAGMA schema_version") != schema)

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        sql = f"SELECT lower(name) FROM sqlite_master WHERE name COLLATE NOCASE IN ({', '.join('?' * len(names))})"
        found = {name.lower() for (name,) in self.session.query(sql, names)}
        return {name for name in names if name.lower() in found}

    def has_column(self, home: Home, suffix: str, column: str) -> bool:
        sql = "SELECT 1 FROM pragma_table_info(?, 'main') WHERE lower(name) = ?"
        return bool(self.session.query(sql, [home.table + suffix, column]))

    def is_table(self, name: str) -> bool:
        from ....sql.syntax import name_parts, unquote

        bare = unquote(name) if name.startswith("'") else name_parts(name)[-1]
        return bool(self.existing(self.schema, [bare]))


class _WriteLock(Lock):
    """SQLite's write lock. Work outside a transaction holds that of an empty database beside this one instead."""

    session: Session
    side_file: str | None = None
    holds_side_file = False

    @contextmanager
    def for_run(self) -> Iterator[None]:
        session = self.session
        before = session.value("PRAGMA busy_timeout")
        dialect = session.dialect
        assert isinstance(dialect, SQLite)

        def hand_back() -> None:
            dialect.in_run = False
            session.send(f"PRAGMA busy_timeout = {before}")

        with cleaning_up(hand_back):
            dialect.in_run = True
            dialect.wait_patiently()
            yield

    def begin(self) -> None:
        try:
            self.wait(self.try_begin)
            # It changes only when another connection has committed.
            self.epoch = self.session.value("PRAGMA data_version")
        finally:
            set_wait(self.session, BUSY_MILLISECONDS)

    def try_begin(self) -> bool:
        session = self.session
        set_wait(session, 20)
        try:
            session.dialect.begin()
        except DatabaseError as error:
            if not is_busy(error):
                raise
            return False
        if self.side_file is None:
            path = session.query("PRAGMA database_list")[0][2]
            name = session.settings.lock_name or session.homes.lock.table.lower()
            self.side_file = path and f"{path}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.lock"
        if not self.holds_side_file and self.side_file and os.path.exists(self.side_file):
            with closing(self._open_side_file()) as probe:
                if not _try_exclusive(probe):
                    session.rollback()
                    return False
        return True

    @contextmanager
    def across_transactions(self, purpose: str) -> Iterator[None]:
        with self.transaction():
            # Nobody else holds it, or this transaction would not have begun.
            side = self._open_side_file() if self.side_file and not self.holds_side_file else None
            if side:
                self.wait(lambda: _try_exclusive(side))
        if not side:
            yield
            return
        self.holds_side_file = True
        with closing(side), cleaning_up(lambda: setattr(self, "holds_side_file", False)):
            yield

    def _open_side_file(self) -> sqlite3.Connection:
        try:
            return sqlite3.connect(self.side_file or "", timeout=0, isolation_level=None)
        except sqlite3.Error as error:
            raise _unusable(error) from error

    def holder(self) -> str:
        return "another connection that is writing to the database"


def _try_exclusive(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise _unusable(error) from error
        return False
    return True


def _unusable(error: sqlite3.Error) -> DatabaseError:
    hint = "let this user write to the database's folder, and to the .lock file in it"
    return DatabaseError(f"the lock file beside the database cannot be used: {error}", hint=hint)


DIALECT = SQLite
