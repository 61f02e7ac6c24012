"""The migration lock, between real processes."""

import hashlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import LockError, Migrator, Reporter
from tests.support import servers
from tests.support.project import SHELL, finish, shell, start, wait_until

ON_SERVERS = ("postgres", "mariadb", "mysql")


def counting(folder, files=8):
    return folder.numbered("CREATE TABLE log (n int);", *(f"INSERT INTO log VALUES ({n});" for n in range(files)))


def runner(url, folder, *options):
    return start([*SHELL, "migrate", "--url", url, "--dir", folder, *options])


def race(db, url, folder, count, files=8):
    results = [finish(process).expect(0) for process in [runner(url, folder) for _ in range(count)]]
    assert sorted(db.column("SELECT n FROM log")) == list(range(files))
    assert sum(result.stdout.count("Applied") for result in results) == len(db.versions())


def holder(db, folder, seconds=60):
    """A runner that is inside its second file, which is quick once `log` has a row."""
    waiting = {"postgres": "SELECT pg_sleep({})", "mysql": "SELECT SLEEP({})"}.get(db.family)
    slow = waiting.format(seconds) if waiting else db.sleep(seconds)
    folder.numbered("CREATE TABLE log (n int);", f"INSERT INTO log VALUES (1);\n{slow};")
    process = runner(db.url, folder)
    if db.kind == "sqlite":
        wait_until(lambda: "1.0.0.sql" in process.stdout.readline())
    else:
        busy = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
        if db.family == "mysql":
            busy = "information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'"
        wait_until(lambda: db.value(f"SELECT count(*) FROM {busy}"))
    return process


def test_sixteen_runners_apply_each_file_once(db, folder):
    race(db, db.url, counting(folder), 16)


@pytest.mark.on("postgres")
def test_behind_a_pooler_each_file_is_applied_once_and_nothing_is_left_behind(db, pooled_url, folder):
    counting(folder, 30).write({"1.5.0.sql": "SET work_mem = '77MB'; SET search_path = ''; CREATE TEMP TABLE x ();"})
    race(db, pooled_url, folder, 8, 30)
    here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    assert db.value(f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND {here}") == 0
    with pytest.importorskip("psycopg").connect(pooled_url, autocommit=True, prepare_threshold=None) as pooled:
        assert {pooled.execute("SHOW work_mem").fetchone()[0] for _ in range(12)} == {"4MB"}


@pytest.mark.on("postgres")
def test_work_outside_a_transaction_is_refused_behind_a_pooler_unless_it_keeps_sessions(db, pooled_url, folder):
    folder.numbered("CREATE TABLE t (v int);", "CREATE INDEX CONCURRENTLY i ON t (v);")
    assert "connect to PostgreSQL directly" in shell("migrate", "--url", pooled_url, "--dir", folder).expect(1).stderr
    with servers.PgBouncer(db.url, "session") as bouncer:
        shell("migrate", "--url", bouncer.url_for(db.url), "--dir", folder, "--session-pooling").expect(0)
    assert db.versions() == ["1.0.0", "2.0.0"]


@pytest.mark.on("postgres", "sqlite")
def test_work_outside_a_transaction_runs_once_while_others_wait(db, folder):
    alone = "CREATE INDEX CONCURRENTLY i ON log (n);" if db.kind == "postgres" else "VACUUM;"
    stepwise = f"-- sqlmigrate:no-transaction\nINSERT INTO log VALUES (0);\n{db.sleep(1)};\n{alone}"
    race(db, db.url, folder.numbered("CREATE TABLE log (n int);", stepwise, "VACUUM;"), 5, 1)


def test_a_waiter_says_whom_it_waits_for_and_takes_over_after_a_kill(db, folder, tmp_path):
    first = holder(db, folder, 4 if db.family == "mysql" else 60)
    quick = type(folder)(tmp_path / "quick").numbered("CREATE TABLE log (n int);", "INSERT INTO log VALUES (1);")
    second = runner(db.url, quick)
    assert ("another connection" if db.kind == "sqlite" else db.user) in second.stderr.readline()
    first.kill()
    finish(first)
    finish(second).expect(0)
    assert db.column("SELECT n FROM log") == [1]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.on("sqlite", "postgres", "mariadb")
def test_a_signal_stops_a_long_statement(db, folder, number, code):
    process = holder(db, folder, 600)
    process.send_signal(number)
    assert "Traceback" not in finish(process, timeout=30).expect(code).stderr
    assert (db.versions(), db.rows("SELECT * FROM log")) == (["1.0.0"], [])


@pytest.mark.on(*ON_SERVERS)
def test_a_timeout_is_optional_and_other_tables_do_not_wait(db, folder, tmp_path):
    process = holder(db, folder)
    try:
        with pytest.raises(LockError, match="still held by session"):
            Migrator(db.connect(), folder, lock_timeout=0.3).migrate()
        other = type(folder)(tmp_path / "other").numbered("CREATE TABLE other (n int);")
        assert len(Migrator(db.connect(), other, table="x" * 48, lock_timeout=0).migrate()) == 1
    finally:
        process.kill()
        finish(process)


@pytest.mark.on(*ON_SERVERS)
def test_with_nothing_pending_a_start_still_waits_for_a_runner_at_work(db, folder):
    Migrator(db.connect(), counting(folder, 1)).migrate()
    with Migrator(db.connect(), folder).locked(), pytest.raises(LockError, match="still held"):
        Migrator(db.connect(), folder, lock_timeout=0).migrate()


@pytest.mark.on(*ON_SERVERS)
def test_the_timeout_holds_when_the_holder_has_locked_the_version_table_too(db, folder):
    Migrator(db.connect(), counting(folder, 1)).migrate()
    lock = "BEGIN; LOCK sqlmigrate_versions" if db.kind == "postgres" else "LOCK TABLES sqlmigrate_versions WRITE"
    with Migrator(db.connect(), folder).locked():
        db.connect().cursor().execute(lock)
        done = shell("migrate", "--url", db.url, "--dir", folder, "--lock-timeout", "0")
    assert "still held" in done.expect(1).output


@pytest.mark.on(*ON_SERVERS)
def test_starts_with_nothing_pending_never_wait_for_each_other(db, folder):
    Migrator(db.connect(), counting(folder, 1)).migrate()
    migrators = [Migrator(db.connect(), folder, lock_timeout=0) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda each: [each.migrate() for _ in range(25)], migrators)) == [[[]] * 25] * 8


