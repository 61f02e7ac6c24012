"""Somebody changes the schema while a run is under way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlmigrate_runner.features.drift.watch import FEW_FILES
from tests.support import servers
from tests.support.databases import MySQL
from tests.support.project import wait_until

from .support import CLEAN, POSTS, THREE, USERS, Site

# A statement that waits until the test lets it go, the lock by which the test holds it, and a query that sees it wait.
PAUSES = {
    "postgres": (
        "SET lock_timeout = 0; SELECT count(*) FROM gate",
        "CREATE TABLE gate (id int); COMMIT; BEGIN; LOCK gate",
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'",
    ),
    "mysql": (
        "SELECT GET_LOCK(CONCAT(DATABASE(), '7'), 30)",
        "SELECT GET_LOCK(CONCAT(DATABASE(), '7'), 30)",
        "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'",
    ),
}


def meddle(site, files, *by_hand):
    """Runs the statements by hand while a file waits at its PAUSE."""
    db = site.db
    pause, hold, is_waiting = PAUSES[db.family]
    holder = db.connect()
    holder.cursor().execute(hold)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(site.migrate, *(text.replace("PAUSE", pause) for text in files))
        try:
            wait_until(lambda: run.done() or db.value(is_waiting))
            db.execute(*by_hand)
        finally:
            holder.close()
        run.result()


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    "drop", ["DROP TABLE spare CASCADE", "DO $$BEGIN EXECUTE 'DROP TABLE sp' || 'are CASCADE'; END$$"]
)
def test_a_constraint_dropped_by_hand_beside_a_cascade_is_drift(site, drop, looking):
    site.migrate(USERS, POSTS, "CREATE TABLE spare (id int PRIMARY KEY); CREATE TABLE uses (id int REFERENCES spare)")
    meddle(site, [f"PAUSE; {drop}"], "ALTER TABLE posts DROP CONSTRAINT posts_author_fkey")
    assert site.found() == ({"posts: constraint posts_author_fkey"}, set())


@pytest.mark.on("mariadb", "mysql")
def test_on_mysql_a_constraint_dropped_by_hand_beside_a_cascade_is_drift(site, looking):
    site.migrate(USERS + "ALTER TABLE users ADD CONSTRAINT adult CHECK (age > 17); CREATE TABLE spare (id int)")
    meddle(site, ["PAUSE; DROP TABLE spare CASCADE"], "ALTER TABLE users DROP CONSTRAINT adult")
    assert site.found() == ({"users: constraint adult"}, set())


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_a_change_to_the_table_that_a_file_is_about_to_alter_is_never_absorbed(site, db, looking):
    site.migrate(USERS)
    drop_index = "DROP INDEX by_age ON users" if db.family == "mysql" else "DROP INDEX by_age"
    by_hand = "ALTER TABLE users ADD sly int", "ALTER TABLE users ALTER name SET DEFAULT 'y'", drop_index
    meddle(site, ["PAUSE; ALTER TABLE users ADD ours int UNIQUE"], *by_hand)
    written, removed = {"users: column sly", "users: column name"}, {"users: index by_age"}
    assert site.found() == ((written, removed) if db.family == "postgres" else (set(), written | removed))


@pytest.mark.on("postgres", "mariadb")
def test_a_change_to_a_table_that_the_same_run_made_is_never_absorbed(site, db, looking):
    by_hand = "ALTER TABLE users ADD sly int", "CREATE INDEX sly_index ON users (id)", "CREATE TABLE theirs (id int)"
    meddle(site, [USERS, "PAUSE; ALTER TABLE users ADD ours int"], *by_hand)
    changes = {"users: column sly", "users: index sly_index"}
    assert site.found() == ((changes, set()) if db.family == "postgres" else (set(), changes))
    assert site.drift().managed == ["users"]


@pytest.mark.on("postgres")
def test_a_function_or_enum_changed_by_hand_is_drift_although_no_lock_shows_it(site, looking):
    function = "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN {}; END$$"
    site.migrate(
        f"CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (m mood); {function.format('NEW')};"
        "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()"
    )
    meddle(site, ["PAUSE; ALTER TABLE t ADD ours int"], function.format("NULL"), "ALTER TYPE mood ADD VALUE 'b'")
    assert site.found() == ({"t: trigger g", "t: type public.mood"}, set())


@pytest.mark.on("postgres")
def test_beside_a_file_outside_a_transaction_its_table_is_uncertain_and_others_drift(site):
    site.migrate(USERS, POSTS)
    file = "-- sqlmigrate:no-transaction\nPAUSE; CREATE INDEX CONCURRENTLY IF NOT EXISTS by_name ON users (name)"
    meddle(site, [file], "ALTER TABLE users ADD sly int", "ALTER TABLE posts ADD sly int")
    assert site.found() == ({"posts: column sly"}, {"users: column sly"})


@pytest.mark.on("sqlite")
def test_on_sqlite_a_change_between_two_files_is_never_absorbed(site, db, looking):
    site.migrate(USERS)

    def between(applied):
        site.heard.applied = lambda _: None
        db.execute("ALTER TABLE users ADD sly int")

    site.heard.applied = between
    site.migrate("ALTER TABLE users ADD first int", "ALTER TABLE users ADD second int")
    assert site.found() == (
        ({"users: column sly"}, set()) if looking == "file by file" else (set(), {"users: column sly"})
    )


@pytest.mark.on("postgres")
def test_what_savepoints_and_event_triggers_change_is_the_runners_own(site, db):
    site.migrate(USERS, POSTS)
    db.execute(
        "CREATE FUNCTION also() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN CREATE INDEX IF NOT EXISTS e "
        "ON posts (author); END$$",
        "CREATE EVENT TRIGGER also ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION also()",
        "CREATE INDEX sly ON posts (id)",
    )
    site.migrate("SAVEPOINT s; ALTER TABLE users ADD a int; RELEASE s")
    site.migrate("DO $$BEGIN ALTER TABLE users ADD b int; EXCEPTION WHEN duplicate_column THEN NULL; END$$")
    assert site.found() == ({"posts: index sly"}, set())


@pytest.mark.on("mariadb", "mysql")
def test_what_a_procedure_changes_is_the_runners_own(site):
    site.migrate(USERS, "CREATE PROCEDURE widen() BEGIN ALTER TABLE users ADD wide int; END")
    site.migrate("CALL widen()")
    site.migrate("SET @s = CONCAT('ALTER TABLE users ', 'DROP INDEX by_age'); PREPARE s FROM @s; EXECUTE s")
    site.migrate("CREATE PROCEDURE once() BEGIN CREATE TABLE made (id int); END; CALL once(); DROP PROCEDURE once")
    assert site.found() == CLEAN
    assert site.drift().managed == ["made", "users"]


@THREE
def test_a_long_run_that_makes_changes_and_drops_tables_leaves_nothing_to_report(site, db):
    site.migrate(USERS)
    for n in range(2 * FEW_FILES):
        site.add(
            f"CREATE TABLE t{n} (id int PRIMARY KEY, u int, v int UNIQUE, CHECK (v > 0),"
            " FOREIGN KEY (u) REFERENCES users (id))",
            f"ALTER TABLE t{n} ADD x int; CREATE INDEX i{n} ON t{n} (u, x); ALTER TABLE users ADD c{n} int",
            f"DROP TABLE t{n}" if n % 2 else f"ALTER TABLE t{n} RENAME TO u{n}",
        )
    site.migrate()
    assert site.found() == CLEAN
    assert set(site.drift().managed) == db.tables()
    assert db.column("SELECT DISTINCT kind FROM sqlmigrate_versions_schema") == ["table"]


@pytest.mark.on("mariadb")
def test_dynamic_sql_is_the_runners_own_only_if_nobody_else_on_the_server_ran_any_ddl(db, folder):
    dynamic = "SET @s = CONCAT('ALTER TABLE us', 'ers ADD c', {}, ' int'); PREPARE s FROM @s; EXECUTE s"
    # Other tests run DDL on the shared server all the time.
    with servers.SERVERS["mariadb"]() as server:
        site = Site(MySQL("mariadb", server.url), folder)
        site.migrate(USERS, dynamic.format(1))
        assert site.found() == CLEAN
        meddle(site, [f"PAUSE; {dynamic.format(2)}"], "ALTER TABLE users ADD sly int")
        assert site.found() == (set(), {"users: column c2", "users: column sly"})
        site.db.drop()


OUTSIDE_A_TRANSACTION = {
    "postgres": (
        "CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);"
        "CREATE TABLE t (a int); CREATE INDEX i ON t (a)",
        "REINDEX INDEX CONCURRENTLY i",
        "ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY",
    ),
    "sqlite": ("DROP TABLE words", "ALTER TABLE users RENAME TO people", "VACUUM"),
}


@pytest.mark.on("postgres", "sqlite")
def test_a_file_outside_a_transaction_casts_no_doubt_on_the_others(site, db, looking):
    site.migrate(USERS, POSTS)
    if db.kind == "sqlite":
        site.migrate("CREATE VIRTUAL TABLE words USING fts5(x)")
    site.migrate(*OUTSIDE_A_TRANSACTION[db.kind])
    assert site.found() == CLEAN


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    ("change", "by_hand", "parts"),
    [
        ("ALTER age TYPE bigint", "CREATE UNIQUE INDEX sly ON users (age)", ["index sly"]),
        ("ALTER age TYPE bigint", "ALTER TABLE users ADD CHECK (age > 0)", ["constraint users_age_check"]),
        ("ALTER name SET DEFAULT 'y'", "ALTER TABLE users ALTER name TYPE text", ["column name"]),
        ("ALTER age SET NOT NULL", "ALTER TABLE users ALTER age SET DEFAULT 1", ["column age"]),
        ("RENAME age TO years", "ALTER TABLE users DROP name", ["column name"]),
    ],
)
def test_a_change_that_the_file_then_writes_over_is_not_absorbed(site, change, by_hand, parts, looking):
    site.migrate(USERS)
    meddle(site, [f"PAUSE; ALTER TABLE users {change}"], by_hand)
    assert set.union(*site.found()) == {f"users: {part}" for part in parts}


@pytest.mark.on("mariadb", "mysql")
def test_a_table_that_is_converted_and_then_renamed_is_clean(site):
    site.migrate(USERS)
    site.migrate("ALTER TABLE users CONVERT TO CHARACTER SET ascii; RENAME TABLE users TO people")
    assert site.found() == CLEAN
