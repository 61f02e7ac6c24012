"""One of the runner's tables gains columns. The step is the tests' own, since no release has needed one yet."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import LockError, Migrator, Reporter
from sqlmigrate_runner.database.session import Session
from sqlmigrate_runner.database.url import Url
from sqlmigrate_runner.features.apps.table import Apps
from tests.features.backfill.support import register
from tests.support.later_release import LaterApps, upgrade_apps
from tests.support.others import OTHERS
from tests.support.sites import registered

ADDED = "SELECT release_name, last_seen, heartbeats FROM sqlmigrate_versions_apps"


@pytest.fixture
def db(db):
    register(db, "41", "users", "id")
    return db


def missing(db):
    with Migrator(db.connect()).session() as session:
        return LaterApps(session).missing_columns()


def test_racing_upgrades_add_each_column_once_and_keep_the_rows(db):
    before = registered(db)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(upgrade_apps, [db.connect() for _ in range(3)])) == [True] * 3
    assert (db.rows(ADDED), registered(db)) == ([("41", None, None)], before)


def test_a_new_table_has_the_columns_from_the_start(make_db, kind):
    empty = make_db(kind)
    with Migrator(empty.connect()).locked() as session, session.lock.in_hand():
        LaterApps(session).create()
    assert (missing(empty), empty.rows(ADDED)) == ([], [])


def test_an_interrupted_upgrade_leaves_a_usable_table_and_is_finished_by_the_next(db, monkeypatch):
    def query(session, sql, params=(), real=Session.query):
        if "ADD heartbeats" in sql:
            raise KeyboardInterrupt
        return real(session, sql, params)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Session, "query", query)
        upgrade_apps(db.connect())
    assert missing(db) == (["heartbeats"] if db.family == "mysql" else ["last_seen", "heartbeats"])
    register(db, "42", "users", "id")
    assert upgrade_apps(db.connect())
    assert sorted(db.rows(ADDED)) == [("41", None, None), ("42", None, None)]


@pytest.mark.on("sqlite", "postgres")
def test_an_upgrade_needs_the_lock(db):
    with Migrator(db.connect()).lock(), pytest.raises(LockError):
        upgrade_apps(db.connect(), lock_timeout=0.05)
    assert len(missing(db)) == 2


def test_a_table_that_is_being_read_is_left_for_later(db):
    notices = []
    reporter = type("Listener", (Reporter,), {"notice": lambda _, text: notices.append(text)})()
    reader = db.connect().cursor()
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM sqlmigrate_versions_apps")
    reader.fetchall()
    started = time.monotonic()
    assert not upgrade_apps(db.connect(), reporter=reporter)
    assert time.monotonic() - started < 5
    assert "left to a later run" in notices[0]
    reader.execute("ROLLBACK")
    assert upgrade_apps(db.connect())


@pytest.mark.on("postgres")
def test_an_upgrade_through_a_pooler(db, pooled_url):
    with Url.parse(pooled_url).connect() as connection:
        assert upgrade_apps(connection)
    assert missing(db) == []


@pytest.mark.parametrize("name", ["h2", "duckdb", "unknown"])
def test_an_upgrade_under_the_row_lock(name, tmp_path):
    other = OTHERS[name](tmp_path)
    with other.migrator(None).locked() as session, session.lock.in_hand():
        Apps(session).create()
    assert [upgrade_apps(other.connect(), lock_timeout=1, **other.settings) for _ in range(2)] == [True, True]
    assert other.rows(ADDED) == []
    other.drop()