@pytest.mark.on(*ON_SERVERS)
def test_a_start_sees_the_repair_that_it_waited_for(db, folder):
    Migrator(db.connect(), counting(folder, 1)).migrate()
    folder.write({"2.0.0.sql": "-- edited"})
    notices, reporter = [], Reporter()
    reporter.notice = notices.append
    with ThreadPoolExecutor(1) as thread:
        with Migrator(db.connect(), folder).locked():
            waiter = thread.submit(Migrator(db.connect(), folder, reporter=reporter).migrate)
            wait_until(lambda: notices)
            edited = hashlib.sha256(b"-- edited").hexdigest()
            db.execute(f"UPDATE sqlmigrate_versions SET checksum = '{edited}' WHERE version = '2.0.0'")
        assert waiter.result() == []


@pytest.mark.on("mariadb", "mysql")
def test_the_named_lock_has_the_documented_name(db, folder):
    db.connect().cursor().execute(f"SELECT GET_LOCK('{db.name}.sqlmigrate_versions.migration', 0)")
    with pytest.raises(LockError):
        Migrator(db.connect(), folder, lock_timeout=0).migrate()
    assert db.all_tables() == set()


@pytest.mark.on(*ON_SERVERS)
def test_a_file_that_drops_the_lock_is_not_recorded(db, folder):
    drop = "SELECT pg_advisory_unlock_all();" if db.kind == "postgres" else "DO RELEASE_ALL_LOCKS();"
    with pytest.raises(LockError, match=r"2\.0\.0\.sql: the migration lock was lost"):
        Migrator(
            db.connect(), folder.numbered("CREATE TABLE t (v int);", f"INSERT INTO t VALUES (1); {drop}")
        ).migrate()
    assert (db.versions(), db.rows("SELECT * FROM t")) == (["1.0.0"], [])
