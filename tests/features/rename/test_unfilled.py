"""No release uses a column's new name before the backfill has filled it."""

import re
import uuid
from contextlib import closing

import pytest

from sqlmigrate_runner import Held, Migrator, Misfit, Settings, UsageError
from sqlmigrate_runner.features.apps.footprint import MappedColumn, MappedTable
from sqlmigrate_runner.hosting.enrolment import Models
from sqlmigrate_runner.hosting.sources import Sources
from sqlmigrate_runner.hosting.startup import start
from tests.features.backfill.support import insert
from tests.support.sites import SITES, USERS, registered

MODES = [{"on_startup": "check"}, {"on_startup": "check", "app": "shop"}, {"app": "shop"}]


@pytest.fixture
def renaming(db, folder, do):
    """The files that rename users.mail to email are written, and the table is too large to fill at once."""
    folder.numbered(USERS)
    do("migrate").expect(0)
    insert(db, "users (id, mail)", (f"{n}, 'm{n}'" for n in range(1100)))
    do("new", "--rename", "users.mail:email").expect(0)


@pytest.fixture
def login(db):
    """Makes a login that may only read and write the rows of these tables."""
    made = []

    def login(*tables):
        if db.kind == "sqlite":
            return {}
        made.append(name := f"app_{uuid.uuid4().hex[:8]}")
        db.execute(
            f"CREATE USER {name} {'PASSWORD' if db.kind == 'postgres' else 'IDENTIFIED BY'} 'pw'",
            *(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {name}" for table in tables),
        )
        return {"user": name, "password": "pw"}

    yield login
    for name in made:
        db.execute(*([f"DROP OWNED BY {name}"] if db.kind == "postgres" else []), f"DROP USER {name}")


def boot(db, columns, login=None, **settings):
    tables = [MappedTable("users", tuple(map(MappedColumn, ("id", *columns))))]
    models = Models(lambda: tables, lambda: Sources([], None))
    start(Settings.parse(settings), lambda: closing(db.connect(**login or {})), lambda: models, developing=False)


def refused(db, *arguments, **settings):
    with pytest.raises(Misfit, match=r"(?s)users\.email.*`backfill run`"):
        boot(db, ["email"], *arguments, **settings)


def unmark(folder):
    """Leaves the files as those of earlier releases are, without a comment on the new column."""
    expand = next(folder.path.glob("*expand.sql"))
    expand.write_text(re.sub(r" COMMENT 'sqlmigrate:[^']*'", "", expand.read_text()))


@pytest.mark.parametrize("marked", [True, False])
def test_a_release_of_the_new_name_is_refused_until_it_is_filled(db, folder, do, renaming, login, marked):
    if not marked:
        unmark(folder)
    logins = [{}, login("users", "sqlmigrate_versions_apps")]
    for words, code in ((["--to", "1.1.0"], 0), ([], 3)):
        do("migrate", *words).expect(code)
        for each in logins:
            for mode in MODES:
                refused(db, each, **mode)
            boot(db, ["mail"], each, on_startup="check")
            boot(db, ["mail", "email"], each, on_startup="check")
    refused(db, on_startup="migrate", dir=folder)
    boot(db, ["mail"], on_startup="migrate", dir=folder)
    assert registered(db) == do("apps", "list", "--json").json["releases"] == []
    do("backfill", "run").expect(0)
    for each in logins:
        for mode in MODES:
            boot(db, ["email"], each, **mode)
    do("migrate").expect(0)


@pytest.mark.on("postgres", "mysql")
def test_a_login_that_may_read_none_of_the_runners_tables_is_refused_too(db, do, renaming, login):
    app = login("users")
    boot(db, ["mail"], app, on_startup="check")
    do("migrate").expect(3)
    refused(db, app, on_startup="check")
    do("backfill", "run").expect(0)
    boot(db, ["email"], app, on_startup="check")


@pytest.mark.on("mysql")
def test_a_login_that_cannot_see_triggers_starts_on_the_new_name_of_a_required_column(db, do, login):
    db.execute("CREATE TABLE users (id int PRIMARY KEY, mail varchar(80) NOT NULL)")
    do("new", "--rename", "users.mail:email").expect(0)
    do("migrate").expect(0)
    app = login("users")
    boot(db, ["email"], app, on_startup="check")
    with pytest.raises(Misfit, match="mail is required"):
        boot(db, [], app, on_startup="check")


@pytest.mark.on("sqlite")
def test_a_django_model_that_is_defined_late_is_refused_too(db, do, renaming, tmp_path):
    do("migrate").expect(3)
    site = SITES["django"](tmp_path / "site", db, ["mail"], ON_STARTUP="check")
    site.write({"shop/late.py": (site.path / "shop/models.py").read_text().replace("mail", "email")})
    site.write({"shop/models.py": "User = None"})
    done = site.python("-c", "import site_config.wsgi; print('started'); import shop.late")
    assert (done.returncode, done.stdout) == (1, "started\n")
    assert "`backfill run`" in done.stderr


@pytest.mark.on("postgres")
def test_rows_that_a_policy_hides_do_not_pass_for_filled(db, do, renaming, login):
    do("migrate").expect(3)
    db.execute("ALTER TABLE users ENABLE ROW LEVEL SECURITY")
    refused(db, login("users"), on_startup="check")


@pytest.mark.on("mysql")
def test_an_empty_column_that_only_looks_like_a_copy_stops_nobody(db, folder, do, login):
    folder.numbered(USERS, "INSERT INTO users (id, mail) VALUES (1, 'm'); ALTER TABLE users ADD email varchar(80)")
    do("migrate").expect(0)
    boot(db, ["email"], login("users"), on_startup="check")
    assert db.rows("SELECT mail, email FROM users") == [("m", None)]


@pytest.mark.on("sqlite")
def test_migrate_applies_what_it_may_and_exits_3_until_the_column_is_filled(db, folder, do, renaming):
    folder.write({"2.0.0.sql": "CREATE TABLE other (id int)"})
    with pytest.raises(Held, match="backfill run") as held:
        Migrator(db.connect(), folder).migrate()
    assert [each.version for each in held.value.applied] == ["1.1.0", "1.2.0", "2.0.0"]
    assert "backfill run" in do("migrate").expect(3).stderr
    do("backfill", "run").expect(0)
    do("migrate").expect(0)


@pytest.mark.on("sqlite")
def test_another_backfill_whose_name_speaks_of_a_rename_queues_with_exit_0(db, folder, do):
    sql = "-- sqlmigrate:backfill table=users\nUPDATE users SET name = mail WHERE {batch};"
    db.execute(USERS)
    insert(db, "users (id)", range(1100))
    folder.write({"1.0.0_rename_users_backfill.sql": sql})
    assert "Queued" in do("migrate").expect(0).output


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("framework", SITES)
def test_both_frameworks_refuse_the_release_in_every_mode(db, folder, do, renaming, tmp_path, framework):
    def site(column, **settings):
        return SITES[framework](tmp_path / uuid.uuid4().hex, db, [column], **settings)

    migrating = {"ON_STARTUP": "migrate", "DIR": str(folder)}
    site("mail", **migrating).boot().expect(0)
    for done in (
        site("email", **migrating).boot(),
        site("email", APP="shop").boot(),
        site("email", APP="shop").runner("apps", "register", "shop"),
    ):
        assert done.returncode and "`backfill run`" in done.output
    assert registered(db) == []


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ({"on_startup": "check"}, "ON_STARTUP"),
        ({"on_startup": "migrate"}, r"migrate\(\)"),
        ({"release": "41"}, "apps register"),
        ({"workers": ["consume"]}, "ON_STARTUP"),
        ({"test_order": "before"}, "Django"),
    ],
)
def test_migrator_refuses_a_setting_that_it_would_ignore(db, setting, advice):
    with pytest.raises(UsageError, match=advice):
        Migrator(db.connect(), app="shop", **setting)
