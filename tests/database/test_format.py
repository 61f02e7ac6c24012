"""What a release stored opens whole.

format_1/ holds the runner's tables as 0.1.0 left them after FILES, with made-up authors and database names. Neither it
nor FILES may be changed to make a test pass: users have such rows.
"""

from pathlib import Path

import pytest

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.features.apps.footprint import Footprint, MappedColumn, MappedTable
from sqlmigrate_runner.features.apps.table import Apps
from tests.features.backfill.support import commands, insert

pytestmark = pytest.mark.on("sqlite", "postgres", "mariadb")

USERS = "CREATE TABLE users (id integer NOT NULL PRIMARY KEY, age integer)"
ORDERS = (
    "CREATE TABLE orders (id integer NOT NULL PRIMARY KEY, user_id integer, n integer NOT NULL DEFAULT 0, "
    "CONSTRAINT few CHECK (n < 9), CONSTRAINT buyer FOREIGN KEY (user_id) REFERENCES users (id))"
)
INDEX = "CREATE INDEX orders_n ON orders (n)"
VIEW = "CREATE VIEW answer AS SELECT 42 AS n"
NOTES = "CREATE TABLE notes (id integer NOT NULL PRIMARY KEY)"
FLYWAY = (
    "CREATE TABLE flyway_schema_history (installed_rank integer, version varchar(50), description varchar(200), "
    "type varchar(20), script varchar(200), checksum integer, success boolean)",
    "INSERT INTO flyway_schema_history VALUES (1, '1', 'users', 'SQL', 'V1__users.sql', NULL, true)",
)
UNREPAIRED = f"{ORDERS};\n{INDEX};\n"
FILES = {
    "V1__users.sql": USERS,
    "2.0.0_orders.sql": f"-- Repaired, café.\n{UNREPAIRED}",
    "3.0.0_count.sql": "-- sqlmigrate:backfill table=orders\n"
    "-- sqlmigrate:verify SELECT count(*) FROM orders WHERE n = 0\nUPDATE orders SET n = n + 1 WHERE {batch};\n",
    "4.0.0_notes.sql": f"-- sqlmigrate:no-transaction\n-- sqlmigrate:allow not-rerunnable resume\n{NOTES};\n"
    "INSERT INTO notes VALUES (1);\nINSERT INTO notes SELECT id FROM outside;\n",
    "repeatable/answer.sql": f"DROP VIEW IF EXISTS answer;\n{VIEW};\n",
}
# A footprint is stored by position, so each field is named here, and differs from its neighbours in some column.
COLUMNS = (
    MappedColumn("age", type="int", nullable=False, length=3, precision=4, scale=5, aware=True, version=True),
    MappedColumn("id", filled=False, references="people", on_delete="cascade", emulated=True),
)
BILLING = Footprint.of([MappedTable("users", COLUMNS, writes=False), MappedTable("log", schema="old", certain=False)])
ORDER_COUNT = 1500


@pytest.fixture
def do(db, folder):
    """Commands on the database as it was: the backfill is half done, and the last file stopped at `outside`."""
    stored = (Path(__file__).parent / "format_1" / f"{db.kind}.sql").read_text("utf-8")
    db.execute(*FLYWAY, USERS, ORDERS, INDEX, VIEW, NOTES, "INSERT INTO notes VALUES (1)", *stored.splitlines())
    reached = db.value("SELECT rows_done FROM sqlmigrate_versions_backfills")
    insert(db, "orders (id, n)", (f"{id}, {int(id <= reached)}" for id in range(1, ORDER_COUNT + 1)))
    return commands(db.url, folder.write(FILES))


def test_format_1_is_read_as_it_was_meant(db, folder, do):
    status = do("status", "--json").expect(0).json
    states = [(file["state"], file["note"]) for file in status["files"]]
    partial = "partial", "2 statements committed, and it stopped before line 5"
    assert states == [("applied", "adopted"), ("applied", None), ("applied", "backfill"), partial, ("applied", None)]
    assert not status["warnings"]
    drift = do("drift", "--json").json
    assert (drift["drift"], drift["uncertain"], drift["tables"]) == ([], [], ["answer", "notes", "orders", "users"])
    assert "restored on Monday" in do("doctor", str(folder)).stdout
    with Migrator(db.connect()).session() as session:
        apps = Apps(session)
        billing, shop = apps.all()
        assert (billing.variants, billing.on_startup, billing.login) == ((BILLING,), "check", "app")
        assert apps.protected("billing") == {("41", BILLING.digest())}
        assert (apps.owner(), shop.footprint.everything, shop.retired) == ("shop", True, True)
    folder.write({"2.0.0_orders.sql": UNREPAIRED})
    assert do("status", "--json").expect(0).json["files"][1]["state"] == "applied"


def test_work_goes_on_from_format_1_and_what_it_protected_stays_protected(db, folder, do):
    db.execute("CREATE TABLE outside (id integer)", "INSERT INTO outside VALUES (2)")
    assert "shop" in do("migrate", "--resume").expect(1).stderr
    applied = do("migrate", "--resume", "--app", "shop", "--json").expect(0).json["applied"]
    assert [each["file"] for each in applied] == ["4.0.0_notes.sql"]
    assert db.column("SELECT id FROM notes ORDER BY id") == [1, 2]
    do("backfill", "run").expect(0)
    assert db.rows("SELECT n, count(*) FROM orders GROUP BY n") == [(1, ORDER_COUNT)]
    folder.write({"5.0.0.sql": "ALTER TABLE users DROP COLUMN age"})
    assert "billing, release 41, still maps users.age" in do("migrate", "--app", "shop").expect(3).stderr
    db.execute("ALTER TABLE orders ADD COLUMN stray integer", "UPDATE flyway_schema_history SET version = '2'")
    assert [change["table"] for change in do("drift", "--json").expect(1).json["drift"]] == ["orders"]
    assert "has changed since the handover" in do("status").output
