import signal
import threading
import uuid
from datetime import datetime, timedelta

import pytest

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.features.backfill.runner import run_backfills
from tests.features.backfill.support import COUNT_UP, commands, counters, insert, progress
from tests.support.project import SHELL, finish, start, wait_until

SLOWLY = ("--batch-seconds", "0.0002", "--pause", "0.02")


@pytest.fixture
def queued(db, folder, do):
    counters(db)
    folder.numbered(COUNT_UP)
    assert "Queued" in do("migrate").expect(0).stderr


def runner(db, folder, *options):
    return start([*SHELL, "backfill", "run", *options, "--url", db.url, "--dir", folder])


def counts(db):
    return db.column("SELECT DISTINCT n FROM counters")


def test_migrate_queues_and_run_completes(db, do, queued):
    assert (db.versions(), counts(db)) == (["1.0.0"], [0])
    assert "queued" in do("status", "--check").expect(3).stdout
    assert "complete, 1,500 rows" in do("backfill", "run").expect(0).stdout
    do("status", "--check").expect(0)
    assert "No backfill is waiting" in do("backfill", "run").expect(0).stdout
    assert counts(db) == [1]
    do("backfill", "run", "--restart").expect(0)
    assert counts(db) == [2]


def keys(db):
    times = [datetime(2024, 3, 31) + timedelta(seconds=n * 7.000001) for n in range(1100)]
    words = [f"{('a', 'B', 'é', '%s', '?', chr(39) * 2, 'Z z', '😀')[n % 8]}{n}" for n in range(1100)]
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, str(n)) for n in range(1100)]
    binary = "'\\x{}'" if db.kind == "postgres" else "X'{}'"
    collated = {"postgres": 'text COLLATE "C"', "sqlite": "text COLLATE NOCASE"}
    yield collated.get(db.kind, "varchar(40) COLLATE utf8mb4_unicode_ci"), [f"'{word}'" for word in words]
    yield "uuid" if db.kind in ("postgres", "mariadb") else "char(36)", [f"'{id}'" for id in ids]
    yield {"postgres": "bytea", "sqlite": "blob"}.get(db.kind, "binary(16)"), [binary.format(id.hex) for id in ids]
    yield "timestamptz" if db.kind == "postgres" else "timestamp(6)", [f"'{time}'" for time in times]
    yield "float", [repr(n / 7) for n in range(1100)]
    if db.family == "mysql":
        yield "varchar(40) CHARACTER SET latin1", [f"'{'aÉü'[n % 3]}{n}'" for n in range(1100)]


@pytest.mark.parametrize("value", ["n + 1", "1"], ids=["listed", "in ranges"])
def test_every_kind_of_key_is_walked_exactly_once(db, folder, do, value):
    group = "enum('z', 'm', 'a')" if db.family == "mysql" else "varchar(5)"
    tables = []
    for number, (type, values) in enumerate(keys(db)):
        db.execute(f"CREATE TABLE t{number} (k {type} NOT NULL PRIMARY KEY, n int DEFAULT 0)")
        insert(db, f"t{number} (k)", values)
        tables.append(f"t{number}")
    db.execute(f"CREATE TABLE pairs (a int, b {group}, c date, n int DEFAULT 0, PRIMARY KEY (b, a, c))")
    insert(db, "pairs (a, b, c)", (f"{n // 30}, '{'zma'[n % 3]}', '2024-01-{n % 10 + 1:02}'" for n in range(1100)))
    tables.append("pairs")
    folder.numbered(*(f"-- sqlmigrate:backfill table={t}\nUPDATE {t} SET n = {value} WHERE {{batch}}" for t in tables))
    do("migrate").expect(0)
    done = do("backfill", "run", "--json").expect(0).json["backfills"]
    assert [each["rows_done"] for each in done] == [1100] * len(tables)
    assert [db.column(f"SELECT DISTINCT n FROM {table}") for table in tables] == [[1]] * len(tables)


def test_after_a_kill_and_an_interrupt_two_runners_do_each_row_once(db, folder, queued):
    for number, code in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        process, before = runner(db, folder, *SLOWLY), progress(db)[1]
        wait_until(lambda: progress(db)[1] > before)  # noqa: B023
        process.send_signal(number)
        assert "Traceback" not in finish(process).expect(code).stderr
    assert db.value("SELECT sum(n) FROM counters") == progress(db)[1] < 1500
    for process in [runner(db, folder, "--batch-seconds", "0.004", "--pause", "0.02") for _ in range(2)]:
        finish(process).expect(0)
    assert (counts(db), progress(db)) == ([1], ("done", 1500))


def test_it_ends_under_steady_inserts_and_outside_the_migration_lock(db, folder, do, queued):
    stop = threading.Event()

    def keep_inserting():
        cursor, key = db.connect().cursor(), 10**7
        while not stop.wait(0.002):
            cursor.execute(f"INSERT INTO counters (id, n) VALUES ({(key := key + 1)}, 1)")

    writer = threading.Thread(target=keep_inserting)
    with Migrator(db.connect(), folder).locked():
        writer.start()
        try:
            do("backfill", "run").expect(0)
        finally:
            stop.set()
            writer.join()
    assert db.column("SELECT DISTINCT n FROM counters WHERE id < 10000000") == [1]


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_a_batch_gives_way_where_it_would_deadlock_with_an_app(db, folder, queued):
    app = db.connect(autocommit=False)
    app.cursor().execute(f"UPDATE counters SET m = 1 WHERE id = {700**2 - 900}")
    process = runner(db, folder)
    wait_until(lambda: progress(db)[1] == 700, 20)
    app.cursor().execute(f"UPDATE counters SET m = 1 WHERE id = {699**2 - 900}")
    app.commit()
    finish(process).expect(0)
    assert (counts(db), db.value("SELECT sum(m) FROM counters")) == ([1], 2)


