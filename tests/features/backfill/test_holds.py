import codecs

import pytest

from sqlmigrate_runner import Migrator
from tests.features.backfill.support import COPY, COUNT_UP, COUNTERS, commands, counters, progress, register

COPIES = "CREATE TABLE copies (id bigint PRIMARY KEY, n int)"
COPY_ROWS = "INSERT INTO copies SELECT id, n FROM counters WHERE {batch}"
ITS_COPY = "SELECT 1 FROM copies AS c WHERE c.id = counters.id"
UNIQUE = "CREATE UNIQUE INDEX one_m ON counters (id, m)"


@pytest.mark.parametrize("rows", [0, 1000])
def test_a_table_that_fits_in_one_batch_is_finished_on_the_spot(db, folder, do, rows):
    if rows:
        counters(db, rows)
    folder.numbered("SELECT 1" if rows else COUNTERS, COUNT_UP, "-- sqlmigrate:after-backfill 2\n" + UNIQUE)
    do("migrate", "--dry-run").expect(0)
    assert not db.versions()
    do("migrate").expect(0)
    assert progress(db) == ("done", rows)
    assert db.value("SELECT count(*) FROM counters WHERE n = 1") == rows


@pytest.mark.on("sqlite", "postgres")
@pytest.mark.parametrize(
    "later",
    [
        "CREATE UNIQUE INDEX one_m ON counters (m)",
        "ALTER TABLE counters RENAME COLUMN m TO k",
        "ALTER TABLE counters DROP COLUMN n",
        "DROP TABLE counters",
        "-- sqlmigrate:after-backfill 1.0.0\nCREATE TABLE other (id int)",
    ],
)
def test_a_file_that_relies_on_a_backfill_waits_for_it(db, folder, do, later):
    counters(db)
    db.execute("UPDATE counters SET n = id")
    folder.numbered(COPY, "ALTER TABLE counters ADD COLUMN harmless int", later)
    for options in (["--dry-run"], [], ["--dry-run"]):
        assert "1.0.0.sql is not complete" in do("migrate", *options).expect(3).stderr
    assert db.versions() == ["1.0.0", "2.0.0"]
    do("backfill", "run").expect(0)
    do("migrate").expect(0)
    [status] = do("backfill", "status", "--json").expect(0).json["backfills"]
    assert status["state"] == ("done" if "CREATE" in later else "closed")


@pytest.mark.on("postgres", "mariadb")
def test_the_key_keeps_its_order_until_the_walk_has_ended(db, folder, do):
    counters(db)
    db.execute("ALTER TABLE counters ADD CONSTRAINT stop CHECK (n = 0 OR id < 500000)")
    folder.numbered(COUNT_UP)
    do("migrate").expect(0)
    do("backfill", "run").expect(1)
    db.execute("ALTER TABLE counters DROP CONSTRAINT stop")
    retype = "ALTER id TYPE varchar(20)" if db.kind == "postgres" else "MODIFY id varchar(20) NOT NULL"
    folder.write({"2.0.0.sql": f"ALTER TABLE counters {retype}"})
    assert "counters.id" in do("migrate").expect(3).stderr
    do("backfill", "run").expect(0)
    do("migrate").expect(0)
    assert db.column("SELECT DISTINCT n FROM counters") == [1]


def test_verification_is_repeated_just_before_the_file(db, folder, do):
    counters(db)
    folder.numbered(COPY, "ALTER TABLE counters DROP COLUMN n")
    do("migrate").expect(3)
    do("backfill", "run").expect(0)
    db.execute("INSERT INTO counters (id, n) VALUES (-5000, 4)")
    assert "no longer holds" in do("migrate").expect(3).stderr
    do("backfill", "run", "--restart").expect(0)
    do("migrate").expect(0)
    assert db.value("SELECT m FROM counters WHERE id = -5000") == 4
    assert "cannot run again" in do("backfill", "run", "--restart").expect(2).stderr


def test_without_a_trigger_every_release_must_map_the_column_and_the_user_confirm(db, folder, do):
    counters(db, 10)
    register(db, "1", "counters", "id", "n")
    register(db, "2", "counters", "id", "n", "m")
    register(db, "3", "unrelated", "id")
    folder.numbered(COPY)
    do("migrate").expect(0)
    held = do("backfill", "run", "--dual-write-deployed").expect(3).stderr
    assert "release 1" in held and "release 2" not in held and "release 3" not in held
    do("apps", "retire", "shop", "--release", "1").expect(0)
    assert "--dual-write-deployed" in do("backfill", "run").expect(3).stderr
    assert progress(db) == ("queued", 0)
    do("backfill", "run", "--dual-write-deployed").expect(0)


