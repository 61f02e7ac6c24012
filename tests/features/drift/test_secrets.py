"""A secret in a definition is compared, but neither stored nor shown."""

import json

import pytest

from .support import CLEAN

LOGIN = "'host=h password=hunter2'"
TRIGGERS = {
    "sqlite": "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT {}; END",
    "postgres": "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql "
    "AS $$BEGIN PERFORM dblink({}, 'x'); END$$;"
    "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
    "mysql": "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW SET @a = {}",
}


def stored(db):
    return str(db.rows("SELECT * FROM sqlmigrate_versions_schema"))


def test_no_secret_is_stored_and_a_changed_one_is_still_drift(site, db, cli):
    site.migrate(
        "CREATE TABLE t (api_key varchar(20) DEFAULT 'hunter2', password varchar(20), CHECK (password <> 'hunter2'))",
        f"CREATE VIEW v AS SELECT {LOGIN} AS c",
        TRIGGERS[db.family].format(LOGIN),
    )
    assert "hunter" not in stored(db)
    assert site.found() == CLEAN
    db.execute("DROP VIEW v", f"CREATE VIEW v AS SELECT {LOGIN.replace('2', '3')} AS c")
    assert site.found() == ({"v: table"}, set())
    assert "hunter" not in cli("drift").expect(1).output + cli("drift", "--json").output
    # The run's note holds the drift that it has seen.
    notes = []
    site.heard.applied = lambda _: notes.append(stored(db))
    site.migrate("DROP VIEW v")
    assert notes and "hunter" not in str(notes)


@pytest.mark.on("sqlite")
def test_a_secret_that_an_earlier_release_stored_is_no_drift_and_goes_with_accept(site, db, cli):
    check = "CHECK (password <> 'hunter2')"
    site.migrate(f"CREATE TABLE t (password text DEFAULT 'hunter2', {check})")
    parts = {
        "table": "table",
        "column password": ["TEXT", "", "", "DEFAULT 'hunter2'", ""],
        f"constraint {check}": check,
    }
    db.connect().execute("UPDATE sqlmigrate_versions_schema SET content = ?", [json.dumps([parts, {}])])
    assert site.found() == CLEAN
    cli("drift", "--accept").expect(0)
    assert "hunter" not in stored(db)
    assert site.found() == CLEAN