def test_failed_verification_exits_1_until_a_restart_mends_it(db, folder, do):
    counters(db)
    folder.numbered(COUNT_UP.replace("WHERE {batch}", "WHERE n = 0 AND m IS NULL AND {batch}"))
    db.execute("UPDATE counters SET m = 1 WHERE id = 0")
    do("migrate").expect(0)
    assert "returned 1, not 0" in do("backfill", "run").expect(1).stderr
    db.execute("UPDATE counters SET m = NULL")
    do("backfill", "run").expect(1)
    do("backfill", "run", "--restart").expect(0)
    do("backfill", "status").expect(0)
    db.execute("UPDATE counters SET n = 0 WHERE id < 0")
    assert "returned 30, not 0" in do("backfill", "status").expect(1).stdout


@pytest.mark.on("sqlite", "postgres", "mariadb")
def test_every_driver_sends_the_sql_untouched_and_gets_its_session_back(db, folder):
    setting, read = {
        "postgres": ("SET app.mark = '7'", "nullif(current_setting('app.mark', true), '')::int"),
        "mysql": ("SET @mark = 7", "@mark"),
        "sqlite": ("PRAGMA cache_size = 7", "nullif((SELECT cache_size FROM pragma_cache_size), -2000)"),
    }[db.family]
    counters(db)
    for number, driver in enumerate(db.drivers, 1):
        text = f"""-- sqlmigrate:backfill table=counters
            -- sqlmigrate:verify SELECT count(*) FROM counters WHERE n <> {number} * coalesce({read}, 0) OR '%s?' = '';
            UPDATE counters c SET n = n + {read} WHERE '%s ? {{batch}}' LIKE '%?%' AND {{batch}};"""
        folder.write({f"{number}.sql": text.replace("counters c", "counters AS c")})
        connection = db.connect(driver)
        migrator = Migrator(connection, folder, session_sql=setting)
        migrator.migrate()
        with migrator.history() as history:
            assert [each.state for each in run_backfills(history)] == ["done"]
        cursor = connection.cursor()
        cursor.execute(f"SELECT {read}")
        assert (counts(db), cursor.fetchone()[0]) == ([7 * number], None)


@pytest.mark.on("postgres")
def test_it_works_behind_a_pooler(db, folder, pooled_url):
    do, elsewhere = commands(pooled_url, folder), ("--session-sql", "SET search_path = other")
    db.execute("CREATE SCHEMA other", "CREATE TABLE other.counters (id int PRIMARY KEY, n int DEFAULT 0)")
    db.execute("INSERT INTO other.counters SELECT generate_series(1, 3000)")
    folder.numbered(COUNT_UP, "-- sqlmigrate:after-backfill 1\nCREATE TABLE afterwards (id int)")
    do("migrate", *elsewhere).expect(3)
    do("backfill", "run", *elsewhere).expect(0)
    do("migrate", *elsewhere).expect(0)
    assert db.column("SELECT DISTINCT n FROM other.counters") == [1]
    with db._connect("psycopg", port=int(pooled_url.split(":")[-1].split("/")[0])) as other:
        assert {other.execute("SHOW search_path").fetchone()[0] for _ in range(8)} == {'"$user", public'}


@pytest.mark.on("sqlite", "postgres")
def test_a_failing_batch_names_its_line_and_keeps_the_earlier_ones(db, folder, do):
    counters(db)
    folder.numbered(COUNT_UP.replace("n + 1", "CASE WHEN id < 1000000 THEN n + 1 END"))
    do("migrate").expect(0)
    assert "1.0.0.sql:3" in do("backfill", "run").expect(1).stderr
    assert db.value("SELECT sum(n) FROM counters") == progress(db)[1] > 0
    assert "rows/s" in do("backfill", "status").expect(0).stdout
    folder.numbered(COUNT_UP)
    assert "was edited" in do("backfill", "run").expect(1).stderr
    do("repair", "1").expect(0)
    do("backfill", "run").expect(0)
    assert counts(db) == [1]


@pytest.mark.on("sqlite")
def test_a_long_reader_does_not_shrink_the_batches(db, folder, do):
    counters(db)
    db.execute("CREATE TABLE starts (start int)")
    start = "(SELECT rows_done FROM sqlmigrate_versions_backfills)"
    folder.numbered(
        f"-- sqlmigrate:backfill table=counters\nINSERT INTO starts SELECT {start} FROM counters WHERE {{batch}}"
    )
    do("migrate").expect(0)
    reader = db.connect()
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM counters").fetchall()
    process = runner(db, folder)
    assert "retrying" in process.stderr.readline()
    reader.execute("COMMIT")
    finish(process).expect(0)
    assert db.value("SELECT count(*) FROM starts WHERE start = 0") == 100
