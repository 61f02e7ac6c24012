"""What the start-up hook promises through both frameworks."""

import os
from contextlib import closing
from functools import partial

import pytest

from sqlmigrate_runner import Migrator, Settings
from sqlmigrate_runner.hosting.startup import start
from tests.support.project import finish, wait_until
from tests.support.sites import SITES, USERS, registered

PRODUCTION = ("gunicorn", "uvicorn")
SERVERS = [
    *(("django", name) for name in ("development", "noreload", *PRODUCTION)),
    *(("flask", name) for name in ("development", "debug", "script", *PRODUCTION)),
]


@pytest.fixture(params=SITES)
def framework(request):
    return request.param


@pytest.fixture
def make(framework, db, tmp_path):
    return partial(SITES[framework].migrating, tmp_path / "site", db)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(("framework", "name"), SERVERS)
def test_a_server_migrates_without_warnings_and_registers_unless_it_is_for_development(make, db, name):
    site = make()
    with site.serving(*getattr(site, name)) as server:
        assert server.get() == "0"
    assert "RuntimeWarning" not in server.output
    assert db.value("SELECT count(*) FROM sqlmigrate_versions_apps") == (name in PRODUCTION)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(("framework", "name"), SERVERS)
def test_a_failure_stops_the_start(make, name):
    site = make(USERS, "SELEC 1")
    output = site.refused(*getattr(site, name))
    assert "2.0.0.sql:1" in output
    assert name in PRODUCTION or "Traceback" not in output


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    ("framework", "extra"),
    [
        ("django", "DATABASES['default']['CONN_MAX_AGE'] = None"),
        ("django", "DATABASES['default']['OPTIONS'] = {'pool': True}"),
        ("flask", "app.config['SQLALCHEMY_ENGINE_OPTIONS'] = {'pool_size': 1, 'max_overflow': 0}"),
    ],
)
def test_preloaded_workers_inherit_no_connection(make, db, extra):
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    site = make(extra=extra)
    with site.serving(*site.gunicorn, "--preload", "-w2") as server:
        assert db.versions() == ["1.0.0"]
        wait_until(lambda: db.value(others) == 0)
        assert [server.get() for _ in range(6)] == ["0"] * 6


def test_sixteen_processes_apply_each_file_once(make, db):
    site = make(USERS, "CREATE TABLE runs (n integer)", *(f"INSERT INTO runs VALUES ({n})" for n in range(6)))
    for process in [site.launch() for _ in range(16)]:
        assert not finish(process).expect(0).output.count("Warning")
    assert sorted(db.column("SELECT n FROM runs")) == list(range(6))
    assert len(db.versions()) == 8
    assert db.value("SELECT count(*) FROM sqlmigrate_versions_apps") == 1


def test_the_next_process_finishes_after_the_lock_holder_is_killed(make, db):
    slow = f"INSERT INTO users (id) VALUES (1); {db.sleep(2 if db.family == 'mysql' else 60)}"
    site = make(USERS, slow, "CREATE TABLE z (n int)", APP=None)
    holder = site.launch()
    try:
        wait_until(lambda: _is_in_second_file(db))
    finally:
        holder.kill()
    assert finish(holder).returncode == -9
    site.write({"sql/2.0.0.sql": "INSERT INTO users (id) VALUES (1)"})
    site.boot().expect(0)
    assert (db.versions(), db.column("SELECT id FROM users")) == (["1.0.0", "2.0.0", "3.0.0"], [1])


def _is_in_second_file(db):
    if db.family == "sqlite":
        return db.versions() and os.path.exists(f"{db.name}-journal")
    if db.family == "mysql":
        return db.rows(
            "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT SLEEP%'"
        )
    return db.rows("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")


@pytest.mark.on("sqlite")
def test_a_start_with_nothing_pending_imports_only_what_it_uses(make):
    site = make(APP=None)
    site.boot().expect(0)
    site.write({"sitecustomize.py": "import atexit, sys\natexit.register(lambda: print(*sys.modules))"})
    loaded = {name for name in site.boot().expect(0).stdout.split() if "sqlmigrate_runner" in name}
    assert "sqlmigrate_runner.database.ledger" in loaded
    unused = (
        ".guard",
        ".commands",
        ".lexer",
        ".engine.check",
        ".footprint",
        ".catalog",
        ".features.apps",
        ".engine.run",
    )
    assert not [name for name in loaded if any(part in name for part in unused)]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(("framework", "name"), [("django", "noreload"), ("flask", "development")])
def test_a_development_server_leaves_empty_files_at_the_end_pending(make, db, name):
    site = make("", USERS, "", b"\xef\xbb\xbf\r\n")
    with site.serving(*getattr(site, name)) as server:
        assert server.get() == "0"
    assert "Left pending while empty: 3.0.0.sql, 4.0.0.sql" in server.output
    assert db.versions() == ["1.0.0", "2.0.0"]
    site.boot().expect(0)
    assert len(db.versions()) == 4


@pytest.mark.on("sqlite")
def test_in_development_an_empty_file_waits_for_its_sql_unless_it_is_applied(db, folder, caplog):
    def reload():
        caplog.clear()
        settings = Settings.parse({"dir": folder, "on_startup": "migrate"})
        start(settings, lambda: closing(db.connect()), None, developing=True)
        return db.versions(), "Left pending" in caplog.text

    folder.numbered("")
    assert reload() == ([], True)
    folder.numbered(USERS, "")
    assert reload() == (["1.0.0"], True)
    Migrator(db.connect(), folder).migrate()
    folder.write({"repeatable/one.sql": "INSERT INTO users (id) VALUES (1)"})
    assert reload() == (["1.0.0", "2.0.0"], False)
    assert db.column("SELECT id FROM users") == [1]


CELERY = """
import os
from celery import Celery, signals
{load}
queue = Celery(broker="memory://")
signals.worker_ready.connect(lambda **_: os._exit(0), weak=False)
"""


@pytest.mark.on("sqlite")
def test_a_celery_worker_migrates_and_registers_and_its_other_commands_do_not(make, db, framework):
    load = "import app" if framework == "flask" else "import django; django.setup()"
    site = make().write({"tasks.py": CELERY.format(load=load)})
    site.python("-m", "celery", "-A", "tasks", "report").expect(0)
    assert db.all_tables() == set()
    site.python("-m", "celery", "-A", "tasks", "worker", "--pool", "solo").expect(0)
    assert (db.versions(), len(registered(db))) == (["1.0.0"], 1)
