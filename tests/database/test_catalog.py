import uuid

import pytest

from sqlmigrate_runner.database.borrow import borrow
from sqlmigrate_runner.reporter import Reporter
from sqlmigrate_runner.settings import Settings
from tests.guard.live import catalog_of, run

SCHEMA = """
CREATE TABLE teams (id {numbered});
CREATE TABLE users (
    region int NOT NULL,
    id int NOT NULL,
    mail varchar(50) COLLATE {collation} DEFAULT 'it''s 5%?',
    team int,
    twice int GENERATED ALWAYS AS (id * 2) STORED,
    PRIMARY KEY (id, region),
    CONSTRAINT positive CHECK (id > 0),
    CONSTRAINT one_mail UNIQUE (mail),
    CONSTRAINT of_team FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE
);
CREATE INDEX by_team ON users (team, region);
CREATE VIEW mails AS SELECT mail FROM users;
CREATE TABLE sqlmigrate_versions_facts (name int);
{trigger};
"""
SPELLINGS = {
    "postgres": {
        "numbered": "int GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "collation": '"C"',
        "trigger": "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.team = 41; RETURN NEW; END $$;"
        "CREATE TRIGGER stamp BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION f()",
    },
    "mysql": {
        "numbered": "int AUTO_INCREMENT PRIMARY KEY",
        "collation": "utf8mb4_bin",
        "trigger": "CREATE TRIGGER stamp BEFORE INSERT ON users FOR EACH ROW SET NEW.team = 41",
    },
    "sqlite": {
        "numbered": "INTEGER PRIMARY KEY",
        "collation": "NOCASE",
        "trigger": "CREATE TRIGGER stamp AFTER INSERT ON users BEGIN SELECT 41; END",
    },
}


@pytest.fixture
def built(db):
    run(db, SCHEMA.format_map(SPELLINGS[db.family]))
    return db


def test_the_catalog_describes_all_but_the_runners_tables(built):
    catalog = catalog_of(built)
    assert [(t.name, t.kind) for t in catalog.tables] == [("mails", "view"), ("teams", "table"), ("users", "table")]
    assert catalog.table("teams").column("id").identity
    assert [column.name for column in catalog.table("mails").columns] == ["mail"]

    users = catalog.table("USERS")
    assert [column.name for column in users.columns] == ["region", "id", "mail", "team", "twice"]
    assert [column.name for column in users.columns if column.required] == ["region", "id"]
    mail, twice = users.column("mail"), users.column("twice")
    assert mail.type in ("varchar(50)", "character varying(50)")
    assert mail.collation == SPELLINGS[built.family]["collation"].strip('"')
    assert built.value(f"SELECT {mail.default}") == "it's 5%?"
    assert "* 2" in twice.generated
    assert (twice.default, twice.rest) == (None, "STORED")

    constraints = {constraint.kind: constraint for constraint in users.constraints}
    assert users.primary_key == ("id", "region")
    assert (constraints["check"].name, constraints["check"].columns) == ("positive", ("id",))
    assert constraints["unique"].columns == ("mail",)
    key = constraints["foreign key"]
    assert (key.columns, key.referenced_columns, key.on_delete) == (("team",), ("id",), "cascade")
    assert key.references == (catalog.schema, "teams")
    assert [(i.columns, i.unique) for i in users.indexes if i.name == "by_team"] == [(("team", "region"), False)]
    assert [(trigger.name, "41" in trigger.definition) for trigger in users.triggers] == [("stamp", True)]


def test_reads_are_equal_whatever_the_rows_the_driver_and_the_filter(built):
    before = catalog_of(built)
    built.execute("INSERT INTO teams " + ("VALUES ()" if built.family == "mysql" else "DEFAULT VALUES"))
    assert catalog_of(built, connection=built.connect(built.drivers[-1])) == before
    assert catalog_of(built, ["Users", "absent"]).tables == (before.table("users"),)
    assert catalog_of(built, []).tables == ()


@pytest.mark.on("postgres")
def test_postgres_is_spelled_the_same_under_any_settings_and_keeps_them(db):
    run(db, "CREATE TYPE mood AS ENUM ('b', 'a'); CREATE TABLE t (m mood, at timestamptz DEFAULT '2020-01-01 00:00Z')")
    usual, connection = catalog_of(db), db.connect()
    connection.execute("SET search_path = nowhere; SET TimeZone = 'Asia/Tokyo'")
    with borrow(connection, Settings(table="public.v"), Reporter()) as session, session.transaction():
        assert session.catalog().tables == usual.tables
        assert session.query("SELECT current_setting('search_path'), current_setting('TimeZone')") == [
            ("nowhere", "Asia/Tokyo")
        ]
    assert usual.enums == (("public", "mood", ("b", "a")),)


@pytest.mark.on("postgres")
def test_postgres_tells_what_is_not_valid_and_what_a_view_uses(db):
    run(db, "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 1), (1, 1); CREATE VIEW v AS SELECT b FROM t")
    db.execute("ALTER TABLE t ADD CHECK (a > 1) NOT VALID")
    with pytest.raises(Exception, match="could not create unique index"):
        db.execute("CREATE UNIQUE INDEX CONCURRENTLY ON t (a, (b + 1)) WHERE a > 0")
    catalog = catalog_of(db)
    [index], [check] = catalog.table("t").indexes, catalog.table("t").constraints
    assert (index.columns, index.where, index.valid, check.valid) == (("a", None), "(a > 0)", False, False)
    assert ("public", "t", "b") in catalog.table("v").uses


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_a_login_with_only_dml_rights_reads_the_same_tables(built):
    name = f"reader_{uuid.uuid4().hex[:8]}"
    if built.kind == "postgres":
        built.execute(f"CREATE USER {name} PASSWORD 'p'")
    else:
        grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON {built.name}.* TO {name}"
        built.execute(f"CREATE USER {name} IDENTIFIED BY 'p'", grant)
    try:
        seen = catalog_of(built, connection=built.connect(user=name, password="p")).table("users")
    finally:
        built.execute(f"DROP USER {name}")
    assert seen._replace(triggers=()) == catalog_of(built).table("users")._replace(triggers=())


@pytest.mark.on("sqlite")
def test_a_broken_sqlite_view_hides_no_table(db):
    run(db, "CREATE TABLE t (a); CREATE VIEW v AS SELECT * FROM gone")
    assert [(table.name, len(table.columns)) for table in catalog_of(db).tables] == [("t", 1), ("v", 0)]
