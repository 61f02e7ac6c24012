"""Writes that reach a table without transactions, on MySQL and MariaDB."""

import pytest

from sqlmigrate_runner import Migrator, PartlyApplied, StatementError

pytestmark = pytest.mark.on("mariadb", "mysql")

TABLES = "CREATE TABLE log (v int) ENGINE = MyISAM; CREATE TABLE t (v int); INSERT INTO t VALUES (1);"
LOG = "INSERT INTO log VALUES (1)"
FAILS = "SELECT * FROM nowhere;"
FUNCTION = f"CREATE FUNCTION noted() RETURNS int DETERMINISTIC BEGIN {LOG}; RETURN 1; END;"


def trigger(event, body, on="t"):
    return f"CREATE TRIGGER on_{on} AFTER {event} ON {on} FOR EACH ROW {body};"


def is_written_once(db, folder, before, write, log="log", driver=None):
    def migrate(ending, **options):
        Migrator(db.connect(driver), folder.numbered(TABLES, before, f"{write};\n{ending}")).migrate(**options)

    with pytest.raises(StatementError, match="nowhere"):
        migrate(FAILS)
    with pytest.raises(PartlyApplied):
        migrate("")
    migrate("", resume=True)
    return db.value(f"SELECT count(*) FROM {log}") == 1


