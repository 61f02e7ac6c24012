from functools import partial

import pytest

from tests.support.sites import FlaskSite


@pytest.fixture
def make(db, tmp_path):
    return partial(FlaskSite.migrating, tmp_path / "site", db)


@pytest.mark.on("sqlite")
def test_an_in_memory_database_survives_the_hook(make):
    with make(url="sqlite://").serving(*FlaskSite.gunicorn) as server:
        assert server.get() == "0"


@pytest.mark.on("sqlite")
def test_other_commands_scripts_and_tests_leave_the_database_alone(make, db):
    site = make().write({"seed.py": "import app", "test_it.py": "import app\ndef test(): app.app.test_client().get()"})
    site.flask("routes").expect(0)
    site.flask("--help").expect(0)
    site.flask("rnu").expect(2)
    site.runner("status").expect(0)
    site.python("seed.py").expect(0)
    site.python("-m", "pytest", "-p", "no:django").expect(0)
    assert db.all_tables() == set()


@pytest.mark.on("sqlite")
def test_an_unknown_server_starts_before_its_first_request(make, db):
    serve = "import app, wsgiref.simple_server as s; s.make_server('127.0.0.1', {port}, app.app).serve_forever()"
    with make().serving("-c", serve) as server:
        assert server.get() == "0"
    assert db.value("SELECT count(*) FROM sqlmigrate_versions_apps") == 1


@pytest.mark.on("sqlite")
def test_a_script_that_loads_the_wsgi_module_starts_at_once(make, db):
    make().write({"wsgi.py": "from app import app"}).python("-c", "import wsgi").expect(0)
    assert db.versions() == ["1.0.0"]


@pytest.mark.on("sqlite")
def test_a_named_worker_runs_the_hook(make, db):
    site = make(WORKERS="consume", extra="app.cli.command('consume')(lambda: None)")
    site.flask("--app", "app", "consume").expect(0)
    assert db.versions() == ["1.0.0"]


@pytest.mark.on("sqlite")
def test_bad_settings_stop_a_server_and_not_other_commands(make):
    site = make(ON_STARTUP="always")
    assert "bad value 'always'" in site.refused(*site.development)
    assert "bad value 'always'" in site.runner("status").expect(2).output
    site.flask("routes").expect(0)