@pytest.mark.on("postgres")
def test_a_column_that_merge_sets_must_be_kept_in_step_too(db, folder, do):
    counters(db, 10)
    register(db, "1", "counters", "id", "n")
    folder.numbered(
        "-- sqlmigrate:backfill table=counters\n"
        "MERGE INTO counters c USING (SELECT * FROM counters WHERE {batch}) s ON s.id = c.id "
        "WHEN MATCHED THEN UPDATE SET m = CASE WHEN s.n > 0 THEN s.n END"
    )
    do("migrate").expect(0)
    assert "fills counters.m" in do("backfill", "run").expect(3).stderr


@pytest.mark.on("mariadb")
def test_triggers_count_only_if_they_set_the_column_on_both_insert_and_update(db, folder, do):
    counters(db, 10)
    register(db, "1", None)
    folder.numbered(COPY)
    db.execute("CREATE TRIGGER a BEFORE INSERT ON counters FOR EACH ROW SET NEW.m = NEW.n")
    db.execute("CREATE TRIGGER b BEFORE UPDATE ON counters FOR EACH ROW IF NEW.m = 1 THEN SET NEW.n = NEW.m; END IF")
    do("migrate").expect(0)
    do("backfill", "run").expect(3)
    db.execute("CREATE TRIGGER c BEFORE UPDATE ON counters FOR EACH ROW SET NEW.`M` = NEW.n")
    do("backfill", "run").expect(0)


@pytest.mark.on("postgres")
def test_the_guard_accepts_the_final_constraints_only_in_their_non_blocking_form(db, folder, do):
    counters(db)
    db.execute("UPDATE counters SET n = id")
    register(db, "1", "counters", "id", "n", "m")
    folder.numbered(COPY, "CREATE UNIQUE INDEX one_m ON counters (m)")
    do("migrate").expect(3)
    do("backfill", "run", "--dual-write-deployed").expect(0)
    refusal = do("migrate").expect(1).stderr
    assert "blocking-index" in refusal and "add-unique" not in refusal
    folder.write({"2.0.0.sql": "CREATE UNIQUE INDEX CONCURRENTLY one_m ON counters (m)"})
    do("migrate").expect(0)


@pytest.mark.on("sqlite")
def test_a_small_backfill_waits_for_the_one_whose_rows_it_reads(db, folder, do):
    counters(db)
    db.execute("CREATE TABLE totals (id int PRIMARY KEY, total int)", "INSERT INTO totals VALUES (1, 0)")
    total = "-- sqlmigrate:backfill table=totals\nUPDATE totals SET total = (SELECT sum(n) FROM counters) WHERE {batch}"
    folder.numbered(COUNT_UP, total)
    do("migrate").expect(0)
    do("backfill", "run", "2").expect(3)
    assert "needs the version" in do("backfill", "run", "--restart").expect(2).stderr
    do("backfill", "run").expect(0)
    assert db.value("SELECT total FROM totals") == 1500


@pytest.mark.on("sqlite", "postgres")
@pytest.mark.parametrize(
    "copy",
    [
        "INSERT INTO copies SELECT id, 0 FROM counters WHERE {batch}",
        "WITH b AS (SELECT id FROM counters WHERE {batch}) INSERT INTO copies SELECT id, 0 FROM b",
    ],
)
def test_a_backfill_of_an_empty_table_waits_for_the_one_that_fills_the_table(db, folder, do, copy):
    counters(db)
    folder.numbered(
        COPIES,
        f"-- sqlmigrate:backfill table=counters\n{copy}",
        "-- sqlmigrate:backfill table=copies\nUPDATE copies SET n = n + 1 WHERE {batch}",
        "-- sqlmigrate:after-backfill 3\nCREATE TABLE afterwards (id int)",
    )
    do("migrate", "--dry-run").expect(3)
    do("migrate").expect(3)
    do("backfill", "run").expect(0)
    assert db.value("SELECT sum(n) FROM copies") == 1500


