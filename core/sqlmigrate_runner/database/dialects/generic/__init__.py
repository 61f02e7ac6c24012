"""Any database that no other dialect recognises, and the base for those that have no session lock."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from ....errors import DatabaseError, Unsupported, cleaning_up
from ...dialect import Dialect
from ...facts import StoredValues
from ...homes import Home
from ...lock import Lock
from ...session import Session
from .rowlock import RowLock, is_contention

_CHOOSES_SCHEMA = r"""(?i)\b(?:USE\s|SET\s+(?:\w+\s+)?(?:SCHEMA|search_path)\b\s*(?:=|TO\b)?)\s*['"]*([^\s,;'"]+)"""


class Generic(Dialect):
    session: Session
    any_driver = True
    # Until `examine` shows otherwise.
    transactional_ddl = False
    types = {"key": "varchar(255)", "text": "varchar(4000)", "number": "integer"}
    # Gives the current schema, where there is an information_schema. Without it, tables are found by trying them.
    schema_query: str | None = None
    # Whether the facts above are known to hold, so that nothing needs trying out.
    known = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.begun = False
        self._savepoints: bool | None = None
        self.default_schema: str | None = session.value(self.schema_query) if self.schema_query else None
        self.schema = self.fold(self.schema) if self.schema else self.default_schema
        self.table = self.fold(self.table)
        # A rollback need not undo a setting here, so `session_sql` cannot be tried out.
        if chosen := re.findall(_CHOOSES_SCHEMA, session.settings.session_sql or ""):
            self.files_schema = self.fold(chosen[-1])

    def quote(self, name: str) -> str:
        # Left bare, a name is folded the way the user's own statements fold it, whichever way that is.
        return name if not self.schema_query and re.fullmatch(r"[A-Za-z]\w*", name) else super().quote(name)

    def qualify(self, schema: str | None, name: str) -> str:
        return super().qualify(schema, self.fold(name))

    def lock(self) -> Lock:
        return RowLock(self.session)

    def begin(self) -> None:
        if self._savepoints is None and not self.schema_query:
            self._savepoints = False
            with suppress(DatabaseError), cleaning_up(self.rollback):
                super().begin()
                self.session.query("SAVEPOINT sqlmigrate_probe")
                self._savepoints = True
        super().begin()
        self.begun = True

    def commit(self, *, lazily: bool = False) -> None:
        if self.begun or self.session.driver.in_transaction():
            super().commit()
        self.begun = False

    def rollback(self) -> None:
        self.begun = False
        super().rollback()

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        if not self.schema_query:
            return {name for name in names if self.is_table(self.qualify(schema, name))}
        found = self.tables_in(schema, [self.fold(name) for name in names])
        return {name for name in names if self.fold(name) in found}

    def tables_in(self, schema: str | None, names: Sequence[str]) -> set[str]:
        marks = ", ".join("?" * len(names))
        sql = f"SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_name IN ({marks})"
        return {name for (name,) in self.session.query(sql, [schema, *names])}

    def is_table(self, name: str) -> bool:
        if not self.schema_query:
            return self._can_select("1", name)
        from ....sql.syntax import name_parts

        parts = [part if self.quote(part) in name else self.fold(part) for part in name_parts(name)]
        return bool(parts and self.tables_in([self.default_schema, *parts][-2], parts[-1:]))

    def has_column(self, home: Home, suffix: str, column: str) -> bool:
        if self.schema_query:
            return super().has_column(home, suffix, column)
        return self._can_select(column, self.table_name(home, suffix))

    def _can_select(self, column: str, table: str) -> bool:
        # On some databases, a failed statement spoils its transaction.
        guarded = self.begun and self._savepoints
        if guarded:
            self.session.query("SAVEPOINT sqlmigrate_probe")
        try:
            self.session.query(f"SELECT {column} FROM {table} WHERE 1 = 0")
        except DatabaseError as error:
            if error.connection_lost or is_contention(error):
                raise
            if guarded:
                self.session.query("ROLLBACK TO SAVEPOINT sqlmigrate_probe")
            return False
        return True

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        """Where DDL commits it also lets go of the lock, so another runner may be doing the same."""
        if self.begun and self.transactional_ddl:
            super().create_table(home, suffix, columns)
            return
        table, locked = self.table_name(home, suffix), self.begun
        self.session.commit()
        try:
            self.session.query(f"CREATE TABLE {table} ({columns})")
        except DatabaseError:
            if not self.is_table(table):
                raise
        if locked:
            self.session.lock.begin()

    def examine(self) -> None:
        """Before the first file, tries out on tables of the runner's own what a rollback undoes."""
        if self.known:
            return
        session, name = self.session, os.urandom(4).hex()
        session.reporter.notice(f"This database is run as {self.name}: protection from other runners is best effort")
        stored = StoredValues(session, session.homes.lock)
        # The row lock has made this table, but a dialect may bring a lock of its own.
        stored.create()
        facts = stored.table
        self._roll_back(f"INSERT INTO {facts} (name, content) VALUES ('{name}', 'null')")
        if session.query(f"SELECT name FROM {facts} WHERE name = '{name}'"):
            session.query(f"DELETE FROM {facts} WHERE name = '{name}'")
            raise Unsupported(
                "a rollback undoes nothing on this connection, so no file can be applied safely",
                hint="turn the connection's autocommit off; a database without transactions is not supported",
            )
        self.transactional_ddl = self.rolls_back_ddl(session.table(f"_probe_{name}"))

    def rolls_back_ddl(self, table: str) -> bool:
        try:
            self._roll_back(f"CREATE TABLE {table} (n integer NOT NULL PRIMARY KEY)")
        except DatabaseError:
            return False
        stayed = self.is_table(table)
        if stayed:
            self.session.query(f"DROP TABLE {table}")
        return not stayed

    def _roll_back(self, sql: str) -> None:
        with cleaning_up(self.session.rollback):
            self.session.lock.begin()
            self.session.query(sql)


DIALECT = Generic
