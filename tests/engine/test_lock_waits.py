"""A migration that waits for a table does not make the app wait behind it.

Nothing is timed here: the app's queries carry a lock timeout, and tests/benchmarks measures the stalls.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import DatabaseError, Migrator, Reporter
from tests.support import databases, servers
from tests.support.project import wait_until

TABLES = "CREATE TABLE t (v int); CREATE TABLE log (v int); INSERT INTO t VALUES (1);"
PATIENCE = {"postgres": "SET lock_timeout = '3s'", "mysql": "SET lock_wait_timeout = 4", "sqlite": "SELECT 1"}


class Notices(Reporter):
    def __init__(self):
        self.seen, self.blocked = [], threading.Event()

    def notice(self, message):
        self.seen.append(message)
        self.blocked.set()


def hold(db, statement="SELECT * FROM t"):
    connection = db.connect()
    for each in ("BEGIN", statement):
        connection.cursor().execute(each)
    return connection


def release(connection):
    connection.cursor().execute("COMMIT")


@pytest.fixture
def in_background(db, folder):
    with ThreadPoolExecutor() as threads:

        def run(text, **settings):
            notices = Notices()
            migrator = Migrator(db.connect(), folder.numbered(TABLES, text), reporter=notices, **settings)
            return threads.submit(migrator.migrate), notices

        Migrator(db.connect(), folder.numbered(TABLES)).migrate()
        yield run
        for connection in db._lent[1:2]:
            connection.rollback()


def test_it_backs_off_names_the_blocker_and_repeats_no_committed_work(db, in_background):
    backs_off(db, in_background, "{}")


@pytest.mark.on("postgres", "mariadb")
@pytest.mark.parametrize("form", ["{}", "BEGIN;{}COMMIT;"])
def test_so_does_a_file_outside_a_transaction(db, in_background, form):
    backs_off(db, in_background, f"-- sqlmigrate:no-transaction\n{form}")


def backs_off(db, in_background, form):
    blocker = hold(db)
    run, notices = in_background(form.format("INSERT INTO log VALUES (1);\nALTER TABLE t ADD w int;"))
    assert notices.blocked.wait(30)
    for _ in range(3):
        assert db.rows(PATIENCE[db.family], "SELECT v FROM t") == [(1,)]
    release(blocker)
    assert len(run.result()) == 1
    assert db.rows("SELECT v, w FROM log JOIN t USING (v)") == [(1, None)]
    assert ("another connection" if db.kind == "sqlite" else db.user) in notices.seen[0]


def test_it_gives_up_at_the_limit(db, in_background):
    hold(db)
    run, _ = in_background("ALTER TABLE t ADD w int;", table_lock_limit=0.1)
    with pytest.raises(DatabaseError, match=r"Blocked for 0\.1 s by"):
        run.result()


@pytest.mark.on("postgres")
def test_a_concurrent_build_outwaits_an_old_transaction(db, in_background):
    blocker = hold(db, "UPDATE t SET v = 2")
    run, notices = in_background("CREATE INDEX CONCURRENTLY i ON t (v);", table_lock_wait=0.01)
    waiting = "wait_event = 'virtualxid' AND now() - query_start > '0.3 s' AND datname = current_database()"
    wait_until(lambda: db.value(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting}"))
    release(blocker)
    assert (len(run.result()), notices.seen) == (1, [])


@pytest.mark.on("postgres")
def test_a_long_build_is_kept_while_a_later_statement_waits(db, in_background):
    db.execute(
        "CREATE SEQUENCE builds; INSERT INTO log VALUES (1); CREATE FUNCTION slow(int) RETURNS int IMMUTABLE "
        "LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1.1), nextval('public.builds'); RETURN 1; END $$"
    )
    blocker = hold(db)
    run, notices = in_background("CREATE INDEX ON log (slow(v));\nALTER TABLE t ADD w int;")
    assert notices.blocked.wait(30)
    release(blocker)
    assert (len(run.result()), db.value("SELECT last_value FROM builds")) == (1, 1)


@pytest.mark.on("mariadb", "mysql")
def test_a_build_on_a_large_table_starts_only_when_it_is_free_and_then_waits_its_turn(db, in_background):
    digits = "(" + " UNION ".join(f"SELECT {n} AS n" for n in range(20)) + ")"
    db.execute(f"INSERT INTO t SELECT a.n FROM {digits} a, {digits} b, {digits} c, {digits} d", "ANALYZE TABLE t")
    blocker = hold(db, "SELECT * FROM t LIMIT 1")
    run, notices = in_background("SET @wait = 0; CREATE INDEX i ON t (v); INSERT INTO log SELECT @@lock_wait_timeout;")
    assert notices.blocked.wait(30)
    release(blocker)
    assert (len(run.result()), db.column("SELECT v FROM log")) == (1, [600])


def test_autovacuum_is_displaced(folder):
    with servers.Postgres() as server:
        db = databases.Postgres("postgres", server.url)
        db.execute("ALTER SYSTEM SET autovacuum_naptime = 1", "SELECT pg_reload_conf()")
        slowly = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
        db.execute(f"CREATE TABLE t (v) WITH ({slowly}) AS SELECT generate_series(1, 300000)", "DELETE FROM t")
        wait_until(lambda: db.value("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'autovacuum:%public.t'"))
        notices = Notices()
        migrator = Migrator(
            db.connect(), folder.numbered("ALTER TABLE t ADD w int;"), reporter=notices, table_lock_limit=20
        )
        assert len(migrator.migrate()) == 1
        assert "autovacuum on t" in notices.seen[0]
        db.drop()


@pytest.mark.on("mariadb", "mysql")
def test_a_procedure_that_alters_a_table_starts_only_when_it_is_free(db, in_background):
    db.execute("CREATE PROCEDURE p() BEGIN INSERT INTO log VALUES (1); ALTER TABLE t ADD w int; END")
    blocker = hold(db)
    run, notices = in_background("CALL p();")
    assert notices.blocked.wait(30)
    release(blocker)
    assert (len(run.result()), db.column("SELECT v FROM log")) == (1, [1])


@pytest.mark.on("postgres")
@pytest.mark.parametrize("lead", ["RESET ALL;", "--\n-- PostgreSQL database dump\nSET lock_timeout = 0;"])
def test_the_short_wait_outlives_a_reset_and_a_dumps_heading(db, in_background, lead):
    backs_off(db, in_background, lead + "{}")
