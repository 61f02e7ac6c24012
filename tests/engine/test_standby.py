"""A primary and its synchronous standby: what the standby lacks is not reported as applied, and it takes no lock."""

import signal
import sys
from contextlib import contextmanager

import pytest

from sqlmigrate_runner import LockError, Migrator
from tests.support import databases, servers
from tests.support.project import SHELL, finish, shell, start, wait_until
from tests.support.sites import DjangoSite
from tests.support.standby import Standby

TABLE = "CREATE TABLE t (n int);"
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()"


@pytest.fixture(scope="module")
def standby():
    with servers.Postgres() as primary, Standby(primary) as second:
        admin = databases.Postgres("postgres", primary.url)
        admin.execute("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
        admin.execute("ALTER SYSTEM SET synchronous_commit = remote_apply", "SELECT pg_reload_conf()")
        wait_until(lambda: admin.column("SELECT sync_state FROM pg_stat_replication") == ["sync"])
        yield second


@pytest.fixture
def db(standby):
    database = databases.Postgres("postgres", standby.primary.url)
    # The server's warning is all that tells of a cancelled wait.
    database.execute(f"ALTER DATABASE {database.name} SET client_min_messages = error")
    yield database
    database.drop()


@contextmanager
def stopped_within_a_file(standby, db, folder, url, *, earlier=(), then=""):
    """A runner whose standby went away while it was in a file, after the `earlier` ones."""
    folder.numbered(*earlier, f"SET lock_timeout = 0; SELECT pg_advisory_xact_lock(1); {TABLE} {then}")
    gate = db.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    runner = start([*SHELL, "migrate", "--json", "--url", url, "--dir", folder])
    try:
        wait_until(lambda: db.rows("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        standby.crash()
        try:
            yield runner, gate
        finally:
            standby.start()
    finally:
        runner.kill()


def through(url, name):
    return url.replace("postgresql:", f"postgresql+{name}:")


@pytest.fixture(params=["lazy", "ordinary"])
def url(request, standby, db):
    """Behind a pooler, each file's own commit waits."""
    if request.param == "lazy":
        yield db.url
    else:
        with servers.PgBouncer(standby.primary.url) as bouncer:
            yield bouncer.url_for(db.url)


@pytest.mark.parametrize("name", databases.Postgres.drivers)
def test_sigterm_leaves_a_file_unconfirmed_while_the_standby_is_away(standby, db, folder, url, name):
    with stopped_within_a_file(standby, db, folder, through(url, name)) as (runner, gate):
        gate.close()
        wait_until(lambda: db.rows(WAITING))
        runner.send_signal(signal.SIGTERM)
        report = finish(runner, 30).expect(143).json
    assert (report["applied"], report["unconfirmed"]) == ([], ["1.0.0.sql"])


def test_a_wait_that_somebody_else_cancels_fails_the_run(standby, db, folder):
    with stopped_within_a_file(standby, db, folder, db.url) as (runner, gate):
        gate.close()
        db.execute(f"SELECT pg_cancel_backend({wait_until(lambda: db.column(WAITING))[0]})")
        report = finish(runner, 30).expect(1).json
    assert (report["applied"], report["unconfirmed"]) == ([], ["1.0.0.sql"])
    assert "synchronous standby" in report["error"]["message"]


def test_sigterm_in_a_later_file_does_not_wait_for_ever_to_confirm_an_earlier_one(standby, db, folder):
    with stopped_within_a_file(standby, db, folder, through(db.url, "psycopg2"), earlier=["SELECT 1;"]) as (runner, _):
        runner.send_signal(signal.SIGTERM)
        report = finish(runner, 30).expect(143).json
    # On a slow machine, the earlier file is confirmed before the standby goes.
    assert [each["file"] for each in report["applied"]] + report["unconfirmed"] == ["1.0.0.sql"]


@pytest.mark.parametrize("name", databases.Postgres.drivers)
def test_a_files_own_warning_at_its_commit_is_not_taken_for_a_cancelled_wait(db, folder, name):
    folder.numbered(f"""{TABLE}
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE WARNING 'late'; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f();""")
    migrator = Migrator(db.connect(name), folder)
    migrator.migrate()
    with migrator.session() as session, session.transaction():
        session.send("INSERT INTO t VALUES (1)")
    assert db.column("SELECT n FROM t") == [1]


def test_a_standby_refuses_whatever_takes_the_lock(standby, db, folder, tmp_path):
    Migrator(db.connect(), folder.numbered(TABLE)).migrate()
    folder.numbered(TABLE, "SELECT 1;")
    flags, ran = ("--url", standby.url_for(db.url), "--dir", folder), tmp_path / "ran"
    for command in ("migrate", "repair 1", "baseline 2 --unchecked", "apps register shop", "drift --accept"):
        assert "this server is a standby" in shell(*command.split(), *flags).expect(1).stderr
    touch = (sys.executable, "-c", f"open({str(ran)!r}, 'w')")
    assert "connect to the primary" in shell("lock", *flags, "--", *touch).expect(1).stderr
    assert not ran.exists()
    with pytest.raises(LockError, match="standby"), Migrator(db.connect(port=standby.port)).lock():
        pytest.fail("the block ran")


def test_an_app_with_nothing_to_write_starts_on_a_standby(standby, db, tmp_path):
    site = DjangoSite.migrating(tmp_path, db, extra="import os\nDATABASES['default']['PORT'] = os.environ['PORT']")
    for port in (standby.primary.port, standby.port):
        site.options["env"]["PORT"] = str(port)
        site.boot().expect(0)
    assert "applied" in site.runner("status", "--check").expect(0).stdout


def test_a_backfill_does_not_run_on_a_standby(standby, db, folder):
    rows = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 1500);"
    folder.numbered(rows, "-- sqlmigrate:backfill table=t\nUPDATE t SET n = 1 WHERE {batch};")
    Migrator(db.connect(), folder).migrate()
    assert "read-only" in shell("backfill", "run", "--url", standby.url_for(db.url), "--dir", folder).expect(1).stderr
