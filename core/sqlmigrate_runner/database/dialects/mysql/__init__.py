"""MySQL and MariaDB."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from ....errors import LockError, MigrationError, Unsupported, UsageError
from ...dialect import Dialect, Isolation, Lookalike, version_numbers
from ...homes import Home
from ...lock import Lock, SessionLock, lost
from ...session import Session

_NAME_LIMIT = 64
_NOT_ROLLED_BACK = 1196
# Only MariaDB reads the comment. Its builds without Galera lack the variable.
_FACTS = """
SELECT DATABASE(), VERSION(), @@sql_mode, @@lower_case_table_names, @@version_comment, @@read_only
/*M! , (SELECT variable_value FROM information_schema.global_variables WHERE variable_name = 'WSREP_ON') */
"""
_LOGS_STATEMENTS = "SELECT @@log_bin AND @@binlog_format = 'STATEMENT'"
_OTHERS = r"(?i)TiDB|Vitess|PlanetScale|SingleStore|MemSQL|StarRocks|Doris|OceanBase|ClickHouse|Databend"


class MySQL(Dialect):
    session: Session
    name = family = "mysql"
    lookalike = "mysqlwire"
    drivers = ("MySQLdb", "pymysql")
    requirement = "mysqlclient, which the `mysql` extra brings, or PyMySQL"
    transactional_ddl = False
    # The default collation takes 1.0.0-rc and 1.0.0-RC for the same key.
    types = {"key": "varchar(255) COLLATE utf8mb4_bin", "text": "longtext", "number": "bigint"}

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        [facts] = session.query(_FACTS)
        self.database, self.banner, mode, folds_case, maker, read_only, *wsrep = facts
        self.name = "mariadb" if "MariaDB" in self.banner else "mysql"
        self.version = version_numbers(self.banner)
        if not session.settings.dialect and (re.search(_OTHERS, f"{self.banner} {maker}") or self.version < (5, 5)):
            raise Lookalike
        # In a Galera cluster, a named lock holds on one node only.
        self.clustered = wsrep == ["ON"] or bool(re.search(r"(?i)XtraDB Cluster|Galera|wsrep", maker) and not wsrep)
        if not self.clustered:
            session.batching = session.driver.batching
        self.read_only = _is_on(read_only)
        self.backslash_escapes = "NO_BACKSLASH_ESCAPES" not in mode
        if not self.database:
            raise UsageError("the connection has no database selected", hint="name one in the URL or the settings")
        self._folds_case = bool(folds_case)
        self.schema, self.table = self.fold(self.schema or self.database), self.fold(self.table)

    def fold(self, name: str) -> str:
        return name.lower() if self._folds_case else name

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def lock(self) -> Lock:
        if self.clustered:
            from ..generic.rowlock import RowLock

            return RowLock(self.session)
        return _NamedLock(self.session)

    def _require_writable(self) -> None:
        # The server itself lets an administrator write.
        if self.read_only:
            raise _read_only()

    def begin(self) -> None:
        self._require_writable()
        # After BEGIN, the statements that follow any DDL would commit one by one.
        session = self.session
        just_committed, session.owed = session.owed, None
        # Straight after a commit autocommit is still off, unless a procedure has turned it on.
        if not just_committed or session.driver.connection.get_autocommit():
            self._set_autocommit(0)

    def begin_at(self, isolation: Isolation) -> None:
        self.begin()
        # A binary log of statements allows no weaker level.
        if isolation is Isolation.COMMITTED and self.session.value(_LOGS_STATEMENTS):
            isolation = Isolation.SNAPSHOT
        self.session.send(f"SET TRANSACTION ISOLATION LEVEL {isolation.value}")

    def commit(self, *, lazily: bool = False) -> None:
        self.session.send("COMMIT AND NO CHAIN NO RELEASE")
        # Most often, the next thing is another transaction.
        self.session.owed = "SET autocommit = 1"

    def rollback(self) -> None:
        self.session.send("ROLLBACK AND NO CHAIN NO RELEASE")
        self.rollback_fell_short |= self.warns_of_changes_left()
        self._set_autocommit(1)

    def warns_of_changes_left(self) -> bool:
        return any(row[1] == _NOT_ROLLED_BACK for row in self.session.query("SHOW WARNINGS"))

    def _set_autocommit(self, value: int) -> None:
        # Sent alone, for the sake of proxies that keep track of it.
        self.session.flush()
        self.session.send(f"SET autocommit = {value}")

    def existing(self, schema: str | None, names: Sequence[str]) -> set[str]:
        marks = ", ".join("?" * len(names))
        sql = f"SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_name IN ({marks})"
        return {name for (name,) in self.session.query(sql, [schema, *names])}

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        self._require_writable()
        table = self.table_name(home, suffix)
        if self.clustered:
            # There, DDL lets go of the lock.
            table = f"IF NOT EXISTS {table}"
        self.session.send(f"CREATE TABLE {table} ({columns}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4")

    def is_table(self, name: str) -> bool:
        from ....sql.syntax import name_parts

        sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
        return bool(self.session.query(sql, [self.database, *name_parts(name)][-2:]))


class _NamedLock(SessionLock):
    can_peek = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        home = session.homes.lock
        name = session.settings.lock_name or f"{home.schema}.{home.table}.migration"
        if len(name) > _NAME_LIMIT:
            name = f"{name[:21]}.{hashlib.sha256(name.encode()).hexdigest()[:32]}.migration"
        self.name, self.patience = name, 0

    def try_acquire(self) -> bool:
        # MariaDB takes no lock when told to wait for ever. Waiting a second at a time also lets signals through.
        [(answer, read_only)] = self.session.query("SELECT GET_LOCK(?, ?), @@read_only", [self.name, self.patience])
        if _is_on(read_only):
            self.release()
            raise _read_only()
        if answer not in (0, 1):
            raise LockError(f"the server failed to give the migration lock {self.name}", hint="run again")
        self.patience = 1
        return bool(answer)

    def release(self) -> bool:
        return bool(self.session.value("SELECT RELEASE_LOCK(?) LIMIT 1", [self.name]) == 1)

    def verify(self) -> None:
        # Adding one to the largest number fails in every sql_mode, and stops a batch before its COMMIT.
        held = "IS_USED_LOCK(?) <=> CONNECTION_ID() AND CONCAT(@@read_only) IN ('0', 'OFF')"
        self.session.send(f"SELECT ~0 + (NOT ({held})) LIMIT 1", [self.name], origin=self._why_lost)

    def _why_lost(self) -> MigrationError:
        # After a failover, the lock of the former primary excludes nobody.
        return _read_only() if _is_on(self.session.value("SELECT @@read_only LIMIT 1")) else lost()

    def is_free(self) -> bool:
        return bool(self.session.value("SELECT IS_FREE_LOCK(?)", [self.name]) == 1)

    def holder(self) -> str:
        holder = self.session.value("SELECT IS_USED_LOCK(?)", [self.name])
        who = self.session.value(
            "SELECT CONCAT(user, ', ', host) FROM information_schema.processlist WHERE id = ?", [holder]
        )
        return ", ".join(filter(None, (f"session {holder}", who))) if holder else super().holder()


def _is_on(value: object) -> bool:
    # Newer releases of MariaDB name several ways of being read-only.
    return value not in (0, "OFF", b"OFF")


def _read_only() -> MigrationError:
    return Unsupported(
        "the server is read-only, as a replica is, so the runner neither writes to it nor takes its lock",
        hint="connect to the primary, or turn read_only off",
    )


def as_text(value: str | bytes) -> str:
    """A file's SET NAMES can make the server answer in bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


DIALECT = MySQL
