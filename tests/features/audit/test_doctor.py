import pytest

from sqlmigrate_runner import Migrator, UsageError
from sqlmigrate_runner.database.facts import StoredValues
from sqlmigrate_runner.features.apps.footprint import EVERYTHING
from sqlmigrate_runner.features.apps.table import Apps
from sqlmigrate_runner.features.audit.doctor import examine
from tests.support.project import Folder

ALEMBIC = "down_revision = None\ndef upgrade():\n    op.add_column('users', x)\n"


@pytest.fixture
def migrator(db, folder):
    migrator = Migrator(db.connect(), folder.numbered("CREATE TABLE users (id int)"))
    migrator.migrate()
    return migrator


@pytest.fixture
def source(tmp_path):
    return Folder(tmp_path / "app").write({"settings.py": 'INSTALLED_APPS = ["django.contrib.auth"]'})


def register(migrator, mode, login):
    with migrator.locked() as session:
        apps = Apps(session)
        apps.create()
        StoredValues(session).create()
        with session.lock.transaction():
            apps.add("shop", "1", "v", EVERYTHING, mode, login)
            apps.set_owner("shop")


def states(migrator, *paths):
    return [check.state for check in examine(migrator, migrator.status(), [str(path) for path in paths])]


@pytest.mark.on("sqlite")
def test_unknown_is_not_a_pass(migrator, cli, db):
    tables = db.all_tables()
    assert states(migrator) == ["failed", "passed", "unknown", "unknown", "unknown"]
    assert db.all_tables() == tables
    register(migrator, "check", None)
    assert "1 passed, 0 failed, 4 unknown" in cli("doctor").expect(3).stdout


@pytest.mark.on("postgres", "mariadb")
def test_everything_passes_beside_djangos_own_tables(migrator, cli, db, source, request):
    login = f"rows_{db.name}"
    register(migrator, "check", login)
    assert "has no login" in cli("doctor", source).expect(3).stdout
    db.execute(f"CREATE USER {login}")
    request.addfinalizer(lambda: db.execute(f"DROP USER {login}"))
    assert cli("doctor", source, "--restore-tested", "Monday's dump", "--json").expect(0).json["passed"]
    shown = cli("doctor", source).expect(0).stdout
    assert "is no rival" in shown and "Monday's dump" in shown


@pytest.mark.on("postgres", "mariadb")
def test_each_failure_has_its_evidence_and_fix(migrator, cli, db, folder, source):
    register(migrator, "migrate", db.user)
    source.write({"versions/a.py": ALEMBIC})
    folder.write({"2.0.0.sql": "SELECT 1"})
    db.execute("ALTER TABLE users ADD sly int")
    checks = cli("doctor", source, "--json").expect(1).json["checks"]
    assert [check["state"] for check in checks] == ["failed"] * 4 + ["unknown"]
    assert all(check["fix"] for check in checks)
    for number, text in ((0, "a.py:1) also changes users"), (1, "2.0.0.sql"), (1, "sly"), (2, "shop"), (3, db.user)):
        assert text in " ".join(checks[number]["evidence"])
    assert any(grant.startswith("GRANT SELECT") for grant in checks[3]["grants"])


@pytest.mark.on("sqlite")
def test_a_writer_whose_tables_are_not_known_is_never_guessed_at(migrator, db, source):
    register(migrator, "check", None)
    assert states(migrator, source)[:3] == ["passed"] * 3
    db.execute("CREATE TABLE alembic_version (version_num varchar(32))")
    assert states(migrator, source)[0] == "unknown"
    db.execute("DROP TABLE alembic_version")
    source.write({"app.py": "def create_app():\n    db.create_all()\n"})
    assert states(migrator, source)[:3] == ["unknown", "passed", "failed"]


@pytest.mark.on("sqlite")
def test_code_that_runs_a_tool_may_do_so_at_start_up(migrator, source):
    register(migrator, "check", None)
    source.write({"Deploy.cs": "new DacServices(c).Deploy(p);"})
    assert states(migrator, source)[2] == "unknown"


@pytest.mark.on("sqlite")
def test_the_advice_is_that_of_the_other_commands(migrator, cli, db):
    db.execute("ALTER TABLE users ADD sly int")
    [fix] = examine(migrator, migrator.status(), [])[1].fix
    assert "baseline VERSION" in fix and fix in cli("drift").expect(1).stdout
    with pytest.raises(UsageError, match="SQLMIGRATE_RUNNER_DIR to Flask's config") as refusal:
        Migrator(db.connect()).migrate()
    assert refusal.value.hint in examine(Migrator(db.connect()), None, [])[1].fix
