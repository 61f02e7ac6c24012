import pytest

from tests.support.sites import USERS, DjangoSite

PRELUDE = """
import io, json, django
django.setup()
from django.core.management import CommandError, call_command
from django.db import connection, transaction
def call(*words, **options):
    call_command("sqlmigrate_run", *words, stdout=(out := io.StringIO()), **options)
    return out.getvalue()
def refusal(*words, **options):
    try:
        call(*words, **options)
    except CommandError as error:
        return error.returncode, str(error)
"""


@pytest.fixture
def site(db, folder, tmp_path):
    return DjangoSite(tmp_path / "site", db, DIR=str(folder.numbered(USERS, "INSERT INTO users (id) VALUES (7)")))


def script(site, text):
    site.write({"script.py": text})
    return site.python("-c", f"{PRELUDE}\nexec(open('script.py').read())").expect(0)


@pytest.mark.on("sqlite")
def test_exit_codes_are_the_shells(site, db, folder):
    assert site.runner("status", "--check").expect(3).stderr == ""
    assert "Applied 1.0.0.sql" in site.runner("--to", "1", "--verbosity", "1").expect(0).stdout
    assert [each["file"] for each in site.runner("migrate", "--json").expect(0).json["applied"]] == ["2.0.0.sql"]
    site.runner("migrate", "--no-such-flag").expect(2)
    assert "status" in site.runner("--help").expect(0).stdout
    folder.write({"3.0.0.sql": "SELECT 1;\nSELEC 2"})
    output = site.runner().expect(1).output
    assert output.startswith("Error: 3.0.0.sql:2") and "Traceback" not in output
    assert "Traceback" in site.runner("--traceback").expect(1).stderr


@pytest.mark.on("sqlite")
def test_keywords_are_read_as_their_flags_are(site):
    script(
        site,
        """
        call(to=1, lock_timeout=5, workers=["a", "b"], resume=False, outcome=None)
        assert "No backfill" in call("backfill", "run", pause="1")
        assert "Accepted 0" in call("drift", accept=True) and call("drift", accept="users") == call("drift", accept=[])
        assert "invalid choice: 'xml'" in refusal("lint", format="xml")[1]
        assert refusal("status", to="1") == (2, "status has no option to")
        for release in (1, 2, 30):
            call("apps", "register", "old", release=release)
        assert call("apps", "retire", "old", keep=[2, "30"]) == "Retired old, release 1.\\n"
        assert call("apps", "retire", "old", keep="30") == "Retired old, release 2.\\n"
        """,
    )


@pytest.mark.on("sqlite")
def test_new_and_lint_with_a_dialect_need_no_database(db, tmp_path):
    site = DjangoSite(tmp_path / "site", db, DIR="sql", database={**db.django, "NAME": "/absent/app.db"})
    assert site.runner("new", "users").expect(0).stdout == "Created sql/1.0.0_users.sql\n"
    assert site.runner("lint", "--dialect", "postgres").expect(0).stdout == "0 findings in 1 file.\n"


def test_call_command_takes_keywords_and_hands_the_connection_back(site, db):
    script(
        site,
        """
        connection.ensure_connection()
        own = connection.connection
        assert "CREATE TABLE users" in call(dry_run=True)
        assert [each["version"] for each in json.loads(call(to="1.0.0", json=True))["applied"]] == ["1.0.0"]
        assert refusal("status", check=True)[0] == 3
        with transaction.atomic():
            connection.cursor().execute("INSERT INTO users (id) VALUES (1)")
            assert "atomic" in refusal()[1]
            transaction.set_rollback(True)
        transaction.set_autocommit(False)
        connection.cursor().execute("INSERT INTO users (id) VALUES (2)")
        assert "open transaction" in refusal()[1]
        transaction.rollback()
        call("migrate", database="default")
        assert "Nothing" in call()
        connection.cursor().execute("INSERT INTO users (id) VALUES (3)")
        transaction.rollback()
        assert connection.connection is own
        """,
    )
    assert db.column("SELECT id FROM users") == [7]


@pytest.mark.on("postgres")
def test_djangos_time_zone_outlives_a_file_that_resets_the_session(site, db, folder):
    folder.write({"3.0.0.sql": "RESET ALL; SET TIME ZONE 'Asia/Tokyo'"})
    db.execute(f"ALTER DATABASE {db.name} SET timezone = 'America/Lima'")
    script(site, "c = connection.cursor(); call(); c.execute('SHOW timezone'); assert c.fetchone() == ('UTC',)")


@pytest.mark.on("sqlite")
def test_each_alias_has_its_own_folder(db, make_db, tmp_path):
    other = make_db("sqlite")
    extra = f"DATABASES['logs'] = {other.django!r}\nSQLMIGRATE_RUNNER['logs'] = {{'DIR': BASE_DIR / 'logs'}}"
    site = DjangoSite(tmp_path / "site", db, DIR="sql", extra=extra)
    site.write({"sql/1.sql": USERS, "logs/1.sql": "CREATE TABLE entries (n int)"})
    site.runner("--database", "logs").expect(0)
    assert (db.tables(), other.tables()) == (set(), {"entries"})
    assert "default, logs" in site.runner("status", "--database=log").expect(2).output


@pytest.mark.on("postgres")
def test_a_failure_mentions_djangos_pending_migrations(db, tmp_path):
    site = DjangoSite(tmp_path / "site", db, DIR="sql", extra="INSTALLED_APPS += ['django.contrib.contenttypes']")
    site.write({"sql/1.sql": "CREATE TABLE notes (kind int REFERENCES django_content_type)"})
    assert "run `manage.py migrate` first" in site.runner().expect(1).output
    site.manage("migrate").expect(0)
    assert db.versions() == []
    site.runner().expect(0)


@pytest.mark.on("postgres")
def test_a_failure_to_connect_shows_no_password(db, tmp_path):
    site = DjangoSite(tmp_path / "site", db, DIR=".", database={**db.django, "NAME": "absent", "PASSWORD": "hunter2"})
    output = site.runner("status").expect(1).output
    assert "cannot connect" in output and "hunter2" not in output and "Traceback" not in output
