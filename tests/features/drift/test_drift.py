import threading

import pytest

from sqlmigrate_runner import MigrationError, Migrator
from sqlmigrate_runner.database.dialect import Dialect
from sqlmigrate_runner.errors import Unsupported
from sqlmigrate_runner.features.drift import compare as check
from sqlmigrate_runner.features.drift.watch import FEW_FILES
from tests.support.project import SHELL, finish, start, wait_until

from .support import CLEAN, POSTS, THREE, USERS, Heard


def test_reports_each_kind_of_change_and_ignores_other_tools_tables(site, db, cli):
    db.execute("CREATE TABLE auth_user (id int)")
    site.migrate(USERS, POSTS, "CREATE TABLE gone (id int)")
    assert "No drift in 3 managed" in cli("drift").expect(0).stdout
    trigger = {
        "sqlite": "BEGIN SELECT 1; END",
        "postgres": "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "mysql": "SET NEW.id = NEW.id",
    }[db.family]
    db.execute(
        "ALTER TABLE auth_user ADD x int",
        "CREATE TABLE theirs (id int)",
        "ALTER TABLE users ADD extra int",
        "DROP INDEX by_age" + " ON users" * (db.family == "mysql"),
        "DROP TABLE gone",
        f"CREATE TRIGGER sly BEFORE UPDATE ON posts FOR EACH ROW {trigger}",
    )
    expected = {"users: column extra", "users: index by_age", "gone: table", "posts: trigger sly"}
    if db.kind != "sqlite":
        db.execute("ALTER TABLE users ALTER name SET DEFAULT 'y'", "ALTER TABLE posts ADD CONSTRAINT c CHECK (id > 0)")
        expected |= {"users: column name", "posts: constraint c"}
    assert {f"{c['table']}: {c['part']}" for c in cli("drift", "--json").expect(1).json["drift"]} == expected
    check.accept(site.migrator, ["USERS"])
    assert site.found()[0] == {change for change in expected if not change.startswith("users")}
    assert "gone is missing" in cli("drift", "--accept").expect(0).stdout
    assert site.found() == CLEAN
    assert site.drift().managed == ["posts", "users"]


@THREE
def test_a_later_run_keeps_drift_even_if_it_fails_or_renames_the_table(site, db, looking):
    site.migrate(USERS)
    db.execute("ALTER TABLE users ADD extra int")
    site.migrate("ALTER TABLE users ADD ours int")
    assert "column extra was added" in site.heard.notices[-1]
    assert site.found() == ({"users: column extra"}, set())
    site.migrate("ALTER TABLE users RENAME TO people")
    assert site.found() == ({"people: column extra"}, set())
    with pytest.raises(MigrationError):
        site.migrate("ALTER TABLE people ADD more int", "ALTER TABLE people ADD half int; SELECT * FROM nowhere")
    assert site.found() == ({"people: column extra"}, set())


@pytest.mark.on("postgres")
def test_a_file_that_changes_what_had_drifted_takes_over_only_its_own_share(site, db):
    site.migrate(USERS)
    db.execute("ALTER TABLE users ALTER name TYPE varchar(80)", "ALTER TABLE users ALTER age TYPE bigint")
    site.migrate("ALTER TABLE users ALTER name SET NOT NULL; ALTER TABLE users RENAME age TO years")
    assert site.found() == ({"users: column name"}, {"users: column years"})
    site.migrate("ALTER TABLE users ALTER name TYPE varchar(90)")
    assert site.found() == (set(), {"users: column years"})


