"""Files that commit as they go, and fail."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner import FileError, Migrator, PartlyApplied, Reporter, StatementError, UsageError
from tests.support.project import SHELL, finish, start, wait_until

MYSQL = ("mariadb", "mysql")
ACCOUNTS = "CREATE TABLE accounts (cents int); INSERT INTO accounts VALUES (1);"
SCALE = "UPDATE accounts SET cents = cents * 100;\n"
BROKEN, MENDED = "ALTER TABLE nowhere ADD x int;\n", "ALTER TABLE accounts ADD x int;\n"


@pytest.fixture
def attempt(db, folder):
    """Runs ACCOUNTS and then a file that is not atomic."""

    def attempt(text, fails=None, **options):
        lead = "" if db.family == "mysql" else "-- sqlmigrate:no-transaction"
        migrator = Migrator(db.connect(), folder.numbered(ACCOUNTS, f"{lead}\n{text}"))
        if not fails:
            return migrator.migrate(**options)
        with pytest.raises(fails) as caught:
            migrator.migrate(**options)
        assert caught.value.suppressed == []
        return str(caught.value)

    return attempt


def cents(db):
    return db.value("SELECT cents FROM accounts")


def test_the_error_lists_what_stuck_and_the_file_runs_again_from_the_top(db, attempt, cli):
    text = "CREATE TABLE IF NOT EXISTS a (v int);\nCREATE TABLE IF NOT EXISTS b (v int);\n"
    message = attempt(text + BROKEN, StatementError)
    assert "line 2: CREATE TABLE IF NOT EXISTS a" in message
    assert "line 3: CREATE TABLE IF NOT EXISTS b" in message
    assert "2 statements committed, and it stopped before line 4" in cli("status", "--check").expect(3).stdout
    db.execute("DROP TABLE a")
    attempt(text + MENDED)
    assert (db.tables(), db.rows("SELECT * FROM sqlmigrate_versions_attempts")) == ({"accounts", "a", "b"}, [])


def test_a_crash_loop_does_not_repeat_a_data_change(db, attempt):
    attempt(SCALE + BROKEN, StatementError)
    for text in (BROKEN, BROKEN, MENDED):
        assert "--from-top" in attempt(SCALE + text, PartlyApplied)
    attempt(SCALE + BROKEN, StatementError, resume=True)
    attempt(SCALE + MENDED, resume=True)
    assert (cents(db), db.versions()) == (100, ["1.0.0", "2.0.0"])


@pytest.mark.on(*MYSQL)
def test_committed_work_is_not_repeated_because_the_progress_after_it_is_blocked(db, folder):
    # The procedure commits, and then waits until a backup has taken its locks.
    body = f"{SCALE} COMMIT; DO GET_LOCK('{db.name}', 60);"
    db.execute(*ACCOUNTS.split(";")[:2], f"CREATE PROCEDURE p() BEGIN {body} END")
    backup, reporter = db.connect().cursor(), Reporter()
    backup.execute(f"DO GET_LOCK('{db.name}', 0)")
    reporter.notice = lambda _: backup.execute("UNLOCK TABLES")
    migrator = Migrator(db.connect(), folder.numbered("CALL p();"), reporter=reporter, table_lock_limit=1)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(migrator.migrate)
        wait_until(lambda: cents(db) == 100)
        backup.execute("LOCK TABLES sqlmigrate_versions_attempts READ")
        backup.execute(f"DO RELEASE_LOCK('{db.name}')")
    assert (cents(db), type(run.exception())) == (100, StatementError)
    backup.execute("UNLOCK TABLES")
    migrator.migrate(resume=True, outcome="applied")
    assert (cents(db), db.versions()) == (100, ["1.0.0"])


def test_from_top_repeats_it_when_told_and_only_then(db, attempt):
    attempt(SCALE + BROKEN, StatementError)
    attempt(BROKEN + SCALE, StatementError, from_top=True)
    attempt(SCALE + MENDED, PartlyApplied)
    attempt(SCALE + MENDED, from_top=True)
    assert cents(db) == 10_000


def test_resume_still_works_after_plain_runs_tripped_over_the_first_attempt(db, attempt):
    text = "CREATE TABLE IF NOT EXISTS a (v int);\nCREATE TABLE b (v int);\n"
    attempt(text + BROKEN, StatementError)
    assert "--resume" in attempt(text + MENDED, StatementError)
    attempt(text + MENDED, resume=True)
    assert db.versions() == ["1.0.0", "2.0.0"]


def test_resume_refuses_if_a_committed_statement_changed(attempt):
    attempt(SCALE + BROKEN, StatementError)
    assert "has changed" in attempt(SCALE.replace("100", "10") + MENDED, PartlyApplied, resume=True)


def test_resume_refuses_if_a_temporary_table_is_gone(attempt):
    text = "CREATE TEMPORARY TABLE scratch (v int);\nCREATE TABLE a (v int);\n{}INSERT INTO a SELECT * FROM scratch;"
    attempt(text.format(BROKEN), StatementError)
    assert "temporary table scratch" in attempt(text.format(MENDED), PartlyApplied, resume=True)


@pytest.mark.on(*MYSQL)
def test_changes_after_the_last_ddl_are_rolled_back_and_need_no_decision(db, attempt):
    text = f"CREATE TABLE IF NOT EXISTS a (v int);\nINSERT INTO accounts VALUES (5);\n{SCALE}"
    attempt(text + "SELECT * FROM nowhere;", StatementError)
    attempt(text + "ALTER SYNTAX ERROR;", StatementError)
    attempt(text)
    assert db.column("SELECT cents FROM accounts") == [100, 500]


@pytest.mark.on(*MYSQL)
def test_resume_restores_settings_locks_and_variables_as_they_were(db, attempt):
    text = (
        "CREATE TABLE seen (id int AUTO_INCREMENT PRIMARY KEY, v text) AUTO_INCREMENT = 7;\n"
        "SET time_zone = '+03:00'; SET @before = (SELECT cents FROM accounts); SELECT 'é''' INTO @text;\n"
        "INSERT INTO seen (v) VALUES (NULL); PREPARE note FROM "
        "'UPDATE seen SET v = concat_ws(\" \", @@time_zone, @before, @text, last_insert_id())';\n"
        f"{SCALE}LOCK TABLES accounts WRITE, seen WRITE;\n{{}}EXECUTE note;"
    )
    attempt(text.format(BROKEN), StatementError)
    attempt(text.format(MENDED), resume=True)
    assert (db.column("SELECT v FROM seen"), cents(db)) == (["+03:00 1 é' 7"], 100)


@pytest.mark.on("postgres")
def test_resume_restores_settings_and_a_files_own_transactions_hold(db, attempt):
    text = (
        "CREATE SCHEMA app; GRANT ALL ON SCHEMA app TO PUBLIC; GRANT ALL ON accounts TO PUBLIC;\n"
        "SET search_path = app; SET ROLE pg_monitor; CREATE TABLE a ();\n"
        "BEGIN; UPDATE public.accounts SET cents = cents * 100; {} COMMIT;"
    )
    attempt(text.format("SELECT 1 / 0;"), StatementError)
    assert cents(db) == 1
    attempt(text.format("CREATE TABLE b ();"), resume=True)
    assert (cents(db), db.value("SELECT tableowner FROM pg_tables WHERE tablename = 'b' AND schemaname = 'app'")) == (
        100,
        "pg_monitor",
    )


@pytest.mark.on("postgres", *MYSQL)
def test_a_procedure_that_committed_and_failed_is_named_not_guessed(db, attempt):
    body = f"BEGIN {SCALE} COMMIT; INSERT INTO nowhere VALUES (1); END"
    db.execute(f"CREATE PROCEDURE p() {f'LANGUAGE plpgsql AS $$ {body} $$' if db.kind == 'postgres' else body}")
    attempt("CALL p();\n" + MENDED, StatementError)
    attempt("CALL p();\n" + MENDED, PartlyApplied)
    assert "2 | CALL p()" in attempt("CALL p();\n" + MENDED, PartlyApplied, resume=True)
    attempt("CALL p();\n" + MENDED, resume=True, outcome="applied")
    assert cents(db) == 100


@pytest.mark.on("postgres", *MYSQL)
def test_after_a_kill_status_shows_how_far_the_file_got(db, folder, cli):
    lead = "-- sqlmigrate:no-transaction" if db.kind == "postgres" else ""
    text = f"{lead}\n{SCALE}{MENDED}"
    folder.numbered(ACCOUNTS, f"{text}{db.sleep(3)};")
    process = start([*SHELL, "migrate", "--url", db.url, "--dir", folder])
    wait_until(lambda: "sqlmigrate_versions_attempts" in db.all_tables())
    wait_until(lambda: db.column("SELECT done FROM sqlmigrate_versions_attempts") == [2])
    process.kill()
    finish(process)
    assert "2 statements committed, and it stopped before line 4" in cli("status").stdout
    folder.numbered(ACCOUNTS, text)
    assert "2.0.0.sql" in cli("migrate").expect(1).stderr
    cli("migrate", "--resume").expect(0)
    assert cents(db) == 100


@pytest.mark.on("postgres")
class TestConcurrentBuilds:
    TABLE = "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 1), (2, 1);"
    INDEXES = "SELECT indisvalid FROM pg_index WHERE indrelid = 't'::regclass"

    @pytest.mark.parametrize("name", ["", "tb", "IF NOT EXISTS tb"])
    def test_our_own_invalid_index_is_rebuilt(self, db, folder, name):
        builds = f"CREATE INDEX CONCURRENTLY ON t (a);\nCREATE UNIQUE INDEX CONCURRENTLY {name} ON t (b);"
        migrator = Migrator(db.connect(), folder.numbered(self.TABLE, builds))
        for _ in range(2):
            with pytest.raises(StatementError, match=r"2\.0\.0\.sql:2: could not create unique index"):
                migrator.migrate()
        db.execute("UPDATE t SET b = a")
        migrator.migrate()
        assert db.column(self.INDEXES) == [True, True]

    @pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
    def test_somebody_elses_invalid_index_is_not_success(self, db, folder, how):
        migrator = Migrator(db.connect(), folder.numbered(self.TABLE))
        migrator.migrate()
        with pytest.raises(Exception, match="could not create unique index"):
            db.execute("CREATE UNIQUE INDEX CONCURRENTLY tb ON t (b)")
        folder.write({"2.sql": f"CREATE UNIQUE INDEX {how} IF NOT EXISTS tb ON t (b);"})
        for _ in range(2):
            with pytest.raises(StatementError, match="INVALID"):
                migrator.migrate()
        assert (db.versions(), db.column(self.INDEXES)) == (["1.0.0"], [False])


@pytest.mark.on(*MYSQL)
def test_a_rollback_inside_a_procedure_is_not_taken_for_a_commit(db, attempt):
    db.execute("CREATE PROCEDURE p() ROLLBACK")
    assert "rolled back" in attempt(SCALE + "CALL p();", StatementError)
    assert (cents(db), db.versions()) == (1, ["1.0.0"])


@pytest.mark.on(*MYSQL)
def test_a_procedure_that_does_not_commit_is_part_of_the_transaction(db, attempt):
    db.execute(f"CREATE PROCEDURE p() {SCALE}")
    attempt("CALL p(); SELECT * FROM nowhere;", StatementError)
    attempt("CALL p();")
    assert cents(db) == 100


def test_a_rebuild_that_failed_is_not_run_over_its_own_backup(db, attempt):
    text = "DROP TABLE IF EXISTS old; ALTER TABLE accounts RENAME TO old; CREATE TABLE accounts (cents int);\n"
    attempt(text + "INSERT INTO accounts SELECT typo FROM old;", StatementError)
    attempt(text + "INSERT INTO accounts SELECT cents FROM old;", PartlyApplied)
    attempt(text + "INSERT INTO accounts SELECT cents FROM old;", resume=True)
    assert cents(db) == 1


def test_renumbering_a_partly_applied_file_does_not_repeat_it(db, folder, attempt, cli):
    attempt(SCALE + BROKEN, StatementError)
    (folder.path / "2.0.0.sql").rename(folder.path / "3.0.0.sql")
    assert "2.0.0 is partly applied" in cli("migrate").expect(1).stderr
    assert "2.0.0 is partly applied" in cli("status").stdout
    assert cents(db) == 100


def test_a_statement_known_to_have_failed_cannot_be_called_applied(attempt):
    attempt(SCALE + BROKEN, StatementError)
    attempt(SCALE + MENDED, UsageError, resume=True, outcome="applied")


@pytest.mark.on(*MYSQL)
def test_resume_restores_settings_however_they_were_made(db, attempt):
    text = (
        "SET @old = (SELECT @@sql_mode), @at = NOW(), foreign_key_checks = 0; SET sql_mode = 'ANSI_QUOTES';\n"
        'CREATE TABLE "a" (v text);\n{}INSERT INTO "a" SELECT @@foreign_key_checks + 0; SET sql_mode = @old;'
    )
    attempt(text.format(BROKEN), StatementError)
    attempt(text.format(MENDED), resume=True)
    assert db.column("SELECT v FROM a") == ["0"]


@pytest.mark.on(*MYSQL)
def test_resume_refuses_if_a_prepared_statements_text_is_gone(attempt):
    text = "SET @s = 'DO 1'; PREPARE one FROM @s; SET @s = 'DO 2'; CREATE TABLE a (v int);\n{}EXECUTE one;"
    attempt(text.format(BROKEN), StatementError)
    assert "prepared statement one" in attempt(text.format(MENDED), PartlyApplied, resume=True)


@pytest.mark.on(*MYSQL)
def test_a_file_outside_a_transaction_may_not_set_autocommit(db, attempt):
    attempt("-- sqlmigrate:no-transaction\nSET autocommit = 0; DELETE FROM accounts; ROLLBACK;", FileError)
    assert cents(db) == 1


def test_a_plain_run_does_not_repeat_a_statement_in_doubt(db, attempt):
    attempt(BROKEN, StatementError)
    db.execute(
        "CREATE TABLE a (v int)",
        "INSERT INTO sqlmigrate_versions_attempts VALUES ('2.0.0', 'killed', 0, 1, 0, 2, '', 0, NULL, '')",
    )
    assert "--outcome" in attempt("CREATE TABLE a (v int);", PartlyApplied)
    assert "unknown" in attempt("CREATE TABLE a (v int);", PartlyApplied, resume=True)
    assert len(attempt("CREATE TABLE a (v int);", resume=True, outcome="applied")) == 1


@pytest.mark.on("postgres", *MYSQL)
@pytest.mark.parametrize(
    "addition", ["UNIQUE (cents)", "CHECK (cents > 0)", "y int, ADD CONSTRAINT u UNIQUE (y), ADD UNIQUE(cents)"]
)
def test_a_plain_run_does_not_add_something_unnamed_twice(attempt, addition):
    text = f"ALTER TABLE accounts ADD {addition};\n"
    assert "a plain `migrate`" not in attempt(text + BROKEN, StatementError)
    assert "twice" in attempt(text + MENDED, PartlyApplied)
    assert len(attempt(text + MENDED, resume=True)) == 1


@pytest.mark.on(*MYSQL)
def test_a_column_swap_is_not_repeated(db, attempt):
    text = "ALTER TABLE accounts ADD new int DEFAULT 5; ALTER TABLE accounts DROP cents;\n"
    attempt(f"{text}ALTER TABLE accounts CHANGE COLUMN new cents int;\n{BROKEN}", StatementError)
    attempt(f"{text}ALTER TABLE accounts CHANGE COLUMN new cents int;\n{BROKEN}", PartlyApplied)
    assert cents(db) == 5


def test_a_restart_that_drops_and_remakes_something_does_not_lose_the_progress(db, attempt):
    text = "DROP TABLE IF EXISTS a; CREATE TABLE a (v int); CREATE TABLE b (v int); CREATE TABLE c (v int);\n"
    for _ in range(3):
        attempt(text + BROKEN, StatementError)
    attempt(text + MENDED, resume=True)
    assert db.tables() == {"accounts", "a", "b", "c"}


def test_after_a_restart_that_undid_work_the_advice_leads_to_the_end(db, attempt):
    text = (
        "DROP TABLE IF EXISTS a; CREATE TABLE a (v int); CREATE TABLE b (v int);\n"
        "ALTER TABLE a ADD w int; CREATE TABLE c (v int);\n"
    )
    attempt(text + BROKEN, StatementError)
    assert "--outcome applied" in attempt(text + MENDED, StatementError)
    assert "--outcome applied" in attempt(text + MENDED, StatementError, resume=True, outcome="applied")
    attempt(text + MENDED, resume=True, outcome="applied")
    assert db.rows("SELECT w, x FROM a, accounts") == []


@pytest.mark.on(*MYSQL)
def test_a_setting_after_the_last_committed_work_can_be_corrected(db, attempt):
    text = SCALE + "CREATE TABLE a (v int); SET @s = '{}'; PREPARE p FROM @s; EXECUTE p;"
    attempt(text.format(BROKEN), StatementError)
    attempt(text.format(MENDED), resume=True)
    assert db.rows("SELECT cents, x FROM accounts") == [(100, None)]


@pytest.mark.on("postgres", *MYSQL)
def test_session_sql_can_be_corrected_before_a_resume(db, folder):
    name, probe = (
        ("work_mem", "current_setting('work_mem')") if db.kind == "postgres" else ("wait_timeout", "@@wait_timeout")
    )
    text = f"-- sqlmigrate:no-transaction\n{SCALE}{{}}CREATE TABLE a AS SELECT {probe} AS v;"
    with pytest.raises(StatementError):
        Migrator(
            db.connect(), folder.numbered(ACCOUNTS, text.format(BROKEN)), session_sql=f"SET {name} = 111"
        ).migrate()
    Migrator(db.connect(), folder.numbered(ACCOUNTS, text.format("")), session_sql=f"SET {name} = 222").migrate(
        resume=True
    )
    assert db.value("SELECT v FROM a") in (222, "222kB")


@pytest.mark.on(*MYSQL)
def test_a_repeatable_file_that_failed_half_way_is_due_even_when_reverted(db, folder):
    def migrate(value):
        text = f"DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT {value} AS n;"
        return Migrator(db.connect(), folder.write({"repeatable/v.sql": text})).migrate()

    migrate(1)
    with pytest.raises(StatementError):
        migrate("typo")
    assert (len(migrate(1)), migrate(1), db.value("SELECT n FROM v")) == (1, [], 1)


@pytest.mark.on("postgres")
def test_a_renumbered_build_drops_what_it_left(db, folder):
    migrator = Migrator(
        db.connect(), folder.numbered(TestConcurrentBuilds.TABLE, "CREATE UNIQUE INDEX CONCURRENTLY i ON t (b);")
    )
    with pytest.raises(StatementError):
        migrator.migrate()
    db.execute("UPDATE t SET b = a")
    (folder.path / "2.0.0.sql").rename(folder.path / "3.0.0.sql")
    migrator.migrate()
    assert (db.column(TestConcurrentBuilds.INDEXES), db.rows("SELECT * FROM sqlmigrate_versions_attempts")) == (
        [True],
        [],
    )
