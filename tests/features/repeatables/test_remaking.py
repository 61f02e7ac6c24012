"""What a later file takes away from a repeatable file is made again, so that a database ends up as a new one does."""

import pytest

from sqlmigrate_runner import Held, Migrator, StatementError
from tests.support.project import SHELL, finish, start, wait_until

FIRST = "CREATE TABLE t (a int); CREATE TABLE log (n int); CREATE TABLE spare (n int);"
VIEW = "DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT {} AS n FROM t;"
TRIGGER = {
    "sqlite": "CREATE TRIGGER IF NOT EXISTS g AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END;",
    "mysql": "DROP TRIGGER IF EXISTS g; CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (1);",
    "postgres": "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
    "'BEGIN INSERT INTO log VALUES (1); RETURN NEW; END';"
    "CREATE OR REPLACE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();",
}
REBUILD = "DROP VIEW v; CREATE TABLE u (a int); {}; ALTER TABLE u RENAME TO t;"
# Each file, and the repeatable files that follow it.
REMOVALS = {
    "any": [
        ("DROP VIEW v;", "view"),
        ("DROP VIEW v; CREATE VIEW v AS SELECT 0 AS n;", "view"),
        (REBUILD.format("DROP TABLE t"), "trigger view"),
        ("ALTER TABLE t ADD COLUMN b int; DROP TABLE spare;", ""),
    ],
    "sqlite": [("DROP TRIGGER IF EXISTS 'g';", "trigger")],
    "mysql": [
        ("ALTER VIEW v AS SELECT 0 AS n;", "view"),
        ("RENAME TABLE v TO w;", "view"),
        ("SET @s = concat('DROP VIEW ', char(118)); PREPARE s FROM @s; EXECUTE s;", "view"),
        ("PREPARE s FROM 'SELECT 1'; EXECUTE s;", ""),
    ],
    "postgres": [
        ("CREATE OR REPLACE VIEW v AS SELECT 0 AS n;", "view"),
        ("ALTER VIEW v RENAME TO w; DROP VIEW w;", "view"),
        ("DROP FUNCTION IF EXISTS other(numeric(9, 2)), public.f() CASCADE;", "trigger"),
        ("ALTER TABLE t DROP COLUMN a CASCADE, ADD COLUMN a int;", "view"),
        ("DO $$ BEGIN EXECUTE 'DR' || 'OP VIEW v'; END $$;", "view"),
        ("CREATE TABLE spare (n int); DROP TABLE spare CASCADE; DO $$ BEGIN END $$;", ""),
    ],
}


def files(applied):
    return [each.file.removeprefix("repeatable/").removesuffix(".sql") for each in applied]


@pytest.fixture
def migrator(db, folder):
    folder.numbered(FIRST).write({"repeatable/view.sql": VIEW.format("a")})
    migrator = Migrator(db.connect(), folder)
    migrator.migrate()
    return migrator


def test_only_what_was_lost_is_made_again(db, folder, migrator):
    seed = "CREATE TEMPORARY TABLE s AS SELECT a FROM t; INSERT INTO log SELECT 2 + count(*) FROM t;"
    folder.write({"repeatable/trigger.sql": TRIGGER[db.family], "repeatable/seed.sql": seed})
    migrator.migrate()
    for number, (text, again) in enumerate((*REMOVALS["any"], *REMOVALS[db.family]), 2):
        folder.write({f"{number}.sql": text})
        assert files(migrator.migrate()) == [str(number), *again.split()], text
        db.execute("DELETE FROM t", "DELETE FROM log WHERE n = 1", "INSERT INTO t (a) VALUES (7)")
        assert (db.column("SELECT n FROM v"), db.column("SELECT n FROM log ORDER BY n")) == ([7], [1, 2]), text
    assert migrator.migrate() == []


def test_a_dry_run_lists_it_and_marks_nothing(db, folder, migrator):
    folder.write({"2.sql": "DROP VIEW v;", "3.sql": "DROP TABLE spare;"})
    assert list(dict(migrator.preview())) == ["2.sql", "3.sql", "repeatable/view.sql"]
    assert db.column("SELECT kind FROM sqlmigrate_versions_repeatables") == ["applied"]


def test_it_stays_due_through_a_killed_run(db, folder, migrator):
    folder.write({"2.sql": "DROP VIEW v;", "3.sql": db.sleep(30 if db.kind == "sqlite" else 1)})
    runner = start([*SHELL, "migrate", "--url", db.url, "--dir", folder])
    wait_until(lambda: "2.0.0" in db.versions())
    runner.kill()
    finish(runner)
    (folder.path / "3.sql").unlink()
    assert [file.file for file in migrator.status().pending] == ["repeatable/view.sql"]
    assert files(migrator.migrate()) == ["view"]
    assert db.rows("SELECT n FROM v") == []


@pytest.mark.on("sqlite")
def test_it_stays_due_through_a_hold(folder, migrator, cli):
    folder.write({"2.sql": "DROP VIEW v;", "3.sql": "DROP TABLE spare;"})
    migrator.migrate(to="2")
    cli("apps", "register", "shop").expect(0)
    with pytest.raises(Held):
        migrator.migrate()
    cli("apps", "retire", "shop").expect(0)
    assert files(migrator.migrate()) == ["3", "view"]


@pytest.mark.on("mariadb", "postgres")
def test_a_drop_that_was_taken_out_of_a_partly_applied_file_still_counts(db, folder, migrator):
    folder.write({"2.sql": "-- sqlmigrate:no-transaction\nDROP VIEW v; DROP TABLE typo;"})
    with pytest.raises(StatementError):
        migrator.migrate()
    folder.write({"2.sql": "DROP TABLE spare;"})
    assert files(migrator.migrate()) == ["2", "view"]


@pytest.mark.on("sqlite")
def test_a_starting_app_does_not_make_it_from_a_former_definition(db, folder, migrator):
    folder.write({"repeatable/view.sql": VIEW.format(2)})
    migrator.migrate()
    folder.write({"2.sql": "DROP VIEW v; INSERT INTO t VALUES (1);", "repeatable/view.sql": VIEW.format("a")})
    assert files(migrator.migrate()) == ["2"]
    folder.write({"repeatable/view.sql": VIEW.format(2)})
    assert (files(migrator.migrate()), db.value("SELECT n FROM v")) == (["view"], 2)


@pytest.mark.on("postgres")
def test_what_one_repeatable_file_takes_from_later_ones_comes_back(db, folder):
    base = "DROP VIEW IF EXISTS a CASCADE; CREATE VIEW a AS SELECT {} AS n;"
    folder.write(
        {
            "repeatable/1.sql": base.format(1),
            "repeatable/2.sql": "CREATE OR REPLACE VIEW b AS SELECT n FROM a;",
            "repeatable/3.sql": "CREATE OR REPLACE VIEW c AS SELECT n FROM b;",
            "repeatable/4.sql": "CREATE OR REPLACE VIEW d AS SELECT 1 AS n;",
            "repeatable/5.sql": "GRANT SELECT ON c TO PUBLIC;",
            "repeatable/6.sql": "GRANT INSERT ON ALL TABLES IN SCHEMA public TO PUBLIC;",
        }
    )
    migrator = Migrator(db.connect(), folder)
    migrator.migrate()
    folder.write({"repeatable/1.sql": base.format(2)})
    assert files(migrator.migrate()) == ["1", "2", "3", "5", "6"]
    assert db.rows("SELECT n, has_table_privilege('public', 'c', 'SELECT') FROM c") == [(2, True)]
    assert migrator.migrate() == []