@pytest.mark.on("postgres", "mariadb")
def test_a_waiver_does_not_let_dynamic_sql_drop_what_a_backfill_has_yet_to_copy(db, folder, do):
    counters(db)
    allow = "-- sqlmigrate:allow unreadable checked\n"
    drop = f"{allow}DO $$ BEGIN EXECUTE format('ALTER TABLE %I DROP COLUMN n', 'counters'); END $$"
    if db.family == "mysql":
        drop = f"SET @s = 'ALTER TABLE counters DROP COLUMN n';\nPREPARE p FROM @s;\n{allow}EXECUTE p"
    folder.numbered(COPY, drop)
    assert "counters.n" in do("migrate").expect(3).stderr
    do("backfill", "run").expect(0)
    db.execute("INSERT INTO counters (id, n) VALUES (-5000, 4)")
    assert "no longer holds" in do("migrate").expect(3).stderr
    do("backfill", "run", "--restart").expect(0)
    do("migrate").expect(0)


@pytest.mark.on("sqlite")
def test_a_file_saved_on_windows_in_any_case_is_the_same_backfill(db, folder, do):
    counters(db)
    text = COUNT_UP.upper().replace("TABLE=", "Table = ").replace("\n", "  \r\n")
    folder.numbered(codecs.BOM_UTF8 + text.encode())
    do("migrate").expect(0)
    do("backfill", "run").expect(0)
    assert db.column("SELECT DISTINCT n FROM counters") == [1]


@pytest.mark.on("sqlite", "mariadb")
def test_a_mistake_is_refused_before_anything_is_recorded(db, folder, do):
    counters(db)
    db.execute("CREATE TABLE heap (n int)")
    for text, said in {
        COUNT_UP.replace("n + 1", "nope + 1"): "1.0.0.sql:3",
        COUNT_UP.replace("n = 0", "nope = 0"): "1.0.0.sql:2",
        COUNT_UP.replace("SELECT count(*)", "DELETE"): "only reads",
        COUNT_UP.replace("n = n + 1", "id = id + 1"): "changes its key column id",
        COUNT_UP.replace("counters", "heap"): "no primary key",
        COUNT_UP.replace("counters", "absent"): "no table absent",
        COUNT_UP + "ALTER TABLE heap ADD COLUMN k int;": "only statements that change rows",
        COUNT_UP.partition("\n")[2]: "verify belongs in a backfill",
        "-- sqlmigrate:after-backfill 7\nSELECT 1": "7 is not a backfill",
    }.items():
        folder.numbered(text)
        assert said in do("migrate").expect(1).stderr
    assert (db.versions(), db.value("SELECT sum(n) FROM counters")) == ([], 0)


@pytest.mark.on("postgres")
def test_rows_hidden_by_a_policy_are_never_taken_for_done(db, folder, do):
    counters(db, 10)
    db.execute("ALTER TABLE counters ENABLE ROW LEVEL SECURITY")
    folder.numbered(COUNT_UP)
    assert "row-level security" in do("migrate", "--session-sql", "SET ROLE pg_read_all_data").expect(1).stderr


def test_a_column_that_an_upsert_sets_must_be_kept_in_step_too(db, folder, do):
    counters(db, 10)
    register(db, "1", "counters", "id", "n")
    update = "ON CONFLICT (id) DO UPDATE SET id = counters.id, m = excluded.m WHERE counters.m IS NULL"
    if db.family == "mysql":
        update = "ON DUPLICATE KEY UPDATE counters.id = counters.id, counters.m = VALUES(m)"
    insert = "INSERT INTO counters (id, m) SELECT id, n FROM counters c WHERE {batch}"
    folder.numbered(f"-- sqlmigrate:backfill table=counters\n{insert} {update}")
    do("migrate").expect(0)
    assert "fills counters.m" in do("backfill", "run").expect(3).stderr
    do("apps", "retire", "shop", "--release", "1").expect(0)
    do("backfill", "run").expect(0)
    assert db.column("SELECT DISTINCT m FROM counters") == [0]


@pytest.mark.on("postgres")
@pytest.mark.parametrize(("backfill", "code"), [(COPY, 0), (COPY.replace("sqlmigrate:verify", ""), 1)])
def test_lint_and_migrate_both_want_a_verify_before_not_null(db, folder, do, backfill, code):
    counters(db, 10)
    folder.numbered(backfill)
    do("migrate").expect(0)
    register(db, "1", "counters", "id", "n", "m")
    folder.numbered(backfill, "ALTER TABLE counters ADD CONSTRAINT has_m CHECK (m IS NOT NULL) NOT VALID")
    for command in ("lint", "migrate"):
        assert ("add-constraint" in do(command).expect(code).output) == bool(code)


