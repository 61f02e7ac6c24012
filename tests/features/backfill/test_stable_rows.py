"""A batch acts on one stable set of rows, whatever apps write meanwhile and however the session is set up."""

import threading
import uuid
from contextlib import contextmanager

import pytest

from sqlmigrate_runner import DatabaseError, Migrator, Reporter
from sqlmigrate_runner.database.ledger import Ledger
from sqlmigrate_runner.features.backfill.runner import run_backfills
from sqlmigrate_runner.features.backfill.walk import Pace
from tests.features.backfill.support import COUNT_UP, counters, insert, progress
from tests.support.project import wait_until

SERVERS = ("postgres", "mariadb", "mysql")
HUNDREDFOLD = "-- sqlmigrate:backfill table=acc\nUPDATE acc SET cents = cents * 100 WHERE {batch}"


def walk(connection, folder, reporter=None, **pace):
    with Migrator(connection, folder, reporter=reporter).history() as history:
        return list(run_backfills(history, pace=Pace(**pace)))


@contextmanager
def paused_batch(db, action):
    """Runs `action` with a batch under way: it waits to insert into `gate`, whose row a session holds."""
    holder = db.connect(autocommit=False)
    holder.cursor().execute("INSERT INTO gate VALUES (0)")
    waiting = {
        "postgres": "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND wait_event_type = 'Lock'",
        "mysql": "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() "
        "AND info LIKE 'INSERT INTO gate%'",
    }[db.family]

    def meddle():
        try:
            wait_until(lambda: db.value(waiting), 20)
            action()
        finally:
            holder.rollback()

    thread = threading.Thread(target=meddle)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def impatiently(db, statement):
    """Whether an app's write went through without waiting for the batch."""
    short = "SET lock_timeout = 20" if db.kind == "postgres" else "SET innodb_lock_wait_timeout = 1"
    try:
        db.execute(short, statement)
    except Exception as error:
        assert "timeout" in str(error)
        return False
    return True


@pytest.mark.on(*SERVERS)
@pytest.mark.parametrize("rows", [10, 1200])
def test_a_row_that_an_app_writes_between_the_copy_and_the_delete_is_kept(db, folder, rows):
    db.execute("CREATE TABLE gate (id int PRIMARY KEY)")
    for table in ("orders", "archive"):
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, closed int)")
    insert(db, "orders", (f"{2 * n}, {n % 2}" for n in range(rows)))
    folder.numbered(
        "-- sqlmigrate:backfill table=orders\n"
        "INSERT INTO archive SELECT * FROM orders WHERE closed = 1 AND {batch};\n"
        "INSERT INTO gate SELECT id FROM orders WHERE id = 0 AND {batch};\n"
        "DELETE FROM orders WHERE closed = 1 AND {batch};"
    )

    def write():
        impatiently(db, "UPDATE orders SET closed = 1 WHERE id = 4")
        assert impatiently(db, "INSERT INTO orders VALUES (3, 1)")

    connection = db.connect()
    if db.family == "mysql":
        connection.cursor().execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    with paused_batch(db, write):
        Migrator(connection, folder).migrate()
        walk(connection, folder)
    kept = db.column("SELECT id FROM orders UNION ALL SELECT id FROM archive ORDER BY 1")
    assert kept == sorted([3, *range(0, 2 * rows, 2)])


