"""The gate, driven through the library with releases whose footprints are given."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from sqlmigrate_runner import FileError, Held, MigrationError, Migrator, Misfit, Reporter, Settings, StatementError
from sqlmigrate_runner.database.url import Url
from sqlmigrate_runner.features.apps import registry
from sqlmigrate_runner.features.apps.footprint import MappedColumn, MappedTable
from sqlmigrate_runner.features.apps.table import Apps
from sqlmigrate_runner.hosting.enrolment import Models
from sqlmigrate_runner.hosting.sources import Sources
from sqlmigrate_runner.hosting.startup import start
from tests.support.sites import USERS

DROP = "ALTER TABLE users DROP COLUMN mail"
WAIVED = f"-- sqlmigrate:allow drop-column nobody reads it\n{DROP}"


def boot(connection, release, *columns, table="users", **settings):
    tables = [MappedTable(table, tuple(map(MappedColumn, ("id", *columns))))]
    models = Models(lambda: tables, lambda: Sources([], None))
    settings = Settings.parse({"app": "billing", "release": release, **settings})
    return start(settings, lambda: nullcontext(connection), lambda: models, developing=False)


def retire(connection, release):
    with Migrator(connection).session() as session:
        registry.retire(session, "billing", release, ())


def active(connection):
    with Migrator(connection).session() as session:
        return Apps(session).active()


@pytest.fixture
def link(db, folder):
    """A connection to a database that has `users`."""
    Migrator(connection := db.connect(), folder.numbered(USERS)).migrate()
    return connection


@pytest.fixture
def migrate(link, folder):
    def migrate(*texts, **options):
        return [each.version for each in Migrator(link, folder.numbered(USERS, *texts)).migrate(**options)]

    return migrate


def test_a_drop_is_held_whatever_the_waiver_until_the_release_is_retired(link, migrate, folder, db):
    boot(link, 41, "mail")
    boot(link, 42, "name")
    with pytest.raises(Held, match=r"3\.0\.0\.sql:2: billing, release 41, still maps users\.mail") as held:
        migrate("ALTER TABLE users ADD COLUMN city varchar(20)", WAIVED)
    assert [each.version for each in held.value.applied] == ["2.0.0"]
    with pytest.raises(Held):
        list(Migrator(link, folder).preview())
    retire(link, "41")
    assert migrate("ALTER TABLE users ADD COLUMN city varchar(20)", DROP) == ["3.0.0"]
    with pytest.raises(Misfit, match=r"users\.mail is missing"):
        boot(link, 41, "mail")
    assert [each.release for each in active(link)] == ["42"]


@pytest.mark.on("postgres", "mariadb")
@pytest.mark.parametrize(
    "text", ["DROP TABLE users", "ALTER TABLE USERS RENAME TO people", "ALTER TABLE users RENAME COLUMN Mail TO email"]
)
def test_other_ways_of_removing_are_held_too(link, migrate, text):
    boot(link, 41, "mail")
    with pytest.raises(Held):
        migrate(text)


@pytest.mark.on("postgres", "mariadb")
def test_a_waiver_for_unreadable_sql_lets_no_drop_past_a_release(link, migrate, db):
    waiver = "-- sqlmigrate:allow unreadable checked by eye\n"
    text = f"SET @s = IF(1, '{DROP}', 'DO 0'); PREPARE p FROM @s;\n{waiver}EXECUTE p"
    if db.kind == "postgres":
        text = f"{waiver}DO $$ BEGIN EXECUTE format('ALTER TABLE %I DROP COLUMN mail', 'users'); END $$"
    boot(link, 41, "mail")
    boot(link, 42, "name")
    with pytest.raises(Held, match=r"release 41, still maps users\.mail, which this file may drop"):
        migrate(text)
    retire(link, "41")
    assert migrate(text) == ["2.0.0"]


@pytest.mark.on("mariadb", "mysql", "sqlite")
def test_a_drop_from_under_a_mapped_view_is_held(link, migrate, db):
    db.execute("CREATE VIEW inner_view AS SELECT u.id, u.mail FROM users u")
    db.execute("CREATE VIEW contacts AS SELECT id FROM inner_view")
    boot(link, 41, table="contacts")
    with pytest.raises(Held, match="still maps contacts"):
        migrate(WAIVED)
    assert migrate(WAIVED.replace("mail", "name")) == ["2.0.0"]


@pytest.mark.on("sqlite")
def test_a_long_deployment_stays_new_up_to_the_file_that_cannot_be_judged(link, migrate):
    boot(link, 41, "mail")
    texts = [f"CREATE TABLE t{number} (id int)" for number in range(60)]
    with pytest.raises(FileError, match="unknown rule") as failure:
        migrate(*texts, "-- sqlmigrate:allow nonsense why not\nDROP TABLE t0")
    assert len(failure.value.applied) == 60
    assert migrate(*texts, "DROP TABLE t0; DROP TABLE t59") == ["62.0.0"]


@pytest.mark.on("sqlite")
def test_a_drop_of_what_no_release_mapped_needs_a_waiver(link, migrate):
    boot(link, 41, "name")
    with pytest.raises(FileError, match=r"drop-column(.|\n)*No registered release ever mapped users.mail"):
        migrate(DROP)
    assert migrate(WAIVED) == ["2.0.0"]


@pytest.mark.on("sqlite")
def test_with_every_release_retired_it_is_the_plain_runner(link, migrate):
    boot(link, 41, "name")
    retire(link, None)
    assert migrate("DROP TABLE users") == ["2.0.0"]


@pytest.mark.on("sqlite")
def test_a_named_release_never_narrows_and_is_protected_again_when_it_starts(link, migrate):
    boot(link, 41, "mail")
    boot(link, 41, "name")
    retire(link, "41")
    boot(link, 41, "name")
    [release] = active(link)
    assert release.uses("users", "mail") and not release.maps("users", "mail") and release.maps("users", "id")
    with pytest.raises(Held):
        migrate(WAIVED)


@pytest.mark.on("postgres")
def test_a_table_of_the_same_name_in_another_schema_is_another_table(link, migrate, db):
    db.execute("CREATE SCHEMA archive", "CREATE TABLE archive.users (id int)")
    boot(link, 41, "mail")
    with pytest.raises(Held):
        migrate("DROP TABLE public.users")
    assert migrate("-- sqlmigrate:allow drop-table archived\nDROP TABLE archive.users") == ["2.0.0"]


def test_building_an_empty_database_is_never_held_even_at_the_second_attempt(db, folder, cli):
    cli("apps", "register", "legacy").expect(0)
    folder.numbered(USERS, "SELECT nothing FROM users", DROP)
    cli("migrate").expect(1)
    folder.write({"2.0.0.sql": "UPDATE users SET name = mail"})
    cli("migrate").expect(0)
    folder.write({"4.0.0.sql": "ALTER TABLE users DROP COLUMN name"})
    assert "unknown, whose models are not known, may still use users.name" in cli("migrate").expect(3).output


def test_a_table_stays_new_when_its_deployment_is_tried_again(link, migrate):
    boot(link, 41, "mail")
    create, unique = "CREATE TABLE tags (id int, label varchar(9))", "CREATE UNIQUE INDEX one ON tags (label)"
    with pytest.raises(StatementError):
        migrate(create, "SELECT nothing FROM tags")
    assert migrate(create, unique) == ["3.0.0"]
    with pytest.raises(FileError, match="add-unique"):
        migrate(create, unique, "CREATE UNIQUE INDEX two ON tags (id)")


@pytest.mark.on("mariadb", "mysql")
def test_a_partly_applied_file_can_be_resumed(link, migrate, db):
    with Migrator(link).session() as session:
        registry.register_unknown(session, "legacy", None)
    text = """CREATE TABLE work (id int); ALTER TABLE users ADD COLUMN code int; INSERT INTO work VALUES ({});
        CREATE UNIQUE INDEX codes ON users (code); DROP TABLE work"""
    with pytest.raises(StatementError):
        migrate(text.format("nothing"))
    assert migrate(text.format(1), resume=True) == ["2.0.0"]
    assert db.tables() == {"users"}


def race(db, url, folder):
    """A release starts while a drop is being judged or run. Either order is right; both succeeding is not."""

    def connected(action):
        with closing(Url.parse(url).connect()) as connection:
            return action(connection)

    connected(lambda connection: boot(connection, 42, "name"))
    folder.numbered(USERS, f"{db.sleep(0.8)};\n{WAIVED}")
    with ThreadPoolExecutor() as threads:
        drop = threads.submit(connected, lambda connection: Migrator(connection, folder).migrate())
        time.sleep(0.4)
        started = threads.submit(connected, lambda connection: boot(connection, 41, "mail"))
    assert (type(drop.exception()), type(started.exception())) in ((type(None), Misfit), (Held, type(None)))


def test_a_release_that_starts_during_a_drop_holds_it_or_is_refused(link, db, folder):
    race(db, db.url, folder)


@pytest.mark.on("postgres")
def test_so_it_is_behind_a_pooler(link, db, folder, pooled_url):
    race(db, pooled_url, folder)


@pytest.mark.on("sqlite")
def test_a_release_that_registers_between_two_files_holds_the_second(link, db, folder):
    class Between(Reporter):
        def applied(self, applied):
            boot(db.connect(), 41, "mail")

    with pytest.raises(Held):
        Migrator(link, folder.numbered(USERS, "SELECT 1", DROP), reporter=Between()).migrate()


@pytest.mark.on("sqlite")
def test_a_registered_release_starts_with_one_read_and_no_lock(link, db):
    boot(link, 41, "mail")
    db.connect().execute("BEGIN IMMEDIATE")
    link.set_trace_callback((sent := []).append)
    boot(link, 41, "mail", lock_timeout=0)
    assert len(sent) == 1 and sent[0].startswith("SELECT")


@pytest.mark.on("postgres", "mariadb")
def test_a_login_without_ddl_rights_registers_and_checks(link, db):
    login = f"app_{db.name}"
    secret = "PASSWORD" if db.family == "postgres" else "IDENTIFIED BY"
    where = "ALL TABLES IN SCHEMA public" if db.family == "postgres" else f"{db.name}.*"
    db.execute(f"CREATE USER {login} {secret} 'pw'", f"GRANT SELECT, INSERT, UPDATE, DELETE ON {where} TO {login}")
    try:
        with closing(db.connect(user=login, password="pw")) as connection:
            boot(connection, 41, "mail", on_startup="check")
        [release] = active(link)
        assert (release.login.partition("@")[0], release.on_startup) == (login, "check")
    finally:
        db.execute(*[f"DROP OWNED BY {login}"] * (db.family == "postgres"), f"DROP USER {login}")


def test_check_names_what_does_not_fit(link, db):
    db.execute("CREATE TABLE orders (id int PRIMARY KEY, total int NOT NULL, tax int NOT NULL DEFAULT 0)")
    with pytest.raises(Misfit, match=r"orders\.note is missing\n.*orders\.total is required") as refusal:
        boot(link, 1, "note", table="orders", on_startup="check")
    assert "tax" not in str(refusal.value)
    with pytest.raises(Misfit, match="the table carts is missing"):
        boot(link, 1, table="carts", on_startup="check", app=None)
    assert active(link) == []


@pytest.mark.on("postgres", "mariadb")
def test_a_required_column_fits_only_if_a_trigger_sets_it_on_insert(link, db):
    def trigger(name, event, code):
        head = f"CREATE TRIGGER {name} BEFORE {event} ON orders FOR EACH ROW"
        if db.family == "postgres":
            db.execute(
                f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {code}; RETURN NEW; END$$"
            )
        db.execute(f"{head} EXECUTE FUNCTION {name}()" if db.family == "postgres" else f"{head} {code}")

    db.execute("CREATE TABLE orders (id int PRIMARY KEY, total int NOT NULL)", "CREATE TABLE sums (total int)")
    assign = "NEW.total := 0" if db.family == "postgres" else "SET NEW.`total` = 0"
    trigger("later", "UPDATE", assign)
    trigger("looks", "INSERT", "IF NEW.total = 0 THEN UPDATE sums SET total = 1; END IF")
    with pytest.raises(Misfit, match=r"orders\.total is required"):
        boot(link, 1, table="orders", on_startup="check")
    trigger("fills", "INSERT", "SELECT 0 INTO NEW.total" if db.family == "postgres" else assign)
    db.execute("INSERT INTO orders (id) VALUES (1)")
    assert boot(link, 1, table="orders", on_startup="check").release == "1"


@pytest.mark.on("sqlite")
def test_a_held_run_stops_only_an_app_that_does_not_fit(link, folder):
    boot(link, 41, "mail")
    folder.numbered(USERS, DROP, "ALTER TABLE users ADD COLUMN city text")
    assert boot(link, 42, "name", on_startup="migrate", dir=folder).release == "42"
    with pytest.raises(Misfit, match=r"users\.city"):
        boot(link, 43, "city", on_startup="migrate", dir=folder)


@pytest.mark.on("sqlite", "mariadb")
def test_only_the_owner_migrates_and_changing_it_is_explicit(link, cli, folder):
    boot(link, 41, "mail")
    cli("apps", "register", "billing", "--owner").expect(0)
    assert [each.release for each in active(link)] == ["41"]
    folder.numbered(USERS, "SELECT 1")
    for app in ("shop", None):
        with pytest.raises(MigrationError, match="billing owns this schema"):
            Migrator(link, folder, app=app).migrate()
    assert "--replace billing" in cli("apps", "register", "shop", "--owner").expect(1).output
    assert len(active(link)) == 1
    cli("apps", "register", "shop", "--owner", "--replace", "billing").expect(0)
    assert len(Migrator(link, folder, app="shop").migrate()) == 1


@pytest.mark.on("sqlite")
def test_the_commands_list_what_is_held_back_and_retire_with_care(link, cli, folder):
    for release, column in ((40, "mail"), (41, "mail"), (42, "name")):
        boot(link, release, column)
    folder.numbered(USERS, DROP)
    assert cli("apps", "list").expect(0).stdout.count("2.0.0.sql (users.mail)") == 2
    assert "2.0.0.sql is held: billing, release 40" in cli("status").expect(0).stdout
    for words in (
        ["biling"],
        ["billing", "--except", "24"],
        ["billing", "--except", ""],
        ["billing", "--release="],
        [],
    ):
        cli("apps", "retire", *words).expect(2)
    assert len(cli("apps", "retire", "billing", "--except", "42", "--json").expect(0).json["retired"]) == 2
    listed = cli("apps", "list", "--json").expect(0).json["releases"]
    assert [(each["release"], each["retired"]) for each in listed] == [("40", True), ("41", True), ("42", False)]


@pytest.mark.on("sqlite", "postgres", "mariadb")
def test_the_contraction_of_a_rename_needs_no_waiver_once_no_release_maps_the_old_name(link, cli, db):
    db.execute("INSERT INTO users VALUES (1, 'Ann', 'ann@example.org')")
    boot(link, 41, "mail")
    for words in (["new", "--rename", "users.mail:email"], ["migrate"], ["backfill", "run"], ["new", "--contract"]):
        cli(*words).expect(0)
    boot(link, 42, "email", on_startup="check")
    assert "release 41, still maps users.mail" in cli("migrate").expect(3).output
    retire(link, "41")
    cli("migrate").expect(0)
    assert db.rows("SELECT * FROM users") == [(1, "Ann", "ann@example.org")]
