"""What one file sets reaches neither the next file, the version table nor the host."""

import uuid

import pytest

from sqlmigrate_runner import Migrator, StatementError
from tests.support.project import shell

CASES = {
    "postgres": {
        "host": "SET TIME ZONE 'Japan'; SET app.tenant = 'host'; CREATE TEMP TABLE hosts (); PREPARE h AS SELECT 1",
        "file": """
            SET TIME ZONE 'UTC'; SET app.tenant = 'file'; SELECT set_config('app.other', 'x', false);
            CREATE TEMP TABLE scratch (v int); CREATE TEMP VIEW sv AS TABLE scratch; PREPARE p AS SELECT 1; LISTEN news;
            DO $$ BEGIN EXECUTE 'SET work_mem = 777'; END $$; SET client_encoding = 'LATIN1';
            SET search_path = ''; SET ROLE pg_monitor;
        """,
        "probe": """
            concat_ws(' ', current_user, current_setting('search_path'), current_setting('TimeZone'),
            current_setting('app.tenant'), nullif(current_setting('app.other', true), ''), current_setting('work_mem'),
            to_regclass('scratch'), to_regclass('hosts'), current_setting('client_encoding'),
            (SELECT string_agg(name, ',') FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()))
        """,
    },
    "mysql": {
        "host": "SET time_zone = '+09:00', @kept = 'hôte', sql_mode = 'ANSI_QUOTES'",
        "file": """
            CREATE TEMPORARY TABLE scratch (v int); SET @kept = 5, @new = 1; SET NAMES latin1;
            SET sql_mode = 'NO_BACKSLASH_ESCAPES', foreign_key_checks = 0, time_zone = '+00:00', sql_select_limit = 0;
            SET group_concat_max_len = 5000, character_set_results = NULL; LOCK TABLES seen WRITE;
        """,
        "probe": """
            cast(concat_ws(' ', @@sql_mode, @@foreign_key_checks, @@time_zone, hex(@kept), @new, @@collation_connection,
            @@character_set_results, @@group_concat_max_len, @@sql_select_limit) AS char)
        """,
    },
    "sqlite": {
        "host": "PRAGMA foreign_keys = ON; CREATE TEMP TABLE hosts (v)",
        "file": """
            PRAGMA foreign_keys = OFF; PRAGMA recursive_triggers = ON; PRAGMA case_sensitive_like = ON;
            CREATE TEMP TABLE scratch (v); ATTACH ':memory:' AS other; PRAGMA busy_timeout = 5;
        """,
        "probe": """
            (SELECT * FROM pragma_foreign_keys) || (SELECT * FROM pragma_recursive_triggers) || ('a' LIKE 'A')
            || (SELECT group_concat(name) FROM sqlite_temp_master) || (SELECT count(*) FROM pragma_database_list)
        """,
    },
}
WAIT = {"postgres": "SHOW lock_timeout", "mysql": "SELECT @@lock_wait_timeout", "sqlite": "PRAGMA busy_timeout"}


def ask(connection, query):
    cursor = connection.cursor()
    cursor.execute(query)
    return cursor.fetchall()[0][0]


@pytest.mark.parametrize("directive", ["", "-- sqlmigrate:no-transaction\n"])
@pytest.mark.parametrize("ending", ["", "SELECT * FROM nowhere;"])
def test_a_files_settings_go_no_further(make_db, kind, folder, directive, ending):
    for name in make_db(kind).drivers:
        db = make_db(kind)
        case, connection = CASES[db.family], db.connect(name)
        for statement in case["host"].split(";"):
            connection.cursor().execute(statement)
        before = ask(connection, f"SELECT {case['probe']}"), ask(connection, WAIT[db.family])
        look = f"INSERT INTO seen SELECT {case['probe']};"
        setting = directive + case["file"]
        folder.numbered("CREATE TABLE seen (v text);", setting, look, setting + ending, look)
        if ending:
            with pytest.raises(StatementError, match=r"4\.0\.0\.sql.*nowhere") as caught:
                Migrator(connection, folder).migrate()
            assert caught.value.suppressed == []
        else:
            Migrator(connection, folder).migrate()
        assert set(db.column("SELECT v FROM seen")) == {before[0]}
        assert (ask(connection, f"SELECT {case['probe']}"), ask(connection, WAIT[db.family])) == before


@pytest.mark.on("postgres")
def test_a_setting_made_by_a_trigger_goes_no_further(db, folder):
    trigger = """
        CREATE TABLE t (v text);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SET search_path = ''; RETURN NEW; END $$;
        CREATE TRIGGER tr AFTER INSERT ON t EXECUTE FUNCTION f();
    """
    Migrator(db.connect(), folder.numbered(trigger, *["INSERT INTO t VALUES ('x');"] * 2)).migrate()
    assert db.value("SELECT count(*) FROM t") == 2