INDIRECT = {
    "postgres": [
        """CREATE TYPE mood AS ENUM ('a'); CREATE SEQUENCE seq; CREATE SCHEMA app;
        CREATE TABLE "Odd Name" (m mood, n int DEFAULT nextval('seq'));
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$;
        CREATE TRIGGER t BEFORE INSERT ON posts FOR EACH ROW EXECUTE FUNCTION f();
        CREATE TABLE log (at int PRIMARY KEY) PARTITION BY RANGE (at); CREATE TABLE refs (at int REFERENCES log);
        CREATE TABLE mid PARTITION OF log FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (at);
        CREATE TABLE leaf PARTITION OF mid FOR VALUES FROM (0) TO (5);
        CREATE MATERIALIZED VIEW m AS SELECT * FROM v""",
        "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$",
        "ALTER TYPE mood ADD VALUE 'b'",
        "ALTER TYPE mood RENAME TO temper",
        "ALTER SEQUENCE seq RENAME TO counter",
        "ALTER TABLE log ADD note text",
        "-- sqlmigrate:no-transaction\nCREATE UNIQUE INDEX CONCURRENTLY ON posts (id, author)",
        "CREATE INDEX by_note ON log (note)",
        "CREATE TABLE late PARTITION OF log FOR VALUES FROM (9) TO (99)",
        "ALTER TABLE log DETACH PARTITION late",
        "ALTER INDEX by_age RENAME TO aged",
        "drop index if exists nothing, public.aged, by_note",
        "DO $$BEGIN EXECUTE 'ALTER TABLE us' || 'ers ADD dynamic int'; END$$",
        "SELECT 1 AS id INTO copied",
        "ALTER TABLE users SET SCHEMA app",
        "ALTER TABLE app.users SET SCHEMA public",
        f"CREATE TABLE {'long' * 20} (id int); ALTER TABLE posts ADD {'wide' * 20} int",
        f"ALTER TABLE {'long' * 20} ADD x int UNIQUE",
        "DROP FUNCTION f CASCADE",
        "ALTER TABLE users ADD UNIQUE (name), ADD CHECK (true), DROP COLUMN age",
    ],
    "sqlite": [
        "CREATE TRIGGER t AFTER INSERT ON posts BEGIN UPDATE users SET id = id; END",
        "DROP INDEX by_age",
        "CREATE TABLE new (id int PRIMARY KEY, author int REFERENCES users, x int UNIQUE); DROP TABLE posts;"
        "ALTER TABLE new RENAME TO posts",
        "CREATE TRIGGER t AFTER INSERT ON posts BEGIN UPDATE users SET id = id; END",
        "CREATE TABLE 'Élan' (a int); CREATE INDEX [Über] ON Élan (a)",
        'DROP INDEX "Über"',
    ],
    "mysql": [
        "ALTER TABLE users CONVERT TO CHARACTER SET latin1",
        "DROP INDEX by_age ON users",
        "CREATE TRIGGER t BEFORE INSERT ON posts FOR EACH ROW SET NEW.id = NEW.id",
        "DROP TRIGGER t",
        "ALTER TABLE posts ADD INDEX (author, id), ADD z int FIRST",
        "PREPARE s FROM 'ALTER TABLE users ADD dynamic int'; EXECUTE s",
        "CREATE OR REPLACE ALGORITHM = MERGE VIEW v AS SELECT id, name FROM users",
        "RENAME TABLE posts TO spare, spare TO notes",
    ],
}


def test_what_a_file_changes_without_naming_it_is_not_drift(site, db):
    site.migrate(USERS, POSTS, "CREATE VIEW v AS SELECT id FROM users")
    renames = ["ALTER TABLE users RENAME COLUMN id TO pk", "ALTER TABLE users RENAME TO people"]
    for text in (*INDIRECT[db.family], *["DROP VIEW v"] * (db.family == "mysql"), *renames):
        site.migrate(text)
        assert site.found() == CLEAN, text
    assert set(site.drift().managed) >= db.tables()
    assert not site.heard.notices


@THREE
def test_the_same_holds_for_one_long_run(site, db, looking):
    site.migrate(USERS, POSTS, "CREATE VIEW v AS SELECT id FROM users")
    site.migrate(*INDIRECT[db.family])
    assert site.found() == CLEAN


@THREE
def test_a_table_becomes_managed_when_a_file_changes_it(site, db):
    db.execute("CREATE TABLE theirs (id int)", "CREATE TABLE filled (id int)")
    site.migrate("CREATE INDEX i ON theirs (id); INSERT INTO filled VALUES (1)")
    assert site.drift().managed == ["theirs"]


@THREE
def test_changes_made_by_hand_during_a_run_are_drift(site, db, looking):
    site.migrate(USERS, POSTS)

    def meddle(applied):
        site.heard.applied = lambda _: None
        db.execute("ALTER TABLE users ADD sly int", "ALTER TABLE posts ADD sly int", "CREATE TABLE theirs (id int)")

    site.heard.applied = meddle
    site.migrate("ALTER TABLE users ADD ours int")
    assert site.found() == ({"users: column sly", "posts: column sly"}, set())
    assert site.drift().managed == ["posts", "users"]


