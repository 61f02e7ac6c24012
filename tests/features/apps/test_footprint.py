"""A footprint can gain fields, and stays what format 1 says it is."""

import json

import pytest

from sqlmigrate_runner import HistoryError, Migrator
from sqlmigrate_runner.features.apps.footprint import Footprint, MappedColumn, MappedTable
from tests.features.backfill.support import register
from tests.support.later_release import later_footprint
from tests.support.sites import USERS

TODAY = Footprint((MappedTable("users", (MappedColumn("id"), MappedColumn("mail"))),))


def test_a_later_field_changes_neither_the_arrays_nor_the_digest(monkeypatch):
    later = later_footprint(monkeypatch)
    assert later.digest() == TODAY.digest()
    stored = json.loads(later.dump())
    assert stored.pop("fields") == {"0": {"database": "shop"}, "0.mail": {"collation": "C"}}
    assert stored == json.loads(TODAY.dump())


def test_a_later_field_is_read_by_a_release_that_knows_it_and_ignored_by_this_one(monkeypatch):
    later = later_footprint(monkeypatch)
    text = later.dump()
    assert Footprint.load(text) == later
    assert Footprint.load(TODAY.dump()).tables[0].columns[1].collation is None
    monkeypatch.undo()
    assert Footprint.load(text) == TODAY


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("text", ['{"models": ["users"]}', '{"tables": [["users", [[]]]], "everything": false}', "?"])
def test_a_footprint_that_cannot_be_read_stops_the_run(db, folder, text):
    Migrator(db.connect(), folder.numbered(USERS)).migrate()
    register(db, "41", "users", "id")
    db.execute(f"UPDATE sqlmigrate_versions_apps SET footprint = '{text}'")
    with pytest.raises(HistoryError, match=r"what shop, release 41, has registered .* cannot be read"):
        Migrator(db.connect(), folder.numbered(USERS, "DROP TABLE users")).migrate()
    assert db.tables() == {"users"}