@pytest.mark.on(*SERVERS)
def test_an_update_of_a_child_between_its_copy_and_its_delete_is_kept(db, folder):
    db.execute("CREATE TABLE gate (id int PRIMARY KEY)", "CREATE TABLE orders (id int PRIMARY KEY)")
    for table in ("items", "archive"):
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v int)")
    insert(db, "orders", range(1200))
    insert(db, "items", (f"{n}, 0" for n in range(1200)))
    ours = "id IN (SELECT id FROM orders WHERE {batch})"
    folder.numbered(
        f"-- sqlmigrate:backfill table=orders\nINSERT INTO archive SELECT * FROM items WHERE {ours};\n"
        f"INSERT INTO gate SELECT id FROM orders WHERE id = 0 AND {{batch}};\nDELETE FROM items WHERE {ours};"
    )
    written = []
    Migrator(db.connect(), folder).migrate()
    with paused_batch(db, lambda: written.append(impatiently(db, "UPDATE items SET v = 1 WHERE id = 0"))):
        walk(db.connect(), folder)
    assert db.rows("SELECT count(*), sum(v) FROM archive") == [(1200, written[0])]


def test_a_change_that_reads_what_it_sets_reaches_only_the_rows_that_migrate_found(db, folder):
    db.execute("CREATE TABLE acc (id char(36) NOT NULL PRIMARY KEY, cents int)")
    ids = (f"'{uuid.uuid5(uuid.NAMESPACE_OID, str(n))}'" for n in range(9000))
    insert(db, "acc", (f"{next(ids)}, 1" for _ in range(2500)))
    Migrator(db.connect(), folder.numbered(HUNDREDFOLD)).migrate()

    class Inserting(Reporter):
        def progress(self, activity, fraction=None):
            if activity.startswith("Backfill"):
                insert(db, "acc", (f"{next(ids)}, 7" for _ in range(20)))

    insert(db, "acc", (f"{next(ids)}, 7" for _ in range(50)))
    db.execute("DELETE FROM acc WHERE id LIKE 'a%' AND cents = 1")
    before = db.value("SELECT count(*) FROM acc WHERE cents = 1")
    walk(db.connect(), folder, Inserting())
    assert sorted(db.column("SELECT DISTINCT cents FROM acc")) == [7, 100]
    assert db.value("SELECT count(*) FROM acc WHERE cents = 100") == before
    assert db.value("SELECT count(*) FROM sqlmigrate_versions_facts") == 0


@pytest.mark.on("sqlite")
def test_rows_that_a_backfill_adds_to_its_own_table_are_not_walked(db, folder, do):
    db.execute("CREATE TABLE t (id text PRIMARY KEY)")
    insert(db, "t", (f"'{n}'" for n in range(1500)))
    folder.numbered("-- sqlmigrate:backfill table=t\nINSERT INTO t SELECT '8x' || id FROM t WHERE {batch}")
    do("migrate").expect(0)
    do("backfill", "run").expect(0)
    assert db.value("SELECT count(*) FROM t") == 3000


@pytest.mark.on("sqlite")
def test_a_restart_is_not_advised_where_it_would_repeat_the_change(db, folder, do):
    counters(db)
    folder.numbered(COUNT_UP)
    do("migrate").expect(0)
    db.execute("INSERT INTO counters (id) VALUES (2)")
    assert "would repeat its change" in do("backfill", "run").expect(1).stderr
    db.execute("UPDATE counters SET n = 1 WHERE id = 2")
    do("backfill", "run").expect(0)
    assert db.column("SELECT DISTINCT n FROM counters") == [1]


@pytest.mark.on("postgres")
def test_a_small_table_is_changed_once_when_the_version_table_is_locked_just_after_the_commit(db, folder, monkeypatch):
    db.execute("CREATE TABLE acc (id int PRIMARY KEY, cents int)", "INSERT INTO acc VALUES (1, 1)")
    backup, make_durable = db.connect(autocommit=False), Ledger.make_durable

    def blocked_once(ledger, record):
        monkeypatch.undo()
        backup.execute("LOCK TABLE sqlmigrate_versions IN SHARE MODE")
        try:
            make_durable(ledger, record)
        finally:
            backup.rollback()

    monkeypatch.setattr(Ledger, "make_durable", blocked_once)
    slowly = HUNDREDFOLD.replace("WHERE", "WHERE pg_sleep(0.3) IS NOT NULL AND")
    migrator = Migrator(db.connect(options="-c lock_timeout=50"), folder.numbered(slowly))
    with pytest.raises(DatabaseError, match="lock timeout"):
        migrator.migrate()
    migrator.migrate()
    assert (db.versions(), db.value("SELECT cents FROM acc")) == (["1.0.0"], 100)


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("rows", [10, 1200])
def test_sql_safe_updates_is_lifted_for_the_batches_only(db, folder, rows):
    counters(db, rows)
    connection = db.connect()
    connection.cursor().execute("SET sql_safe_updates = 1, sql_select_limit = 500")
    Migrator(connection, folder.numbered(COUNT_UP)).migrate()
    walk(connection, folder)
    cursor = connection.cursor()
    cursor.execute("SELECT @@sql_safe_updates")
    assert (cursor.fetchone()[0], progress(db)) == (1, ("done", rows))