@pytest.mark.on("mariadb", "mysql")
def test_a_role_goes_no_further(db, folder):
    role = f"r{uuid.uuid4().hex[:8]}"
    db.execute(f"CREATE ROLE {role}", f"GRANT {role} TO CURRENT_USER")
    try:
        connection = db.connect()
        before = ask(connection, "SELECT CURRENT_ROLE()")
        Migrator(connection, folder.numbered(f"SET ROLE {role};")).migrate()
        assert ask(connection, "SELECT CURRENT_ROLE()") == before
    finally:
        db.execute(f"DROP ROLE {role}")


def test_session_sql_runs_before_every_file_and_goes_no_further(db, folder):
    setting, probe = {
        "postgres": ("SET work_mem = 1234", "(SELECT setting::int FROM pg_settings WHERE name = 'work_mem')"),
        "mysql": ("SET group_concat_max_len = 1234", "@@group_concat_max_len"),
        "sqlite": ("PRAGMA cache_size = 1234", "(SELECT * FROM pragma_cache_size)"),
    }[db.family]
    look, connection = f"INSERT INTO t SELECT {probe}; {setting}5;", db.connect()
    Migrator(connection, folder.numbered("CREATE TABLE t (v int);", look, look), session_sql=setting).migrate()
    assert db.column("SELECT v FROM t") == [1234, 1234]
    assert ask(connection, f"SELECT {probe}") not in (1234, 12345)


@pytest.mark.on("sqlite")
class TestForeignKeys:
    FAMILY = """
        CREATE TABLE parent (id integer PRIMARY KEY, old text);
        CREATE TABLE child (parent integer REFERENCES parent ON DELETE CASCADE);
        INSERT INTO parent VALUES (1, 'x'); INSERT INTO child VALUES (1);
    """
    REBUILD = """
        CREATE TABLE fresh (id integer PRIMARY KEY); INSERT INTO fresh SELECT id FROM parent WHERE {};
        DROP TABLE parent; ALTER TABLE fresh RENAME TO parent;
    """

    def migrate(self, db, folder, text, enforced=True):
        connection = db.connect()
        connection.execute(f"PRAGMA foreign_keys = {enforced}")
        try:
            Migrator(connection, folder.numbered(self.FAMILY, text)).migrate()
        finally:
            assert ask(connection, "PRAGMA foreign_keys") == enforced
        return db.value("SELECT count(*) FROM child")

    @pytest.mark.parametrize(
        "lead", ["", "PRAGMA foreign_keys = OFF;", "PRAGMA foreign_keys = ON;", "-- sqlmigrate:no-transaction\n"]
    )
    def test_a_rebuild_keeps_child_rows(self, db, folder, lead):
        assert self.migrate(db, folder, lead + self.REBUILD.format("true")) == 1

    def test_a_rebuild_outside_a_transaction_cannot_turn_them_on(self, db, folder):
        lead = "-- sqlmigrate:no-transaction\nPRAGMA foreign_keys = ON;"
        assert self.migrate(db, folder, lead + self.REBUILD.format("true")) == 1

    def test_a_rebuild_that_orphans_rows_is_undone(self, db, folder):
        with pytest.raises(StatementError, match=r"child has 1 row with no parent"):
            self.migrate(db, folder, self.REBUILD.format("false"))
        assert db.value("SELECT old FROM parent") == "x"

    @pytest.mark.parametrize(("lead", "enforced"), [("", True), ("PRAGMA foreign_keys = ON;", False)])
    def test_intended_cascades_still_happen(self, db, folder, lead, enforced):
        assert self.migrate(db, folder, f"{lead} DELETE FROM parent;", enforced) == 0

    def test_turning_them_on_late_does_not_reach_back(self, db, folder):
        text = "DELETE FROM parent; INSERT INTO parent VALUES (1, 'y'); PRAGMA foreign_keys = ON; CREATE TABLE t (v);"
        assert self.migrate(db, folder, text, enforced=False) == 1

    def test_turning_them_off_late_keeps_the_rows(self, db, folder):
        text = "CREATE TABLE t (v); PRAGMA foreign_keys = OFF; REPLACE INTO parent VALUES (1, 'y');"
        assert self.migrate(db, folder, text) == 1

    def test_dropping_a_scratch_table_does_not_stop_cascades(self, db, folder):
        assert self.migrate(db, folder, "CREATE TABLE scratch (v); DELETE FROM parent; DROP TABLE scratch;") == 0


@pytest.mark.on("postgres")
def test_a_failed_file_leaves_nothing_in_a_poolers_sessions(db, pooled_url, folder):
    folder.numbered("PREPARE p AS SELECT 1; SELECT pg_advisory_lock(1); SELECT 1 / 0;")
    for _ in range(3):
        assert "division by zero" in shell("migrate", "--url", pooled_url, "--dir", folder).expect(1).stderr
    assert db.value("SELECT pg_try_advisory_lock(1)") is True
