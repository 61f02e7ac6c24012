"""What a queued backfill holds back, so that a large table ends up as a small one does."""

import pytest

from tests.features.backfill.support import COPY, COUNT_UP, commands, counters, progress, register

OTHERS = "CREATE TABLE others (id int PRIMARY KEY, v int)"
ARCHIVE = "CREATE TABLE archive (id bigint PRIMARY KEY, n int, m int)"
TOUCH = "UPDATE counters SET n = 5 WHERE m IS NULL"


def backfill(statement, table="counters"):
    return f"-- sqlmigrate:backfill table={table}\n{statement}"


@pytest.mark.parametrize("rows", [1000, 1001])
def test_a_delete_of_the_unfilled_rows_finds_none(db, folder, do, rows):
    counters(db, rows)
    folder.numbered(COPY, "DELETE FROM counters WHERE m IS NULL")
    if rows > 1000:
        for options in (["--dry-run"], []):
            assert "2.0.0.sql uses counters at line 1" in do("migrate", *options).expect(3).stderr
        do("backfill", "run").expect(0)
    do("migrate").expect(0)
    assert db.value("SELECT count(*) FROM counters WHERE m = n") == rows


def outcomes(db, folder, files, first=COPY):
    """Which of these files are held behind the queued backfill. A dry run shows it, and changes nothing."""
    do = commands(db.url, folder.numbered(first))
    assert "Queued" in do("migrate").expect(0).stderr
    held = {}
    for text in files:
        folder.numbered(first, text)
        done = do("migrate", "--dry-run")
        assert done.returncode in (0, 3), done.output
        held[text] = done.returncode == 3
    return held


@pytest.mark.on("postgres")
def test_postgres_holds_every_route_to_the_table(db, folder):
    counters(db)
    db.execute(
        OTHERS,
        "CREATE VIEW inner_view AS SELECT * FROM counters; CREATE VIEW outer_view AS SELECT * FROM inner_view",
        f"CREATE FUNCTION touch() RETURNS void LANGUAGE sql BEGIN ATOMIC {TOUCH}; END",
        "CREATE FUNCTION dynamic(t text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE t; END $$",
        f"CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {TOUCH}; RETURN NEW; END $$",
        "CREATE TABLE fires (id int); CREATE TRIGGER f AFTER INSERT ON fires FOR EACH ROW EXECUTE FUNCTION fire()",
        f"CREATE TABLE ruled (id int); CREATE RULE r AS ON INSERT TO ruled DO ALSO {TOUCH}",
        "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$",
        "CREATE TRIGGER s BEFORE UPDATE ON counters FOR EACH ROW EXECUTE FUNCTION stamp()",
        "CREATE TRIGGER s BEFORE UPDATE ON others FOR EACH ROW EXECUTE FUNCTION stamp()",
        "CREATE FUNCTION wipe_all() RETURNS void LANGUAGE sql AS $$DELETE FROM counters$$",
        "CREATE TABLE owners (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (counters)",
        "ALTER TABLE counters ADD owner int REFERENCES owners ON DELETE CASCADE",
        "CREATE UNIQUE INDEX one_m ON counters (id, m); CREATE TYPE mood AS ENUM ('a')",
    )
    held = [
        "DELETE FROM outer_view WHERE m IS NULL",
        "INSERT INTO others SELECT id, m FROM public.COUNTERS",
        "SELECT touch()",
        "SELECT dynamic('DELETE FROM count' || 'ers')",
        "CALL unknown()",
        "INSERT INTO fires VALUES (1)",
        "INSERT INTO ruled VALUES (1)",
        "DELETE FROM owners",
        "TRUNCATE owners CASCADE",
        "UPDATE heir SET n = 1",
        "DROP INDEX one_m",
        "CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$",
        f"DO $$ BEGIN {TOUCH}; END $$",
        "CREATE PROCEDURE wipe() LANGUAGE sql AS $body$DELETE FROM counters$body$; CALL wipe()",
        "SELECT wipe_all()",
        "CREATE TABLE snapshot AS SELECT * FROM counters",
        "ALTER SCHEMA spare RENAME TO other",
        "ALTER TABLE counters ADD k int GENERATED ALWAYS AS (m + 1) STORED NOT NULL",
        "ALTER TABLE counters ADD k int, ALTER n SET DEFAULT 7",
        f"INSERT INTO others SELECT 1, 1 WHERE {' AND '.join(['true'] * 200)} AND EXISTS (SELECT FROM counters)",
    ]
    passing = [
        "BEGIN; ALTER TABLE counters ADD COLUMN k int NOT NULL DEFAULT 0, ADD j int REFERENCES others (id); COMMIT",
        "CREATE INDEX CONCURRENTLY by_m ON counters (m)",
        "COMMENT ON COLUMN counters.m IS 'filled'; GRANT SELECT ON counters TO PUBLIC",
        "-- not counters\nUPDATE others SET v = length('counters')",
        "CREATE TABLE fresh (id uuid DEFAULT gen_random_uuid()); ALTER TYPE mood ADD VALUE 'b'",
        "SET lock_timeout = 5; ALTER TABLE others DROP v",
        "ANALYZE counters",
    ]
    assert outcomes(db, folder, held + passing) == dict.fromkeys(held, True) | dict.fromkeys(passing, False)