@pytest.mark.on("mariadb")
def test_a_row_that_is_being_updated_is_waited_for_under_snapshot_isolation(db, folder):
    counters(db)
    connection, app = db.connect(), db.connect(autocommit=False)
    connection.cursor().execute("SET innodb_snapshot_isolation = ON")
    Migrator(connection, folder.numbered(COUNT_UP)).migrate()
    app.cursor().execute("UPDATE counters SET m = 1 WHERE id = 0")

    def commit_once_awaited():
        waits = "SELECT count(*) FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'"
        wait_until(lambda: progress(db)[1] == 30 and not threading.Event().wait(0.15) and db.value(waits), 20)
        app.commit()

    thread = threading.Thread(target=commit_once_awaited)
    thread.start()
    walk(connection, folder)
    thread.join()
    assert db.rows("SELECT sum(n), sum(m) FROM counters") == [(1500, 1)]


@pytest.fixture
def summer_time(db):
    """The name of a zone whose clocks go back from +02:00 to +01:00 at 1,729,990,800 s."""
    if not db.value("SELECT count(*) FROM mysql.time_zone_name WHERE name = 'Test/Autumn'"):
        db.execute(
            "REPLACE INTO mysql.time_zone VALUES (9001, 'N')",
            "REPLACE INTO mysql.time_zone_transition_type VALUES (9001, 0, 3600, 0, 'W'), (9001, 1, 7200, 1, 'S')",
            "REPLACE INTO mysql.time_zone_transition VALUES (9001, 1711846800, 1), (9001, 1729990800, 0)",
            "REPLACE INTO mysql.time_zone_name VALUES ('Test/Autumn', 9001)",
        )
    return "Test/Autumn"


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("key", ["at", "at, part", "part, at"])
def test_each_row_is_walked_once_where_the_clocks_go_back(db, folder, summer_time, key):
    columns = f"at timestamp(3) NOT NULL, part int NOT NULL, n int DEFAULT 0, hour int, PRIMARY KEY ({key})"
    db.execute(f"CREATE TABLE events ({columns})", "CREATE TABLE copies (seconds decimal(16, 3))")
    rows = ", ".join(f"(FROM_UNIXTIME({1729990800 + n * 14.5}), {n % 2})" for n in range(-1000, 1000))
    db.execute("SET time_zone = '+00:00'", f"INSERT INTO events (at, part) VALUES {rows}")
    statements = (
        "UPDATE events SET n = n + 1",
        "UPDATE events SET hour = HOUR(at)",
        "INSERT INTO copies SELECT UNIX_TIMESTAMP(at) FROM events",
    )
    folder.numbered(*(f"-- sqlmigrate:backfill table=events\n{each} WHERE {{batch}}" for each in statements))
    connection = db.connect()
    connection.cursor().execute(f"SET time_zone = '{summer_time}'")
    Migrator(connection, folder).migrate()
    walk(connection, folder, batch_seconds=0.02)
    assert db.rows("SELECT count(*), count(DISTINCT seconds) FROM copies") == [(2000, 2000)]
    wrong = "SELECT count(*) FROM events WHERE n <> 1 OR NOT hour <=> HOUR(at)"
    assert db.rows(f"SET time_zone = '{summer_time}'", wrong) == [(0,)]


