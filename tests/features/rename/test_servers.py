"""Servers on which a rename could not be finished refuse it before it begins."""

import sqlite3

import pytest

from tests.features.backfill.support import commands
from tests.support import databases, servers

TABLE = "CREATE TABLE t (id int PRIMARY KEY, a int)"


class LoggingMariaDB(servers.MariaDB):
    def command(self):
        return [*super().command(), "--log-bin", "--server-id=1"]


def assert_refused(db, do, folder, words):
    """`do` refuses both the rename whose files are written and another."""
    for command in (["migrate", "--dry-run"], ["migrate"]):
        assert words in do(*command).expect(1).stderr
    assert (db.versions(), db.rows("SELECT * FROM t")) == (["1.0.0"], [(1, 7)])
    written = sorted(folder.path.rglob("*rename*"))
    for path in written:
        path.unlink()
    assert words in do("new", "--rename", "t.a:b").expect(1).stderr
    assert written and not list(folder.path.rglob("*rename*"))


def write_files(do, folder):
    folder.numbered(f"{TABLE}; INSERT INTO t VALUES (1, 7)")
    do("migrate").expect(0)
    do("new", "--rename", "t.a:b").expect(0)


@pytest.mark.on("sqlite")
def test_sqlite_without_drop_column_is_refused(db, folder, do, monkeypatch):
    write_files(do, folder)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert_refused(db, do, folder, "needs 3.35")


def test_a_binary_log_needs_super_or_trust(folder):
    with LoggingMariaDB() as server:
        db = databases.MySQL("mariadb", server.url)
        write_files(commands(db.url, folder), folder)
        db.execute("CREATE USER owner IDENTIFIED BY 'pw'", f"GRANT ALL ON {db.name}.* TO owner")
        db.execute("DELETE FROM mysql.global_priv WHERE user = ''", "FLUSH PRIVILEGES")
        do = commands(f"mariadb://owner:pw@127.0.0.1:{server.port}/{db.name}", folder)
        assert_refused(db, do, folder, "needs SUPER or log_bin_trust_function_creators")
        db.execute("SET GLOBAL log_bin_trust_function_creators = 1", f"REVOKE TRIGGER ON {db.name}.* FROM owner")
        assert "lacks the TRIGGER privilege" in do("new", "--rename", "t.a:b").expect(1).stderr
        db.execute(f"GRANT TRIGGER ON {db.name}.* TO owner")
        do("new", "--rename", "t.a:b").expect(0)
        do("migrate").expect(0)
        assert db.rows("SELECT * FROM t") == [(1, 7, 7)]


@pytest.mark.on("postgres")
@pytest.mark.parametrize("what", ["TABLE t", "ALL TABLES", "TABLES IN SCHEMA public"])
def test_a_table_that_is_published_whole_is_refused(db, folder, do, what):
    write_files(do, folder)
    db.execute(f"CREATE PUBLICATION feed FOR {what}")
    assert_refused(db, do, folder, "the publication feed")
    db.execute("DROP PUBLICATION feed", "CREATE PUBLICATION keys FOR TABLE t (id)")
    do("new", "--rename", "t.a:b").expect(0)


class LogicalPostgres(servers.Postgres):
    def command(self):
        return [*super().command(), "--wal_level=logical"]


def test_a_table_that_a_subscription_writes_is_refused(folder):
    with LogicalPostgres() as server:
        source, db = (databases.Postgres("postgres", server.url) for _ in range(2))
        write_files(do := commands(db.url, folder), folder)
        source.execute(
            TABLE,
            "CREATE PUBLICATION feed FOR TABLE t",
            "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')",
        )
        db.execute(f"CREATE SUBSCRIPTION copy CONNECTION '{source.url}' PUBLICATION feed WITH (create_slot = false)")
        assert_refused(db, do, folder, "the subscription copy")


@pytest.mark.on("postgres")
def test_a_session_that_turns_triggers_off_still_keeps_both_names_in_step(db, folder, do):
    write_files(do, folder)
    do("migrate").expect(0)
    assert db.rows("SET session_replication_role = replica", "UPDATE t SET a = 8 RETURNING b") == [(8,)]
