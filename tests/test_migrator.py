"""A user's keywords, and a front end's whole configuration."""

import sqlite3
from contextlib import closing

import pytest

from sqlmigrate_runner import Migrator, Settings, UsageError


def test_a_setting_for_frameworks_is_refused_however_many_keywords_come_with_it():
    every_setting = Settings.parse({"dir": "sql", "on_startup": "check"})._asdict()
    with pytest.raises(UsageError, match="would do nothing with the setting on_startup"):
        Migrator(None, **every_setting)


def test_a_front_end_migrates_with_settings_that_it_acts_on_itself(tmp_path):
    (tmp_path / "1.0.0_notes.sql").write_text("CREATE TABLE notes (id int);")
    settings = Settings.parse({"dir": tmp_path, "table": "history", "on_startup": "check", "release": "7"})
    with closing(sqlite3.connect(":memory:")) as connection:
        Migrator.from_settings(connection, settings).migrate()
        assert connection.execute("SELECT filename FROM history").fetchall() == [("1.0.0_notes.sql",)]
