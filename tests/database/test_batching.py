"""Statements that travel together: how many round trips that leaves, and that it changes no outcome."""

import threading

import pytest

from sqlmigrate_runner import FileError, LockError, Migrator, PartlyApplied, Reporter, StatementError
from tests.support.proxy import Proxy

MYSQL = ("mariadb", "mysql")


def files(count):
    return [
        f"CREATE TABLE t{n} (v int);\nCREATE INDEX i{n} ON t{n} (v);\nINSERT INTO t{n} VALUES (1);"
        for n in range(count)
    ]


def round_trips(db, driver, folder):
    with Proxy(db.server.port) as proxy:
        connection = db.connect(driver, port=proxy.port)
        before = proxy.round_trips
        Migrator(connection, folder).migrate()
        return proxy.round_trips - before


@pytest.mark.parametrize(
    ("server", "driver", "for_each_file", "when_settled"),
    [
        ("postgres", "psycopg", 1, 4),
        ("postgres", "psycopg2", 6, 4),
        ("mysql", "pymysql", 9, 8),
        ("mariadb", "MySQLdb", 4, 8),
        ("mysql", "MySQLdb", 4, 8),
    ],
)
def test_round_trips(make_db, folder, server, driver, for_each_file, when_settled):
    fewer = round_trips(make_db(server), driver, folder.numbered(*files(25)))
    db = make_db(server)
    # Waiting for the disk costs one now and then.
    assert (round_trips(db, driver, folder.numbered(*files(75))) - fewer) / 50 < for_each_file + 0.5
    assert round_trips(db, driver, folder) == when_settled


@pytest.mark.on(*MYSQL)
def test_a_connection_that_allows_one_statement_at_a_time_works(db, folder):
    connection = db.connect("MySQLdb", multi_statements=False)
    assert len(Migrator(connection, folder.numbered(*files(2))).migrate()) == 2


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.on("postgres", *MYSQL)
def test_a_name_stays_text_however_the_session_reads_backslashes(db, folder, which):
    postgres, name = db.kind == "postgres", "repeatable/it's\\'; 100%s ?.sql"
    connection = db.connect(db.drivers[which])
    switch = "SET standard_conforming_strings = off" if postgres else "SET sql_mode = 'NO_BACKSLASH_ESCAPES'"
    Migrator(connection, folder.write({name: f"{switch}; CREATE TABLE t (v int);"})).migrate()
    connection.cursor().execute(switch)
    Migrator(connection, folder.write({name: "CREATE TABLE u (v int);"})).migrate()
    assert db.rows("SELECT version, filename FROM sqlmigrate_versions_repeatables") == [(name, name)]
    assert db.tables() == {"t", "u"}


@pytest.mark.on(*MYSQL)
def test_a_statement_does_not_run_if_the_progress_ahead_of_it_fails(db, folder):
    Migrator(db.connect(), folder.numbered("CREATE TABLE a (v int);")).migrate()
    db.execute("ALTER TABLE sqlmigrate_versions_attempts ADD CONSTRAINT only_first CHECK (done < 1)")
    folder.write({"2.0.0.sql": "CREATE TABLE b (v int);\nCREATE TABLE c (v int);"})
    with pytest.raises(StatementError, match="only_first"):
        Migrator(db.connect("MySQLdb"), folder).migrate()
    assert (db.tables(), db.versions()) == ({"a", "b"}, ["1.0.0"])


@pytest.mark.on(*MYSQL)
def test_progress_that_was_blocked_is_written_before_its_statement_is_tried_again(db, folder):
    Migrator(db.connect(), folder.numbered("CREATE TABLE a (v int);")).migrate()
    blocker, reporter = db.connect().cursor(), Reporter()
    blocker.execute("LOCK TABLES sqlmigrate_versions_attempts READ")
    reporter.notice = lambda _: blocker.execute("UNLOCK TABLES")
    folder.write({"2.0.0.sql": "CREATE TABLE b AS SELECT doubtful FROM sqlmigrate_versions_attempts;"})
    connection = db.connect("MySQLdb")
    connection.cursor().execute("SET lock_wait_timeout = 1")
    Migrator(connection, folder, reporter=reporter).migrate()
    assert db.rows("SELECT * FROM b") == [(1,)]


@pytest.mark.on(*MYSQL)
def test_progress_that_cannot_be_written_leaves_the_last_that_was(db, folder):
    body = "INSERT INTO t VALUES (1); COMMIT; DO RELEASE_ALL_LOCKS();"
    db.execute("CREATE TABLE t (v int)", f"CREATE PROCEDURE p() BEGIN {body} END")
    folder.numbered("CALL p();")
    for error in (LockError, PartlyApplied):
        with pytest.raises(error):
            Migrator(db.connect("MySQLdb"), folder).migrate()
    assert db.rows("SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.on("postgres", "mariadb")
def test_a_value_that_cannot_be_sent_fails_its_file(db, folder, which):
    folder.write({"repeatable/caf\udce9.sql": "SELECT 1;"})
    with pytest.raises(StatementError, match=r"repeatable/caf.*can't encode"):
        Migrator(db.connect(db.drivers[which]), folder).migrate()


@pytest.mark.on(*MYSQL)
def test_a_procedure_that_turns_autocommit_on_leaves_the_next_file_atomic(db, folder):
    db.execute("CREATE TABLE t (v int)", "CREATE PROCEDURE loosen() SET autocommit = 1")
    folder.numbered("CALL loosen();", "INSERT INTO t VALUES (1); INSERT INTO nowhere VALUES (1);")
    for name in db.drivers:
        with pytest.raises(StatementError, match="nowhere"):
            Migrator(db.connect(name), folder, table=name.lower()).migrate()
        assert db.rows("SELECT * FROM t") == []


@pytest.mark.on("postgres")
def test_a_bad_file_that_is_read_ahead_is_refused_only_in_its_turn(db, folder):
    with pytest.raises(FileError, match=r"104\.0\.0\.sql"):
        Migrator(db.connect(), folder.numbered(*["SELECT 1;"] * 103, "SELECT 'open;", "SELECT 1;")).migrate()
    assert len(db.versions()) == 103


@pytest.mark.on("sqlite")
def test_what_a_rival_records_between_two_files_is_not_run_again(db, folder):
    folder.numbered("CREATE TABLE log (n int);", "INSERT INTO log VALUES (2);", "INSERT INTO log VALUES (3);")
    rival, reporter = threading.Thread(target=Migrator(db.connect(), folder).migrate, args=["2"]), Reporter()
    reporter.applied = lambda applied: applied.version == "1.0.0" and (rival.start(), rival.join())
    assert [each.version for each in Migrator(db.connect(), folder, reporter=reporter).migrate()] == ["1.0.0", "3.0.0"]
    assert db.column("SELECT n FROM log") == [2, 3]