@pytest.mark.on("mariadb", "mysql", "sqlite")
def test_the_other_databases_hold_every_route_to_the_table(db, folder):
    counters(db)
    db.execute(
        OTHERS,
        "CREATE VIEW a_view AS SELECT * FROM counters",
        "CREATE TABLE fires (id int)",
        f"CREATE TRIGGER f AFTER INSERT ON fires FOR EACH ROW BEGIN {TOUCH}; END",
        "CREATE TRIGGER keeps AFTER INSERT ON counters FOR EACH ROW BEGIN DELETE FROM fires; END",
    )
    held = ["INSERT INTO others SELECT id, m FROM a_view", "INSERT INTO fires VALUES (1)", "DROP TRIGGER keeps"]
    passing = ["ALTER TABLE counters ADD k int", "CREATE INDEX by_m ON counters (m)", "UPDATE others SET v = 1"]
    if db.family == "mysql":
        db.execute(f"CREATE PROCEDURE touch() {TOUCH}")
        held += [
            "CALL touch()",
            "SET @s = CONCAT('DELETE FROM count', 'ers'); PREPARE p FROM @s; EXECUTE p",
            "SET @unfilled = (SELECT count(*) FROM `counters` WHERE m IS NULL)",
            "ALTER TABLE counters ADD k int DEFAULT (m)",
            f"ANALYZE {TOUCH}",
            "ANALYZE FORMAT=JSON DELETE FROM counters",
        ]
        passing.append("ALTER TABLE counters ADD (k int, j int), ADD KEY by_m (m), COMMENT 'x', LOCK=NONE")
    assert outcomes(db, folder, held + passing) == dict.fromkeys(held, True) | dict.fromkeys(passing, False)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("statement", "column", "held"),
    [
        ("INSERT INTO archive SELECT * FROM counters WHERE {batch}", "counters ADD k int", True),
        ("INSERT INTO archive SELECT id, n, m FROM counters WHERE {batch}", "archive ADD k int", True),
        ("INSERT INTO archive (id) SELECT id FROM counters WHERE {batch}", "archive ADD k int NOT NULL", True),
        ("INSERT INTO archive (id) SELECT id FROM counters WHERE {batch}", "archive ADD k int", False),
        ("UPDATE counters SET m = (SELECT count(*) FROM others WHERE v = n) WHERE {batch}", "others ADD n int", True),
        ("UPDATE counters SET m = (SELECT count(*) * 2 FROM others) WHERE {batch}", "others ADD k int", False),
    ],
)
def test_a_column_is_held_if_it_would_change_what_the_backfill_does(db, folder, statement, column, held):
    counters(db)
    db.execute(OTHERS, ARCHIVE)
    assert [*outcomes(db, folder, [f"ALTER TABLE {column}"], backfill(statement)).values()] == [held]


@pytest.mark.on("postgres")
def test_a_change_to_a_sequence_that_the_backfill_draws_from_is_held(db, folder):
    counters(db)
    db.execute("CREATE SEQUENCE numbers; CREATE SEQUENCE spare")
    first = backfill("UPDATE counters SET m = nextval('public.numbers') WHERE m IS NULL AND {batch}")
    held = ["ALTER SEQUENCE numbers RESTART 7", "SELECT setval('numbers', 7)", "DROP SEQUENCE numbers"]
    passing = ["ALTER SEQUENCE spare RESTART 7", "SELECT setval('spare', 7)"]
    assert outcomes(db, folder, held + passing, first) == dict.fromkeys(held, True) | dict.fromkeys(passing, False)


@pytest.mark.on("postgres", "mariadb", "sqlite")
def test_a_repeatable_view_is_made_unless_the_backfill_reads_it(db, folder, do):
    counters(db)
    db.execute(OTHERS, "CREATE VIEW factor AS SELECT 2 AS f")
    first = backfill("UPDATE counters SET m = (SELECT f FROM factor) WHERE {batch}")
    view = "DROP VIEW IF EXISTS filled; CREATE VIEW filled AS SELECT id FROM counters WHERE m IS NOT NULL"
    folder.write({"1.sql": first, "repeatable/a.sql": view})
    assert "Queued" in do("migrate").expect(0).stderr
    assert db.value("SELECT count(*) FROM filled") == 0
    folder.write({"repeatable/b.sql": "DROP VIEW factor; CREATE VIEW factor AS SELECT 3 AS f"})
    assert " factor" in do("migrate").expect(3).stderr
    if db.kind == "postgres":
        folder.write({"repeatable/b.sql": "CREATE MATERIALIZED VIEW kept AS SELECT m FROM counters"})
        assert "b.sql uses counters" in do("migrate").expect(3).stderr


@pytest.mark.on("sqlite")
def test_a_table_named_in_single_quotes_is_held(db, folder):
    counters(db)
    assert all(outcomes(db, folder, ["DELETE FROM 'counters' WHERE m IS NULL", "UPDATE 'counters' SET n = 0"]).values())


