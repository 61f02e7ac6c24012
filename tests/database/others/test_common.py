"""What holds on every database that is not PostgreSQL, MySQL or SQLite."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

from sqlmigrate_runner import ConnectionInUse, MigrationError, Settings, StatementError
from sqlmigrate_runner.commands.context import FrontEnd, Host
from sqlmigrate_runner.commands.dispatch import dispatch
from tests.support.others import H2
from tests.support.project import SHELL, finish, start

TABLE = "CREATE TABLE notes (n int, body varchar(50))"


def only(*kinds):
    return pytest.mark.parametrize("other", kinds, indirect=True)


def test_files_are_applied_once_and_sent_as_written(other, folder):
    folder.numbered(TABLE, "INSERT INTO notes VALUES (1, '100%; ? :x')").write(
        {"repeatable/r.sql": "DELETE FROM notes WHERE n = 9"}
    )
    assert len(other.migrator(folder).migrate()) == 3
    assert other.migrator(folder).migrate() == []
    assert other.versions() == ["1.0.0", "2.0.0"]
    assert other.rows("SELECT body FROM notes") == [("100%; ? :x",)]


def test_a_failed_change_to_rows_is_undone_and_the_next_run_goes_on(other, folder):
    folder.numbered(TABLE, f"INSERT INTO notes VALUES (1, 'a'){other.end}INSERT INTO nowhere VALUES (1)")
    with pytest.raises(StatementError, match=r"(?i)2\.0\.0\.sql:[23].*nowhere"):
        other.migrator(folder).migrate()
    assert (other.versions(), other.rows("SELECT n FROM notes")) == (["1.0.0"], [])
    folder.write({"2.0.0.sql": "INSERT INTO notes VALUES (1, 'a')"})
    other.migrator(folder).migrate()
    assert other.rows("SELECT n FROM notes") == [(1,)]


def test_failed_ddl_leaves_nothing_or_is_listed_and_resumed(other, folder):
    head = other.end.join([TABLE, "INSERT INTO notes VALUES (1, 'a')", ""])
    with pytest.raises(StatementError) as failure:
        other.migrator(folder.numbered(head + "ALTER TABLE nowhere ADD x int")).migrate()
    assert ("line 1: CREATE TABLE notes" in str(failure.value)) != other.atomic_ddl
    folder.numbered(head + "ALTER TABLE notes ADD x int")
    if not other.atomic_ddl:
        with pytest.raises(MigrationError, match="--resume"):
            other.migrator(folder).migrate()
    other.migrator(folder).migrate(resume=not other.atomic_ddl)
    assert other.rows("SELECT n, x FROM notes") == [(1, None)]


def test_racing_runners_apply_each_file_once(other, folder):
    later = (f"INSERT INTO notes (n) VALUES ({n}){other.end}CREATE TABLE t{n} (n int)" for n in range(8))
    folder.numbered(TABLE, *later)
    migrators = [other.migrator(folder) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        applied = list(threads.map(lambda migrator: migrator.migrate(), migrators))
    assert sum(map(len, applied)) == len(other.versions()) == 9
    assert other.rows("SELECT n FROM notes ORDER BY n") == [(n,) for n in range(8)]


def test_the_hosts_open_transaction_is_refused_and_left_alone(other, folder):
    other.rows(TABLE)
    connection = other.connect()
    other.begin(connection).execute("INSERT INTO notes (n) VALUES (1)")
    with pytest.raises(ConnectionInUse):
        other.migrator(folder.numbered("CREATE TABLE t (n int)"), connection).migrate()
    (connection if "duckdb" in repr(connection) else connection.cursor()).execute("ROLLBACK")
    assert other.rows("SELECT n FROM notes") == []


def test_a_first_file_may_not_drop_what_exists(other, folder):
    other.rows(TABLE)
    with pytest.raises(MigrationError, match="baseline"):
        other.migrator(folder.numbered("DROP TABLE Notes")).migrate()


@pytest.mark.parametrize(
    ("command", "works"),
    [
        ("status --json", True),
        ("migrate --dry-run", True),
        ("repair 1", True),
        ("baseline 2 --unchecked", True),
        ("apps list", True),
        ("backfill status", True),
        ("baseline 2", False),
        ("baseline --from-ledger", False),
        ("lint", False),
        ("drift", False),
        ("apps register shop", False),
        ("writers", False),
    ],
)
def test_a_command_works_or_says_that_it_is_unsupported(other, folder, command, works):
    other.migrator(folder.numbered(TABLE, "CREATE TABLE t (n int)")).migrate("1")
    host = Host(Settings.parse({"dir": folder, **other.settings}), lambda _: nullcontext(other.connect()))
    output = io.StringIO()
    code = dispatch(FrontEnd("runner", "url", "", lambda _: host), command.split(), output, output).show(output)
    assert (code == 0, "not supported" in output.getvalue()) == (works, not works), output.getvalue()


@only("h2", "hsqldb", "duckdb")
def test_a_schema_that_one_file_sets_reaches_no_other(other, folder):
    switch = "USE elsewhere" if hasattr(other, "url") else "SET SCHEMA elsewhere"
    connection = other.connect()
    other.migrator(folder.numbered(f"CREATE SCHEMA elsewhere;\n{switch};\n{TABLE}", TABLE), connection).migrate()
    assert other.rows("SELECT n FROM notes") == other.rows("SELECT n FROM elsewhere.notes") == []
    assert not hasattr(connection, "jconn") or connection.jconn.getAutoCommit()


@only("h2", "hsqldb")
def test_a_claim_holds_until_its_session_ends(other, folder):
    holder = other.lent.pop() if other.connect() else None
    with other.migrator(folder.numbered(TABLE), holder).locked() as session:
        claim = session.lock.across_transactions("test")
        claim.__enter__()
    with pytest.raises(MigrationError, match=r"still held by .*process"):
        other.migrator(folder, lock_timeout=0.05).migrate()
    holder.close()
    assert len(other.migrator(folder).migrate()) == 1
    with pytest.raises(MigrationError):
        claim.__exit__(None, None, None)


@only("unknown")
def test_a_claim_that_cannot_be_checked_names_the_way_out(other, folder):
    with other.migrator(folder.numbered(TABLE)).locked() as session, session.lock.across_transactions("test"):
        with pytest.raises(MigrationError, match="free the lock with") as refusal:
            other.migrator(folder, lock_timeout=0).migrate()
        other.rows(refusal.value.hint.partition("with: ")[2])
        assert len(other.migrator(folder).migrate()) == 1


@only("duckdb")
def test_processes_take_turns_at_a_duckdb_file(other, folder):
    folder.numbered(TABLE, "INSERT INTO notes (n) VALUES (1)")
    for process in [start([*SHELL, "migrate", "--url", other.url, "--dir", folder]) for _ in range(3)]:
        finish(process).expect(0)
    assert other.rows("SELECT n FROM notes") == [(1,)]


@only("hsqldb")
def test_a_routines_body_is_one_statement(other, folder):
    body = "CREATE FUNCTION f(x int) RETURNS int BEGIN ATOMIC IF x > 0 THEN RETURN 1; END IF; RETURN 2; END;"
    other.migrator(folder.numbered(body + TABLE)).migrate()
    assert other.rows("VALUES (f(0))") == [(2,)]


@only("h2")
def test_two_slashes_start_a_comment(other, folder):
    text = f"// it's; one\n{TABLE};\nINSERT // don't;\nINTO notes VALUES (1, 'a//b'); // end'"
    other.migrator(folder.numbered(text)).migrate()
    assert other.rows("SELECT body FROM notes") == [("a//b",)]


@only("h2", "hsqldb", "duckdb", "unknown")
@pytest.mark.parametrize("fails", [True, False])
def test_releasing_a_lent_lock_keeps_nothing_of_a_block_that_failed(other, folder, fails):
    other.rows(TABLE)
    connection = other.connect()
    with suppress(ZeroDivisionError), other.migrator(folder, connection).lock():
        other.begin(connection).execute("INSERT INTO notes (n) VALUES (1)")
        if fails:
            raise ZeroDivisionError
    assert other.rows("SELECT n FROM notes") == ([] if fails else [(1,)])
    assert len(other.migrator(folder.numbered("CREATE TABLE t (n int)"), lock_timeout=0).migrate()) == 1


@pytest.mark.parametrize("other", ["h2"], indirect=True)
def test_variables_come_back_on_a_resume_without_being_stored(other, folder):
    head = f"SET @password = 'hunter2'; {TABLE}; SET @before = (SELECT count(*) FROM notes);\n"
    head += "INSERT INTO notes (n) VALUES (1); CREATE TABLE t (n int);\n"
    with pytest.raises(StatementError):
        other.migrator(folder.numbered(head + "DROP TABLE nowhere")).migrate()
    [(saved,)] = other.rows("SELECT CAST(saved_state AS varchar) FROM sqlmigrate_versions_attempts")
    assert "hunter2" not in str(saved)
    folder.numbered(head + "INSERT INTO t VALUES (length(@password) + @before)")
    other.migrator(folder).migrate(resume=True)
    assert other.rows("SELECT n FROM t") == [(7,)]


def test_h2_does_not_answer_a_repeated_query_from_its_last_result(tmp_path):
    """That result can be from before another session's commit, and left a runner waiting for a lock that was free."""
    database = H2(tmp_path)
    database.rows("CREATE ALIAS clock DETERMINISTIC FOR 'java.lang.System.nanoTime'")
    with database.migrator(None).session() as session:
        assert len({session.value("SELECT clock()") for _ in range(3)}) == 3
    database.drop()