@THREE
def test_after_a_kill_the_runs_changes_are_uncertain_and_the_rest_is_drift(site, db, folder, cli):
    site.migrate(USERS, "CREATE TABLE posts (id int)")
    db.execute("ALTER TABLE users ADD earlier int")
    site.add("ALTER TABLE users RENAME COLUMN name TO label; CREATE TABLE fresh (id int)", db.sleep(20))
    # With so many files, no server's run stores its changes before the end.
    site.add(*["SELECT 1"] * FEW_FILES)
    process = start([*SHELL, "migrate", "--url", db.url, "--dir", folder])
    wait_until(lambda: len(db.versions()) == 3)
    process.kill()
    finish(process)
    db.execute("ALTER TABLE posts ADD later int", "CREATE TABLE theirs (id int)")
    found = (
        {"users: column earlier", "posts: column later"},
        {"users: column name", "users: column label", "fresh: table"},
    )
    assert site.found() == found
    site.texts[3] = "ALTER TABLE users ADD ours int; ALTER TABLE fresh ADD ours int"
    site.migrate()
    assert site.found() == found
    db.execute("ALTER TABLE users DROP COLUMN earlier", "ALTER TABLE posts DROP COLUMN later")
    assert "cannot be told apart" in cli("drift").expect(3).stdout
    check.accept(site.migrator)
    assert site.found() == CLEAN
    assert site.drift().managed == ["fresh", "posts", "users"]


def race(site, connect, renames):
    site.migrate(USERS)
    site.db.execute("ALTER TABLE users ADD sly int")
    for n in range(12):
        renaming = f"ALTER TABLE users RENAME COLUMN c{n} TO d{n}; ALTER TABLE t{n} RENAME TO u{n}"
        site.add(
            f"CREATE TABLE t{n} (id int); ALTER TABLE users ADD c{n} int",
            f"ALTER TABLE t{n} ADD x int; CREATE INDEX i{n} ON t{n} (x)",
            f"ALTER TABLE users DROP COLUMN c{n}" if n % 2 else renaming if renames else f"DROP INDEX i{n}",
        )
    errors = []

    def runner(connection, steps):
        try:
            for to in steps:
                Migrator(connection, site.folder, reporter=Heard()).migrate(f"{to}.0.0")
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=runner, args=(connect(), [*range(n, 37, n), 37])) for n in (3, 5, 11, 37)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not errors
    drift, uncertain = site.found()
    assert drift == {"users: column sly"}
    # Where one runner renames what another has just changed, neither can vouch for it.
    assert renames or not uncertain
    assert set(site.drift().managed) == site.db.tables()


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("renames", [False, True])
def test_racing_runners_on_sqlite(site, db, renames):
    race(site, db.connect, renames)


@pytest.mark.on("postgres")
@pytest.mark.parametrize("renames", [False, True])
def test_racing_runners_behind_a_pooler(site, db, pooled_url, renames):
    import psycopg

    race(site, lambda: db._lent.append(psycopg.connect(pooled_url, autocommit=True)) or db._lent[-1], renames)


@pytest.mark.on("sqlite")
def test_a_database_without_a_snapshot_says_so_until_one_is_accepted(site, db, cli):
    db.execute("CREATE TABLE theirs (id int)")
    site.migrate(USERS)
    db.execute("DROP TABLE sqlmigrate_versions_schema")
    assert "no snapshot" in cli("drift").expect(3).stdout
    assert "sqlmigrate_versions_schema" not in db.all_tables()
    assert cli("drift", "--accept", "--json").expect(0).json["tables"] == ["users"]
    assert "there is no table nope" in cli("drift", "--accept", "nope").expect(2).stderr


@THREE
def test_tables_that_are_taken_over_are_managed_and_keep_their_drift(site, db):
    site.migrate(USERS)
    db.execute("CREATE TABLE old (id int)", "ALTER TABLE users ADD sly int")
    with site.migrator.locked() as session:
        catalog = session.catalog()
        check.start_managing(session, catalog, catalog.tables)
    db.execute("ALTER TABLE old ADD sly int")
    assert site.found()[0] == {"old: column sly", "users: column sly"}


@pytest.mark.on("sqlite")
def test_a_dialect_without_a_catalog_migrates_as_before(site, db, monkeypatch):
    find = Dialect.find_module.__func__
    monkeypatch.setattr(Dialect, "find_module", classmethod(lambda cls, name: find(cls, name.replace("catalog", "no"))))
    site.migrate(USERS)
    assert db.tables() == {"users"}
    assert "sqlmigrate_versions_schema" not in db.all_tables()
    with pytest.raises(Unsupported, match="drift is not supported"):
        site.drift()


@THREE
def test_a_file_that_fails_to_create_a_table_does_not_make_it_managed(site, db):
    db.execute("CREATE TABLE theirs (id int)")
    with pytest.raises(MigrationError):
        site.migrate(USERS, "CREATE TABLE theirs (id int)")
    assert site.drift().managed == ["users"]