ROUTES = {
    "trigger": (trigger("INSERT", LOG), "INSERT INTO t VALUES (2)"),
    "comments": (trigger("UPDATE", "BEGIN -- it's kept\n insert /* a */\n `log` set v = 1; END"), "UPDATE t SET v = 2"),
    "view": ("CREATE VIEW lately AS SELECT v FROM log;", "INSERT INTO lately VALUES (1)"),
    "view and trigger": (trigger("DELETE", LOG) + "CREATE VIEW w AS SELECT v FROM t;", "DELETE FROM w WHERE v = 1"),
    "two triggers": (
        "CREATE TABLE u (v int);" + trigger("UPDATE", "INSERT INTO u VALUES (1)") + trigger("INSERT", LOG, on="u"),
        "UPDATE (SELECT 1 AS v) AS one JOIN t USING (v) SET t.v = 2",
    ),
    "procedure": (f"CREATE PROCEDURE note() {LOG};" + trigger("INSERT", "CALL note"), "INSERT INTO t VALUES (2)"),
    "call": (f"CREATE PROCEDURE a() {LOG}; CREATE PROCEDURE b() CALL a();", "CALL `b` ()"),
    "odd name": (f"CREATE PROCEDURE `add-log`() {LOG};", "CALL`add-log`"),
    "ANSI_QUOTES": (FUNCTION, 'SET sql_mode = ANSI_QUOTES; SELECT "noted"()'),
    "verb in a string": (
        trigger("INSERT", f'BEGIN SET @did = "insert"; {LOG}; SET @to = "log"; END'),
        "INSERT INTO t VALUES (2)",
    ),
    "priority": ("DO 0;", "INSERT HIGH_PRIORITY INTO log VALUES (1)"),
    "select limit": (
        f"CREATE FUNCTION a() RETURNS int NO SQL RETURN 1; {FUNCTION}",
        "SET sql_select_limit = 1; DO noted()",
    ),
    "function": (FUNCTION, "SELECT Noted()"),
    "late function": (FUNCTION, f"INSERT INTO t VALUES {'(1), ' * 10_000}(noted ())"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_rerun_does_not_repeat_an_indirect_write(db, folder, route):
    assert is_written_once(db, folder, *ROUTES[route])


@pytest.mark.parametrize("driver", ["pymysql", "MySQLdb"])
def test_definitions_are_read_whatever_names_the_file_sets(db, folder, driver):
    before = trigger("INSERT", "INSERT INTO log VALUES (length('café'))")
    assert is_written_once(db, folder, before, "SET NAMES latin1; INSERT INTO t VALUES (2)", driver=driver)


def test_routines_that_are_not_called_are_not_read_for_each_file(db, folder):
    db.execute(f"CREATE PROCEDURE large() DO '{'x' * 500_000}'")
    connection = db.connect()
    files = ["CREATE PROCEDURE p() DELETE FROM t; CALL p(); DROP PROCEDURE p;"] * 10
    Migrator(connection, folder.numbered(TABLES, *files)).migrate()
    with connection.cursor() as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Bytes_sent'")
        # The record for `drift` reads it before and after the run.
        assert int(cursor.fetchone()[1]) < 5 * 500_000


def test_a_procedure_that_fails_after_such_a_write_is_in_doubt(db, folder):
    folder.numbered(TABLES, f"CREATE PROCEDURE p() BEGIN {LOG}; {FAILS} END;", "CALL p();")
    with pytest.raises(StatementError, match="--outcome"):
        Migrator(db.connect(), folder).migrate()
    with pytest.raises(PartlyApplied):
        Migrator(db.connect(), folder).migrate()
    assert db.value("SELECT count(*) FROM log") == 1


@pytest.mark.parametrize("write", ["INSERT INTO {}.near VALUES (1)", "CALL {}.p()"])
def test_a_rerun_does_not_repeat_a_write_to_another_database(db, make_db, folder, write):
    other = make_db(db.kind)
    other.execute("CREATE TABLE far (v int) ENGINE = MyISAM", "CREATE TABLE near (v int)")
    other.execute(trigger("INSERT", "INSERT INTO far VALUES (1)", on="near"))
    other.execute("CREATE PROCEDURE p() INSERT INTO far VALUES (1)")
    assert is_written_once(db, folder, "DO 0;", write.format(other.name), f"{other.name}.far")


@pytest.mark.parametrize(
    ("before", "write"),
    [
        (trigger("UPDATE", "SET @rows = (SELECT count(*) FROM log)"), "UPDATE t SET v = 2"),
        (FUNCTION, "UPDATE t SET v = 2 + (SELECT count(*) FROM log)"),
        ("CREATE PROCEDURE p() UPDATE t SET v = 2 + (SELECT count(*) FROM log);", "CALL p()"),
        ("DO 0;", "DELETE FROM t WHERE v NOT IN (SELECT v FROM log)"),
        ("DO 0;", "UPDATE t SET v = length('Update available 🎉')"),
        ("DO 0;", "REPLACE INTO t VALUES (length('delete the log'))"),
    ],
)
def test_a_file_that_only_reads_such_a_table_stays_atomic(db, folder, before, write):
    with pytest.raises(StatementError, match="nowhere"):
        Migrator(db.connect(), folder.numbered(TABLES, before, f"{write};\n{FAILS}")).migrate()
    assert db.column("SELECT v FROM t") == [1]


@pytest.mark.parametrize(
    ("begin", "undo"),
    [("SAVEPOINT s;", "ROLLBACK TO s;"), ("-- sqlmigrate:no-transaction\nBEGIN;", "ROLLBACK;")],
)
def test_a_file_can_take_back_what_it_did_beside_such_a_write(db, folder, begin, undo):
    folder.numbered(TABLES, trigger("UPDATE", LOG), f"{begin} UPDATE t SET v = 2; {undo}")
    Migrator(db.connect(), folder).migrate()
    assert (db.column("SELECT v FROM t"), db.column("SELECT v FROM log")) == ([1], [1])


def test_a_rerun_does_not_repeat_what_the_files_own_rollback_left(db, folder):
    assert is_written_once(db, folder, "DO 0;", f"-- sqlmigrate:no-transaction\nBEGIN; {LOG}; ROLLBACK")


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    "write",
    [
        "SET @sql = CONCAT('INSERT INTO l', 'og VALUES (1)'); PREPARE s FROM @sql; EXECUTE s",
        "UPDATE t SET v = 2; INSERT INTO log VALUES (ROW_COUNT())",
        f"SAVEPOINT s; {LOG}",
    ],
)
def test_a_write_that_only_the_rollback_reveals_stops_a_plain_rerun(db, folder, write, which):
    folder.numbered(TABLES, f"{write};\n{FAILS}")
    with pytest.raises(StatementError, match="could not roll back"):
        Migrator(db.connect(db.drivers[which]), folder).migrate()
    with pytest.raises(PartlyApplied):
        Migrator(db.connect(), folder).migrate()
    assert db.value("SELECT count(*) FROM log") == 1


def test_a_write_to_a_temporary_table_leaves_a_plain_rerun_possible(db, folder):
    text = "CREATE TEMPORARY TABLE scratch (v int) ENGINE = MEMORY; INSERT INTO scratch VALUES (1);"
    with pytest.raises(StatementError, match="run again"):
        Migrator(db.connect(), folder.numbered(text + FAILS)).migrate()
    assert len(Migrator(db.connect(), folder.numbered(text)).migrate()) == 1