@pytest.mark.on("postgres")
def test_a_backfill_is_said_to_be_queued_after_the_files_before_it_are_reported(db, folder, caplog):
    counters(db)
    caplog.set_level("INFO", "sqlmigrate_runner")
    Migrator(db.connect(), folder.numbered("SELECT 1", COPY, "SELECT 1")).migrate()
    assert [message.split()[0] for message in caplog.messages] == ["Applied", "Applied", "Queued", "Applied"]


@pytest.mark.parametrize(
    ("on", "copy"),
    [
        ("sqlite", COPY_ROWS),
        ("sqlite", "INSERT OR REPLACE INTO counters (id, n, m) SELECT id, n, n FROM counters WHERE {batch}"),
        ("mariadb", "REPLACE copies SELECT id, n FROM counters WHERE {batch}"),
        ("sqlite", f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND id > 10"),
        ("sqlite", f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND id NOT IN (SELECT id FROM copies)"),
        ("sqlite", f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND id IN (SELECT id FROM copies WHERE n < 0)"),
        ("postgres", f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND EXISTS ({ITS_COPY} AND c.id > 10)"),
        ("postgres", f"DELETE FROM counters WHERE {{batch}} AND EXISTS ({ITS_COPY});\n{COPY_ROWS}"),
        ("mariadb", f"{COPY_ROWS};\nDELETE c FROM counters c JOIN (SELECT 11 AS id) x USING (id) WHERE {{batch}}"),
        ("postgres", f"WITH junk AS (DELETE FROM counters WHERE {{batch}} AND id > 10) {COPY_ROWS}"),
        ("postgres", "WITH b AS (SELECT id, n FROM counters WHERE {batch}) INSERT INTO copies SELECT * FROM b"),
        (
            "postgres",
            "MERGE INTO copies c USING (SELECT * FROM counters WHERE {batch}) s ON s.id = c.id "
            "WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)",
        ),
    ],
)
def test_rows_are_copied_from_a_table_in_use_only_once_the_user_confirms(make_db, folder, on, copy):
    db = make_db(on)
    do = commands(db.url, folder)
    counters(db, 10)
    db.execute(COPIES)
    register(db, "1", "counters", "id", "n")
    folder.numbered(f"-- sqlmigrate:backfill table=counters\n{copy}")
    do("migrate").expect(0)
    assert "copies rows of counters" in do("backfill", "run").expect(3).stderr
    do("backfill", "run", "--dual-write-deployed").expect(0)
    assert progress(db) == ("done", 10)


@pytest.mark.on("sqlite", "mariadb")
def test_triggers_that_write_the_copies_on_both_insert_and_update_let_rows_be_copied(db, folder, do):
    counters(db, 10)
    db.execute(COPIES)
    register(db, "1", "counters", "id", "n")
    folder.numbered(
        "-- sqlmigrate:backfill table=counters\nREPLACE INTO copies SELECT id, n FROM counters WHERE {batch}"
    )
    do("migrate").expect(0)
    for event, code in (("INSERT", 3), ("UPDATE", 0)):
        body = "BEGIN REPLACE INTO `copies` VALUES (NEW.id, NEW.n); END"
        db.execute(f"CREATE TRIGGER on_{event} AFTER {event} ON counters FOR EACH ROW {body}")
        do("backfill", "run").expect(code)


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    "move",
    [
        f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}}",
        f"{COPY_ROWS} AND id < 99;\nDELETE FROM counters WHERE ID < 99 AND {{batch}}",
        f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND id IN (SELECT id FROM copies)",
        f"{COPY_ROWS};\nDELETE FROM counters WHERE {{batch}} AND EXISTS ({ITS_COPY})",
        "WITH gone AS (DELETE FROM counters WHERE {batch} RETURNING id, n) INSERT INTO copies SELECT * FROM gone",
    ],
)
def test_rows_that_are_moved_need_nothing_kept_in_step(db, folder, do, move):
    counters(db, 10)
    db.execute(COPIES)
    register(db, "1", "counters", "id", "n")
    folder.numbered(f"-- sqlmigrate:backfill table=counters\n{move}")
    do("migrate").expect(0)
    assert (progress(db), db.value("SELECT count(*) FROM copies")) == (("done", 10), 10)