@pytest.mark.on("sqlite")
def test_a_repeatable_file_and_one_out_of_order_are_held_too(db, folder, do):
    counters(db)
    folder.write({"2.sql": COPY, "repeatable/tidy.sql": "DELETE FROM counters WHERE m IS NULL"})
    assert "tidy.sql uses counters" in do("migrate").expect(3).stderr
    folder.write({"1.sql": TOUCH})
    assert "1.sql uses counters" in do("migrate", "--out-of-order").expect(3).stderr


@pytest.mark.on("sqlite")
def test_a_backfill_waits_for_an_earlier_one_that_reads_what_it_changes(db, folder, do):
    counters(db)
    db.execute(OTHERS, "INSERT INTO others VALUES (1, 7)")
    fill = backfill("UPDATE counters SET m = (SELECT v FROM others) WHERE {batch}")
    folder.numbered(fill, backfill("UPDATE others SET v = 8 WHERE {batch}", "others"))
    do("migrate").expect(0)
    do("backfill", "run").expect(0)
    assert (db.column("SELECT DISTINCT m FROM counters"), db.value("SELECT v FROM others")) == ([7], 8)


@pytest.mark.on("sqlite")
def test_a_file_that_the_awaited_release_needs_can_be_shipped_first(db, folder, do):
    counters(db)
    register(db, "1", "counters", "id", "n")
    view = "CREATE VIEW for_the_new_release AS SELECT id, m FROM counters"
    folder.write({"2.sql": COPY, "3.sql": view})
    said = do("migrate").expect(3).stderr
    assert "ship them separately" in said and "release 1" in said
    (folder.path / "3.sql").rename(folder.path / "1.5.sql")
    do("migrate", "--out-of-order").expect(0)


@pytest.mark.on("sqlite")
def test_the_triggers_that_a_backfill_awaits_are_not_held(db, folder, do):
    counters(db)
    register(db, "1", "counters", "id", "n")
    body = "ON counters BEGIN UPDATE counters SET m = NEW.n WHERE id = NEW.id; END"
    triggers = f"CREATE TRIGGER a AFTER INSERT {body};\nCREATE TRIGGER b AFTER UPDATE OF n {body};"
    folder.numbered(COPY, f"{triggers}\nDELETE FROM counters WHERE id = 0 AND m IS NULL")
    assert "at line 3" in do("migrate").expect(3).stderr
    folder.numbered(COPY, triggers)
    do("migrate").expect(0)
    do("backfill", "run").expect(0)


class TestBaseline:
    def test_a_backfill_that_has_not_run_is_queued(self, db, folder, do):
        counters(db, 10)
        folder.numbered("SELECT 1", COPY, "DELETE FROM counters WHERE m IS NULL")
        assert "`backfill run` does it" in do("baseline", "2").expect(0).stdout
        do("migrate").expect(3)
        do("backfill", "run").expect(0)
        do("migrate").expect(0)
        assert db.value("SELECT count(m) FROM counters") == 10

    def test_a_backfill_that_verifies_is_complete(self, db, folder, do):
        counters(db, 10)
        db.execute("UPDATE counters SET n = 1")
        folder.numbered(COUNT_UP)
        do("baseline", "1", "--unchecked").expect(0)
        do("status", "--check").expect(0)
        assert (progress(db), db.value("SELECT sum(n) FROM counters")) == (("done", 0), 10)

    @pytest.mark.on("sqlite", "postgres", "mariadb")
    def test_a_backfill_whose_column_a_later_file_dropped_is_closed(self, db, folder, do):
        counters(db, 10)
        db.execute("ALTER TABLE counters DROP COLUMN n")
        folder.numbered(COPY, "ALTER TABLE counters DROP COLUMN n")
        do("baseline", "2", "--unchecked").expect(0)
        assert progress(db) == ("closed", 0)

    @pytest.mark.on("sqlite")
    def test_a_change_that_may_have_run_and_must_not_run_twice_is_refused(self, db, folder, do):
        counters(db, 10)
        folder.numbered(COUNT_UP.replace("sqlmigrate:verify", ""))
        assert "cannot be told" in do("baseline", "1").expect(1).stderr
        assert not db.versions()

    @pytest.mark.on("sqlite")
    @pytest.mark.parametrize("files", [[COUNT_UP], [COPY, "UPDATE counters SET m = nullif(m, 0)"]])
    def test_a_verify_that_fails_does_not_show_that_it_never_ran(self, db, folder, do, files):
        counters(db, 10)
        folder.numbered(*files)
        assert "cannot be told" in do("baseline", str(len(files))).expect(1).stderr
        assert not db.versions()

    @pytest.mark.on("sqlite")
    @pytest.mark.parametrize("dump", ["", "\ufeff\r\n", "--\n-- PostgreSQL database dump\n--\n"])
    def test_a_dump_without_sql_is_refused(self, db, folder, do, dump):
        counters(db, 10)
        folder.numbered(dump)
        for options in ([], ["--unchecked"]):
            assert "has no SQL" in do("baseline", "1", *options).expect(1).stderr
        assert not db.versions()
