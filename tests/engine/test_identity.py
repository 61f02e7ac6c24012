"""Whether the folder is the one that the database was built from."""

from contextlib import closing

import pytest

from sqlmigrate_runner import HistoryError, Migrator, Settings
from sqlmigrate_runner.hosting.startup import start

GIFT, COUPON = "CREATE TABLE gift (v int);", "CREATE TABLE coupon (v int);"
VIEW = {"repeatable/v.sql": "DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT 1 AS n;"}


def rename(folder, old, new):
    (folder.path / old).rename(folder.path / new)


def start_app(db, folder):
    settings = Settings.parse({"dir": folder, "on_startup": "migrate"})
    start(settings, lambda: closing(db.connect()), None, developing=False)


@pytest.fixture
def other(folder, tmp_path):
    return type(folder)(tmp_path / "other")


@pytest.mark.parametrize("applied", [GIFT, ""])
def test_another_file_under_an_applied_version_is_no_edit(db, folder, other, applied):
    Migrator(db.connect(), other.write({"1.1.0_gift.sql": applied})).migrate()
    recorded = db.rows("SELECT * FROM sqlmigrate_versions")
    migrator = Migrator(db.connect(), folder.write({"1.1.0_coupon.sql": COUPON}))
    for attempt in (migrator.migrate, lambda: list(migrator.preview()), lambda: migrator.repair("1.1.0")):
        with pytest.raises(HistoryError, match=r"1\.1\.0_coupon\.sql is a different file from 1\.1\.0_gift\.sql"):
            attempt()
    [file] = migrator.status().problems
    assert (file.state, file.note) == ("different", "1.1.0_gift.sql was applied as 1.1.0")
    assert db.rows("SELECT * FROM sqlmigrate_versions") == recorded
    rename(folder.write({"1.1.0_gift.sql": applied}), "1.1.0_coupon.sql", "1.2.0_coupon.sql")
    assert [each.file for each in migrator.migrate()] == ["1.2.0_coupon.sql"]


@pytest.mark.on("sqlite")
class TestOnSQLite:
    def test_a_baselined_row_tells_another_file_too(self, db, folder, cli):
        db.execute(GIFT)
        folder.write({"1_gift.sql": GIFT})
        cli("baseline", "1").expect(0)
        rename(folder.write({"1_gift.sql": COUPON, "2.sql": GIFT}), "1_gift.sql", "1_coupon.sql")
        for words in ("migrate", "repair 1", "baseline 2 --unchecked"):
            said = cli(*words.split()).expect(1).stderr
            assert "different file" in said and "was edited" not in said
        assert "different" in cli("status", "--check").expect(1).stdout

    def test_a_file_is_renamed_freely_and_edited_under_its_recorded_name(self, db, folder, other):
        behind = Migrator(db.connect(), other.write({"1_gift.sql": GIFT}))
        behind.migrate()
        migrator = Migrator(db.connect(), folder.write({"V1__gifts.sql": GIFT, "2.sql": COUPON}))
        assert (len(migrator.migrate()), migrator.repair("1")) == (1, False)
        folder.write({"V1__gifts.sql": f"-- why\n{GIFT}"})
        with pytest.raises(HistoryError, match="give it its former name"):
            migrator.repair("1")
        rename(folder, "V1__gifts.sql", "1_gift.sql")
        assert migrator.repair("1")
        rename(folder, "1_gift.sql", "V1__gifts.sql")
        assert migrator.migrate() == behind.migrate() == []

    def test_repair_refuses_sql_written_into_a_file_that_was_applied_empty(self, db, folder):
        migrator = Migrator(db.connect(), folder.numbered(""))
        migrator.migrate()
        folder.numbered(GIFT)
        with pytest.raises(HistoryError, match="none of its SQL has run"):
            migrator.repair("1")

    def test_the_commands_refuse_a_folder_with_no_file_that_runs(self, db, folder, other, cli):
        folder.write({".gitkeep": "", "later/2.sql": COUPON})
        cli("migrate").expect(0)
        Migrator(db.connect(), other.numbered(GIFT)).migrate()
        assert "has no files" in cli("migrate").expect(1).stderr
        assert "has no files" in cli("migrate", "--dry-run").expect(1).stderr
        assert "1 missing" in cli("status", "--check").expect(1).stdout


@pytest.mark.parametrize("files", [{"1.sql": GIFT}, VIEW], ids=["versioned", "repeatable"])
def test_an_app_with_an_empty_folder_does_not_start_but_one_that_is_behind_does(db, folder, other, files):
    start_app(db, other.write(files))
    with pytest.raises(HistoryError, match="has no files"):
        start_app(db, folder)
    assert [file.state for file in Migrator(db.connect(), folder).status().problems] == ["missing"]
    start_app(db, other.write({"2.sql": COUPON}))
    start_app(db, folder.write(files))
