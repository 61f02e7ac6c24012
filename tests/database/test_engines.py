"""Writes that may reach a table without transactions, on MySQL and MariaDB."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import Migrator, PartlyApplied, StatementError
from tests.support.project import SHELL, finish, start
from tests.support.sessions import wait_for

pytestmark = pytest.mark.on("mariadb", "mysql")

PLAIN = "CREATE TABLE t (v int); INSERT INTO t VALUES (1);"
MYISAM = "CREATE TABLE log (v int) ENGINE = MyISAM;"
LOG = "INSERT INTO log VALUES (1);"
FAILS = "SELECT * FROM nowhere;"
PREPARED = "SET @sql = CONCAT('INSERT INTO l', 'og VALUES (1)'); PREPARE s FROM @sql; EXECUTE s;"
# What an earlier file makes, and the file that writes.
ROUTES = {
    "direct": (MYISAM, LOG),
    "prepared": (MYISAM, PREPARED),
    "savepoint": (MYISAM, f"SAVEPOINT s; {LOG} ROLLBACK TO s;"),
    "row count": (MYISAM, "UPDATE t SET v = 2; INSERT INTO log VALUES (ROW_COUNT());"),
    "trigger": (f"{MYISAM} CREATE TRIGGER noted AFTER UPDATE ON t FOR EACH ROW {LOG}", "UPDATE t SET v = 2;"),
    "procedure": (f"{MYISAM} CREATE PROCEDURE p() {LOG}", "CALL p();"),
    "beside a temporary table": (MYISAM, f"CREATE TEMPORARY TABLE scratch (v int); {LOG}"),
    "made by the file": ("DO 0;", MYISAM + LOG),
    "made by a large file": ("DO 0;", f"-- {'x' * 1_100_000}\n{MYISAM}{LOG}"),
    "default engine": ("DO 0;", f"SET default_storage_engine = MEMORY; CREATE TABLE log (v int); {LOG}"),
}


def lose_connection_after(db, folder, before, write, ending="", **login):
    """Ends the session once the write is done, which leaves what a kill does. Returns a migrator for the rerun."""
    folder.numbered(PLAIN, before, f"{write}\nDO SLEEP(60);{ending}")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(Migrator(db.connect(**login), folder).migrate)
        db.execute(f"KILL {wait_for(db, 'DO SLEEP')}")
    assert run.exception().connection_lost
    return Migrator(db.connect(), folder.numbered(PLAIN, before, write + ending))


def is_refused(migrator):
    for options in ({}, {"resume": True}):
        with pytest.raises(PartlyApplied):
            migrator.migrate(**options)
    return True


@pytest.mark.parametrize("route", ROUTES)
def test_after_a_lost_connection_a_write_is_repeated_only_once_it_is_undone(db, folder, route):
    migrator = lose_connection_after(db, folder, *ROUTES[route])
    assert is_refused(migrator)
    assert (db.column("SELECT v FROM log"), db.column("SELECT v FROM t")) == ([1], [1])
    db.execute("DELETE FROM log")
    migrator.migrate(resume=True, outcome="not-applied")
    assert db.column("SELECT v FROM log") == [1]


def test_after_a_kill_a_single_write_can_be_called_applied(db, folder, cli):
    folder.numbered(MYISAM, f"{PREPARED}\nDO SLEEP(60);")
    process = start([*SHELL, "migrate", "--url", db.url, "--dir", folder])
    session = wait_for(db, "DO SLEEP")
    process.kill()
    finish(process)
    db.execute(f"KILL {session}")
    folder.numbered(MYISAM, f"{PREPARED}\nDEALLOCATE PREPARE s;")
    assert "may have stayed in a table without transactions" in cli("migrate").expect(1).stderr
    Migrator(db.connect(), folder).migrate(resume=True, outcome="applied")
    assert db.column("SELECT v FROM log") == [1]


def test_several_writes_cannot_be_called_applied_since_some_were_rolled_back(db, folder):
    migrator = lose_connection_after(db, folder, MYISAM, f"{LOG} UPDATE t SET v = 2;")
    with pytest.raises(PartlyApplied, match="undo what stayed"):
        migrator.migrate(resume=True, outcome="applied")


def test_a_block_in_a_file_outside_a_transaction_is_marked_too(db, folder):
    write = f"-- sqlmigrate:no-transaction\nBEGIN; {LOG}"
    assert is_refused(lose_connection_after(db, folder, MYISAM, write, "COMMIT;"))


@pytest.mark.parametrize("by_trigger", [False, True])
def test_a_write_to_another_database_is_marked(db, make_db, folder, by_trigger):
    other = make_db(db.kind)
    other.execute(MYISAM)
    write = f"INSERT INTO `{other.name}`.log VALUES (1);"
    route = (f"CREATE TRIGGER far AFTER UPDATE ON t FOR EACH ROW {write}", "UPDATE t SET v = 2;")
    assert is_refused(lose_connection_after(db, folder, *(route if by_trigger else ("DO 0;", write))))


@pytest.mark.parametrize(
    ("rights", "state"), [("ALL", "pending"), ("SELECT, INSERT, UPDATE, DELETE, CREATE", "partial")]
)
def test_a_login_that_is_shown_no_triggers_is_marked(db, folder, rights, state):
    db.execute(f"CREATE USER {db.name} IDENTIFIED BY 'pw'", f"GRANT {rights} ON {db.name}.* TO {db.name}")
    try:
        migrator = lose_connection_after(db, folder, "DO 0;", "UPDATE t SET v = 2;", user=db.name, password="pw")
    finally:
        db.execute(f"DROP USER {db.name}")
    assert migrator.status().files[-1].state == state


def test_without_such_a_table_a_plain_rerun_follows_a_lost_connection(db, folder):
    before = "CREATE TABLE u (v int) ENGINE = InnoDB; CREATE VIEW w AS SELECT t.v FROM t;"
    lose_connection_after(db, folder, before, "UPDATE t SET v = t.v + 1;").migrate()
    assert db.column("SELECT v FROM t") == [2]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("route", ["prepared", "beside a temporary table"])
def test_a_failure_after_such_a_write_stops_a_rerun(db, folder, route, which):
    before, write = ROUTES[route]
    migrator = Migrator(db.connect(db.drivers[which]), folder.numbered(PLAIN, before, write + FAILS))
    with pytest.raises(StatementError, match="could not roll back"):
        migrator.migrate()
    assert is_refused(migrator)
    assert db.column("SELECT v FROM log") == [1]


@pytest.mark.parametrize("lead", ["", "-- sqlmigrate:no-transaction\n"])
def test_a_write_that_fails_half_way_is_in_doubt(db, folder, lead):
    table = "CREATE TABLE log (v int PRIMARY KEY) ENGINE = MyISAM;"
    migrator = Migrator(db.connect(), folder.numbered(table, f"{lead}INSERT INTO log VALUES (1), (1);"))
    with pytest.raises(StatementError, match="--outcome"):
        migrator.migrate()
    assert is_refused(migrator)


def test_a_deadlock_after_such_a_write_is_not_retried(db, folder):
    rows = "CREATE TABLE r (id int PRIMARY KEY, v int); INSERT INTO r VALUES (1, 0), (2, 0);"
    migrator = Migrator(db.connect(), folder.numbered(PLAIN + MYISAM + rows))
    migrator.migrate()
    folder.write({"2.sql": f"{LOG} UPDATE r SET v = 1 WHERE id = 1; UPDATE r SET v = 2 WHERE id = 2;"})
    app = db.connect(autocommit=False).cursor()
    # The server undoes the smaller transaction, but spares one that wrote to MyISAM unless both did.
    app.execute(f"INSERT INTO t VALUES {'(0), ' * 100}(0)")
    app.execute("INSERT INTO log VALUES (0)")
    app.execute("UPDATE r SET v = 9 WHERE id = 2")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(migrator.migrate)
        wait_for(db, "UPDATE r SET v = 2")
        app.execute("UPDATE r SET v = 9 WHERE id = 1")
        app.execute("COMMIT")
    assert (run.exception().code, db.value("SELECT sum(v) FROM log")) == ("1213", 1)
    assert is_refused(migrator)


def test_a_failed_file_that_left_nothing_stays_atomic_and_just_runs_again(db, folder):
    write = "UPDATE t SET v = v + 1 + (SELECT count(*) FROM log); CALL p();"
    before = f"{MYISAM} CREATE PROCEDURE p() UPDATE t SET v = v * 10;"
    with pytest.raises(StatementError, match="run again"):
        Migrator(db.connect(), folder.numbered(PLAIN, before, write + FAILS)).migrate()
    assert (db.column("SELECT v FROM t"), db.rows("SELECT * FROM sqlmigrate_versions_attempts")) == ([1], [])
    Migrator(db.connect(), folder.numbered(PLAIN, before, write)).migrate()
    assert db.column("SELECT v FROM t") == [20]


@pytest.mark.parametrize(
    ("begin", "undo"),
    [("SAVEPOINT s;", "ROLLBACK TO s;"), ("-- sqlmigrate:no-transaction\nBEGIN;", "ROLLBACK;")],
)
def test_a_file_can_take_back_what_it_did_beside_such_a_write(db, folder, begin, undo):
    before, write = ROUTES["trigger"]
    Migrator(db.connect(), folder.numbered(PLAIN, before, begin + write + undo)).migrate()
    assert (db.column("SELECT v FROM t"), db.column("SELECT v FROM log")) == ([1], [1])


def test_a_resume_does_not_repeat_what_the_files_own_rollback_left(db, folder):
    write = f"-- sqlmigrate:no-transaction\nBEGIN; {LOG} ROLLBACK;"
    with pytest.raises(StatementError):
        Migrator(db.connect(), folder.numbered(MYISAM, write + FAILS)).migrate()
    Migrator(db.connect(), folder.numbered(MYISAM, write)).migrate(resume=True)
    assert db.column("SELECT v FROM log") == [1]


def test_a_write_to_a_temporary_table_leaves_a_plain_rerun_possible(db, folder):
    text = "CREATE TEMPORARY TABLE scratch (v int) ENGINE = MEMORY; INSERT INTO scratch VALUES (1);"
    with pytest.raises(StatementError, match="run again"):
        Migrator(db.connect(), folder.numbered(text + FAILS)).migrate()
    assert len(Migrator(db.connect(), folder.numbered(text)).migrate()) == 1
