"""Release 0.1.0 and this code on one database, each way round. That release runs as a process of its own."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import Migrator, StatementError
from sqlmigrate_runner.features.apps import registry
from sqlmigrate_runner.features.apps.table import Apps
from tests.features.backfill.support import COUNT_UP, commands, counters, register
from tests.support import earlier_release
from tests.support.later_release import later_footprint, upgrade_apps
from tests.support.project import run, shell
from tests.support.sessions import wait_for
from tests.support.sites import USERS, DjangoSite, registered

DROP = "-- sqlmigrate:allow drop-column nobody reads it\nALTER TABLE users DROP COLUMN mail"


@pytest.fixture
def earlier(db, folder):
    environment = {"PYTHONPATH": earlier_release.search_path()}
    return lambda *words: shell(*words, "--url", db.url, "--dir", folder, env=environment)


@pytest.fixture
def current(db, folder):
    return commands(db.url, folder)


def boot_earlier(site):
    environment = {**site.options["env"]}
    environment["PYTHONPATH"] = os.pathsep.join([earlier_release.search_path(), environment["PYTHONPATH"]])
    return run([sys.executable, *site.loading], environment, cwd=site.path)


def test_the_earlier_release_is_the_one_that_runs():
    look = [sys.executable, "-c", "import sqlmigrate_runner.workflows"]
    run(look, {"PYTHONPATH": earlier_release.search_path()}).expect(0)
    run(look).expect(1)


def test_an_earlier_app_starts_checks_and_registers_on_upgraded_tables(db, folder, current, tmp_path):
    folder.numbered(USERS)
    current("migrate").expect(0)
    register(db, "41", "users", "id")
    assert upgrade_apps(db.connect())
    site = DjangoSite(tmp_path / "site", db, APP="billing", ON_STARTUP="migrate", DIR=str(folder))
    boot_earlier(site).expect(0)
    rows = db.rows("SELECT * FROM sqlmigrate_versions_apps")
    # The same models get the same name from both, so this one finds that it is registered already.
    site.boot().expect(0)
    assert db.rows("SELECT * FROM sqlmigrate_versions_apps") == rows
    folder.numbered(USERS, DROP)
    assert "billing, release" in current("migrate").expect(3).stderr
    misfit = DjangoSite(tmp_path / "misfit", db, ("name", "absent"), APP="misfit", ON_STARTUP="check")
    assert "users.absent" in boot_earlier(misfit).expect(1).stderr


def test_an_earlier_migrate_misses_no_hold_of_a_later_app(db, folder, earlier, current, monkeypatch):
    folder.numbered(USERS)
    earlier("migrate").expect(0)
    with (
        monkeypatch.context() as patch,
        Migrator(db.connect()).session() as session,
        registry.changing(session) as apps,
    ):
        footprint = later_footprint(patch)
        apps.add("shop", "41", footprint.digest(), footprint, None, None)
        apps.set_renames({"rename_users_name_to_title"})
    monkeypatch.undo()
    assert upgrade_apps(db.connect())
    folder.numbered(USERS, DROP)
    assert "shop, release 41, still maps users.mail" in earlier("migrate").expect(3).stderr

    known = db.value("SELECT footprint FROM sqlmigrate_versions_apps WHERE app = 'shop'")
    db.execute("""UPDATE sqlmigrate_versions_apps SET footprint = '{"models": []}' WHERE app = 'shop'""")
    earlier("migrate").expect(1)
    assert db.versions() == ["1.0.0"]
    db.execute(f"UPDATE sqlmigrate_versions_apps SET footprint = '{known}' WHERE app = 'shop'")

    # The row of the rename holds nothing, and outlasts the earlier release's work.
    earlier("apps", "retire", "shop").expect(0)
    earlier("migrate").expect(0)
    with Migrator(db.connect()).session() as session:
        assert (Apps(session).renames(), registered(db)) == ({"rename_users_name_to_title"}, [])
    current("status", "--check").expect(0)
    current("drift").expect(0)
    assert db.column("SELECT DISTINCT format_version FROM sqlmigrate_versions") == [1]


def test_the_earlier_release_waits_for_this_ones_lock(db, folder, earlier):
    folder.numbered(USERS)
    with Migrator(db.connect()).lock():
        assert "still held" in earlier("migrate", "--lock-timeout", "0").expect(1).stderr


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_an_earlier_resume_refuses_a_session_that_is_saved_as_digests(db, folder, earlier, current):
    setting, reading = ("app.key", "current_setting('app.key', true)") if db.kind == "postgres" else ("@key", "@key")
    done = f"-- sqlmigrate:no-transaction\nSET {setting} = 'secret';\nCREATE TABLE seen (v text);\n"
    with pytest.raises(StatementError):
        Migrator(db.connect(), folder.numbered(f"{done}DROP TABLE nowhere;")).migrate()
    folder.numbered(f"{done}INSERT INTO seen VALUES ({reading});")
    earlier("migrate", "--resume").expect(1)
    assert db.rows("SELECT v FROM seen") == []
    current("migrate", "--resume").expect(0)
    assert db.column("SELECT v FROM seen") == ["secret"]


@pytest.mark.on("mariadb", "mysql")
def test_an_earlier_resume_refuses_when_several_writes_are_in_doubt(db, folder, earlier, current):
    table = "CREATE TABLE log (v int) ENGINE = MyISAM"
    writes = "INSERT INTO log VALUES (1); INSERT INTO log VALUES (2);"
    with ThreadPoolExecutor(1) as thread:
        thread.submit(Migrator(db.connect(), folder.numbered(table, f"{writes} DO SLEEP(60);")).migrate)
        db.execute(f"KILL {wait_for(db, 'DO SLEEP')}")
    folder.numbered(table, writes)
    # It would take the answer to be about the first write only, and repeat the second.
    assert "cannot be resumed" in earlier("migrate", "--resume", "--outcome", "applied").expect(1).stderr
    assert db.column("SELECT v FROM log ORDER BY v") == [1, 2]
    db.execute("DELETE FROM log")
    current("migrate", "--resume", "--outcome", "not-applied").expect(0)
    assert db.column("SELECT v FROM log ORDER BY v") == [1, 2]


def test_an_earlier_backfill_run_refuses_rows_that_were_listed(db, folder, earlier, current):
    counters(db)
    folder.numbered(COUNT_UP)
    current("migrate").expect(0)
    db.execute("INSERT INTO counters (id, n) VALUES (2, 7)")
    # It would walk by range, and change the row that came after the list.
    assert "has changed since" in earlier("backfill", "run").expect(1).stderr
    assert sorted(db.column("SELECT DISTINCT n FROM counters")) == [0, 7]
    current("backfill", "run").expect(0)
    assert sorted(db.column("SELECT DISTINCT n FROM counters")) == [1, 7]
