"""The run, its history checks and repeatable files."""

import logging

import pytest

from sqlmigrate_runner import HistoryError, Migrator, StatementError, UsageError


def table(name):
    return f"CREATE TABLE {name} (v int);"


def migrate(db, folder, **settings):
    return [applied.file for applied in Migrator(db.connect(), folder, **settings).migrate()]


def test_files_are_applied_once_in_semver_order_on_every_driver(make_db, kind, folder, caplog):
    caplog.set_level(logging.INFO)
    insert = "INSERT INTO t VALUES ('100% ? :x Zoë 🙂');"
    folder.write(
        {"1.10.0.sql": insert, "1.2.0.sql": "CREATE TABLE t (v varchar(30));", "1.2.0-rc.sql": "", "1.2.0-RC.sql": ""}
    )
    for name in make_db(kind).drivers:
        db = make_db(kind)
        migrator = Migrator(db.connect(name, autocommit=False), folder)
        assert [applied.version for applied in migrator.migrate()] == ["1.2.0-RC", "1.2.0-rc", "1.2.0", "1.10.0"]
        assert migrator.migrate() == []
        assert db.column("SELECT v FROM t") == ["100% ? :x Zoë 🙂"]
    assert "Applied 1.10.0.sql" in caplog.text


def test_after_a_fix_the_run_goes_on_from_the_failed_file(db, folder):
    folder.numbered(
        table("a"), table("b"), "INSERT INTO a VALUES (1);\nINSERT INTO x VALUES (1);", table("d"), table("e")
    )
    with pytest.raises(StatementError, match=r"3\.0\.0\.sql:2") as caught:
        migrate(db, folder)
    assert [applied.version for applied in caught.value.applied] == db.versions() == ["1.0.0", "2.0.0"]
    assert (db.tables(), db.rows("SELECT * FROM a"), caught.value.suppressed) == ({"a", "b"}, [], [])
    folder.write({"3.0.0.sql": table("c")})
    assert migrate(db, folder) == ["3.0.0.sql", "4.0.0.sql", "5.0.0.sql"]


@pytest.mark.on("sqlite", "postgres")
@pytest.mark.parametrize("wrapper", ["{}", "BEGIN;\n{}\nCOMMIT;"])
def test_a_failed_file_leaves_nothing(db, folder, wrapper):
    with pytest.raises(StatementError):
        migrate(db, folder.numbered(wrapper.format(table("a") + "SELECT * FROM x;")))
    assert (db.tables(), db.versions()) == (set(), [])


@pytest.mark.on("postgres", "sqlite")
def test_a_failure_at_commit_is_not_recorded(db, folder):
    schema = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p int REFERENCES p DEFERRABLE INITIALLY DEFERRED);"
    with pytest.raises(StatementError, match=r"(?i)1\.0\.0\.sql.*foreign key") as caught:
        migrate(db, folder.numbered(schema + "INSERT INTO c VALUES (1);"), session_sql=FOREIGN_KEYS.get(db.kind))
    assert (db.versions(), caught.value.applied, caught.value.unconfirmed) == ([], [], [])


FOREIGN_KEYS = {"sqlite": "PRAGMA foreign_keys = ON"}


def test_every_edited_and_missing_file_is_listed_before_any_change(db, folder):
    migrate(db, folder.numbered(table("a"), table("b"), table("c"), table("d")))
    folder.write({"1.0.0.sql": "-- edited", "3.0.0.sql": "-- edited", "5.0.0.sql": table("e")})
    (folder.path / "2.0.0.sql").unlink()
    with pytest.raises(HistoryError, match=r"(?s)1.0.0.sql was edited.*3.0.0.sql was edited.*2.0.0.sql was applied"):
        migrate(db, folder)
    assert "e" not in db.tables()


def test_an_older_release_starts_after_newer_files_a_repair_and_an_out_of_order_file(db, folder, tmp_path):
    old = type(folder)(tmp_path / "old").write({"1.sql": table("a"), "3.sql": table("c")})
    migrate(db, old)
    folder.write({"1.sql": table("a") + "-- why", "2.sql": table("b"), "3.sql": table("c"), "4.sql": table("d")})
    assert Migrator(db.connect(), folder).repair("1") is True
    with pytest.raises(HistoryError, match=r"2\.sql is pending, but older"):
        migrate(db, folder)
    assert migrate(db, folder, out_of_order=True) == ["2.sql", "4.sql"]
    assert migrate(db, old) == migrate(db, folder) == []


def test_a_newer_format_is_refused(db, folder):
    migrate(db, folder.numbered(""))
    db.execute("UPDATE sqlmigrate_versions SET format_version = 2")
    with pytest.raises(HistoryError, match="upgrade"):
        migrate(db, folder)


def test_the_version_table_may_have_any_name(db, folder):
    assert migrate(db, folder.numbered(table("a")), table="My 100% table;") == ["1.0.0.sql"]
    assert migrate(db, folder, table="My 100% table;") == []
    assert db.all_tables() >= {"a", "My 100% table;"}


@pytest.mark.on("postgres")
def test_the_history_is_not_lost_when_the_search_path_moves(db, folder):
    migrate(db, folder.numbered(f"CREATE SCHEMA {db.user}; CREATE SCHEMA app;"))
    assert migrate(db, folder) == []
    db.execute(f"ALTER DATABASE {db.name} SET search_path = app, public")
    with pytest.raises(UsageError, match=r"public\.sqlmigrate_versions"):
        migrate(db, folder)
    assert migrate(db, folder, table="public.sqlmigrate_versions") == []


class TestRepeatableFiles:
    def define(self, folder, value):
        return folder.write({"repeatable/v.sql": f"DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT {value} AS n;"})

    def test_they_run_last_and_whenever_they_change(self, db, folder):
        migrator = Migrator(db.connect(), self.define(folder, 1).numbered(table("a"), table("b")))
        assert [applied.file for applied in migrator.migrate(to="1")] == ["1.0.0.sql"]
        assert migrate(db, folder) == ["2.0.0.sql", "repeatable/v.sql"]
        assert migrate(db, folder) == []
        assert migrate(db, self.define(folder, 2)) == ["repeatable/v.sql"]
        assert (db.value("SELECT n FROM v"), db.versions()) == (2, ["1.0.0", "2.0.0"])

    def test_only_the_command_goes_back_to_a_former_definition(self, db, folder, cli):
        for value in (1, 2, 3, 1):
            migrate(db, self.define(folder, value))
        assert db.value("SELECT n FROM v") == 3
        cli("migrate").expect(0)
        assert db.value("SELECT n FROM v") == 1

    def test_nothing_runs_while_the_database_is_ahead_of_the_folder(self, db, folder, cli):
        migrate(db, self.define(folder, 2).numbered(table("a"), table("b")))
        (self.define(folder, 1).path / "2.0.0.sql").unlink()
        cli("migrate").expect(0)
        assert db.value("SELECT n FROM v") == 2


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("empty", ["", "\r\n"])
def test_sql_written_into_a_file_that_was_applied_empty_is_not_offered_repair(db, folder, cli, empty):
    folder.numbered(empty)
    cli("migrate").expect(0)
    folder.numbered("CREATE TABLE t (n int)")
    said = cli("migrate").expect(1).stderr
    assert "none of its SQL has run" in said and "new file" in said and "repair" not in said
    folder.numbered(" \n")
    assert "repair" in cli("migrate").expect(1).stderr
    folder.numbered(empty, "CREATE TABLE t (n int)")
    cli("migrate").expect(0)
    assert "t" in db.all_tables()
