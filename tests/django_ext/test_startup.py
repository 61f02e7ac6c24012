from functools import partial

import pytest

from tests.support.sites import DjangoSite


@pytest.fixture
def make(db, tmp_path):
    return partial(DjangoSite.migrating, tmp_path / "site", db)


@pytest.mark.on("postgres", "mariadb")
def test_uvicorn_workers_start_inside_their_event_loop(make):
    with make().serving(*DjangoSite.uvicorn, "--workers", "2") as server:
        assert server.get() == "0"
    assert "Traceback" not in server.output and "RuntimeWarning" not in server.output


@pytest.mark.on("sqlite")
def test_other_commands_and_scripts_leave_the_database_alone(make, db):
    site = make()
    for words in (["help"], ["check"], ["makemigrations", "--dry-run"], ["runserver", "--help"]):
        site.manage(*words).expect(0)
    site.manage("shell", "-c", "import site_config.wsgi").expect(0)
    site.python("-c", "import django; django.setup()").expect(0)
    assert db.all_tables() == set()


@pytest.mark.on("sqlite")
def test_a_named_worker_runs_the_hook(make, db):
    command = (
        "from django.core.management import BaseCommand\nclass Command(BaseCommand):\n    handle = lambda *_, **__: ''"
    )
    site = make(WORKERS=["consume"])
    site.write({"shop/management/commands/consume.py": command}).manage("consume").expect(0)
    assert db.versions() == ["1.0.0"]


@pytest.mark.on("sqlite")
def test_an_in_memory_database_survives_the_hook(make, db):
    site = make(database={**db.django, "NAME": ":memory:"})
    site.python("-c", "import site_config.wsgi; from shop.models import User; assert not User.objects.all()").expect(0)


@pytest.mark.on("sqlite")
def test_bad_settings_fail_the_checks_and_stop_a_server(make):
    site = make(ON_STARTUP="always")
    assert "sqlmigrate_runner.E002" in site.manage("check").expect(1).output
    assert "bad value 'always'" in site.boot().expect(1).output
    assert "sqlmigrate_runner.E003" in make(DIR="nowhere").manage("check").expect(1).output
    assert "sqlmigrate_runner.E001" in make(extra="SQLMIGRATE_RUNNER = {'DIR': 'sql'}").manage("check").expect(1).output