@pytest.mark.on("mariadb")
def test_a_write_that_no_rollback_undoes_is_refused(db, folder, do):
    counters(db)
    db.execute("CREATE TABLE log (id bigint) ENGINE = MyISAM")
    folder.numbered("-- sqlmigrate:backfill table=counters\nINSERT INTO log SELECT id FROM counters WHERE {batch}")
    assert "log has no transactions" in do("migrate").expect(1).stderr
    folder.numbered(COUNT_UP.replace("n + 1", "1 + (SELECT count(*) FROM log)"))
    db.execute("CREATE TRIGGER logs AFTER UPDATE ON counters FOR EACH ROW INSERT INTO log VALUES (NEW.id)")
    assert "log has no transactions" in do("migrate").expect(1).stderr
    db.execute("DROP TRIGGER logs")
    do("migrate").expect(0)


@pytest.mark.on("postgres")
def test_a_copy_that_triggers_could_miss_needs_a_verify(db, folder, do):
    counters(db, 10)
    db.execute(
        f"ALTER DATABASE {db.name} SET default_transaction_isolation = 'repeatable read'",
        "CREATE TABLE copies (id bigint)",
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO copies VALUES (NEW.id); END'",
        "CREATE TRIGGER f AFTER INSERT ON counters FOR EACH ROW EXECUTE FUNCTION f()",
    )
    copy = "-- sqlmigrate:backfill table=counters\nINSERT INTO copies SELECT id FROM counters WHERE {batch}"
    folder.numbered(copy)
    assert "a trigger can miss a row" in do("migrate").expect(1).stderr
    folder.numbered(f"-- sqlmigrate:verify SELECT count(*) - (SELECT count(*) FROM copies) FROM counters\n{copy}")
    do("migrate").expect(0)


@pytest.mark.parametrize(("choice", "cents"), [("--keep-written", 555), ("--dual-write-deployed", 55500)])
def test_a_value_that_an_app_has_written_since_is_changed_only_if_the_user_says_so(db, folder, do, choice, cents):
    db.execute("CREATE TABLE acc (id int PRIMARY KEY, cents int, seen int)")
    insert(db, "acc", (f"{n}, nullif({n % 2}, 0), 0" for n in range(1200)))
    folder.numbered(HUNDREDFOLD)
    do("migrate").expect(0)
    db.execute("UPDATE acc SET seen = 1", "UPDATE acc SET cents = 555 WHERE id IN (700, 1101)")
    for _ in range(2):
        assert "700" in do("backfill", "run").expect(3).stderr
    do("backfill", "run", choice).expect(0)
    assert db.rows("SELECT cents, count(*) FROM acc WHERE cents > 0 GROUP BY 1 ORDER BY 1") == [(100, 599), (cents, 2)]


@pytest.mark.on("postgres", "mariadb")
def test_another_time_zone_is_not_taken_for_an_apps_write(db, folder):
    kind, zone = ("timestamptz", "TIME ZONE") if db.kind == "postgres" else ("timestamp", "time_zone =")
    db.execute(f"CREATE TABLE t (id {kind} PRIMARY KEY, at {kind} NULL)")
    insert(db, "t", (f"'2024-01-01 00:{n // 60}:{n % 60}', '2024-01-01'" for n in range(1200)))
    folder.numbered("-- sqlmigrate:backfill table=t\nUPDATE t SET at = at + INTERVAL '1' DAY WHERE {batch}")
    connection = db.connect()
    Migrator(connection, folder).migrate()
    connection.cursor().execute(f"SET {zone} '+05:00'")
    walk(connection, folder)
    assert db.value("SELECT count(*) FROM t WHERE at = '2024-01-02'") == 1200
