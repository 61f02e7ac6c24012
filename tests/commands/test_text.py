"""Secrets stay out of what is shown, and a user's text stays text."""

import logging
import os
import re
import sqlite3
import traceback

import pytest

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.errors import StatementError
from tests.support.project import SHELL, run, shell

LEAK = re.compile(r"(?i)hunter|zebra")
FAILING = {
    "postgres": [
        "SELECT 'host=h password=hunter2'::int",
        "SELECT 'postgres://u:hunter2@h/d'::int",
        "CREATE ROLE app PASWORD\n$$hunter2 zebra$$",
        "CREATE ROLE app PASSWORD 'x' E'hunter\\'s zebra'",
        "DO $$ BEGIN EXECUTE 'ALTER ROLE no_such PASSWORD ' || quote_literal('hunter2'); END $$",
        "SET app.secret = 'hunter2'; SELECT current_setting('app.secret')::int",
        "CREATE TABLE u (n int NOT NULL, password text); INSERT INTO u (password) VALUES ('hunter2 zebra')",
        "CREATE TABLE u (n int, password text);\nCOPY u (n, password) FROM stdin;\n1\thunter2\tzebra\n\\.\n",
    ],
    "mysql": [
        "SET PASSWORD FOR no_such oops = 'hunter2'",
        'CREATE USR app IDENTIFIED BY\n"hunter2 zebra"',
        f"CREATE USR app IDENTIFIED BY '{'hunter2' * 30}'",
        "SET @pw = 'hunter2'; SET @q = CONCAT('oops ', @pw); PREPARE s FROM @q",
        "CREATE TABLE u (password char(9) UNIQUE); INSERT INTO u (password) VALUES ('hunter2'), ('hunter2')",
        "CREATE TABLE v (password text); INSERT INTO v (password) VALUES ('hunter2'); DROP TABLE v; oops",
        "SELECT oops('mysql://u:hunter2@h/d'",
    ],
    "sqlite": [
        "SELECT 1 AS password 'hunter2 zebra'",
        "SELECT\n'hunter2' AS password; oops",
        "ATTACH 'file:/no/such?password=hunter2' AS other",
    ],
}


def test_no_part_of_an_error_or_its_traceback_shows_a_secret(db, folder):
    for text in FAILING[db.family]:
        with pytest.raises(StatementError) as caught:
            Migrator(db.connect(), folder.numbered(text)).migrate(from_top=True)
        error = caught.value
        assert not LEAK.search("".join(traceback.format_exception(error)))
        assert not LEAK.search(repr([error.args, error.details, error.place.source, str(error.__context__)]))


def test_an_error_without_secrets_keeps_the_drivers_error_as_its_cause(db, folder):
    with pytest.raises(StatementError, match="'plain'") as caught:
        Migrator(db.connect(), folder.numbered("SELECT 'plain' FROM no_such")).migrate()
    assert "no_such" in str(caught.value.__cause__)


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "words",
    [
        ["status", "--json", "--dir", "postgres://u:hunter2@h/d"],
        ["status", "--dir", "host=h password=hunter2"],
        ["status", "--dir", ".", "--table", "mysql://u:hunter2@a.b.c/d"],
        ["import", "postgres://u:hunter/2@h/d", "--dir", "new"],
        ["new", "a", "--dir", "postgres://h/d?password=hunter2"],
        ["migrate", "--dir", ".", "--session-sql", "CREATE USER a PASSWORD 'hunter2'"],
        ["lock", "--", "PGPASSWORD=hunter2 psql"],
    ],
)
def test_a_secret_in_an_argument_is_not_repeated(db, tmp_path, words):
    (tmp_path / "1.sql").touch()
    output = shell(*words, env={"DATABASE_URL": db.url}, cwd=tmp_path).output
    assert "***" in output
    assert not LEAK.search(output)


@pytest.mark.on("sqlite")
def test_a_line_break_in_a_name_or_a_note_starts_no_line(cli, folder):
    folder.write({"repeatable/a\n::error::x.sql": "CREATE TABLE t (a int, b int);"})
    outputs = [cli("migrate", "--dry-run"), cli("migrate").expect(0), cli("status")]
    outputs.append(cli("doctor", "--restore-tested", "a\n::error::x"))
    folder.write({"repeatable/b\n  ::error::x.sql": "ALTER TABLE t DROP COLUMN b; oops"})
    outputs += cli("lint"), cli("migrate").expect(1)
    folder.write({"::error::x.sql": "", "1_\r\n::error::x.sql": ""})
    outputs.append(cli("migrate").expect(1))
    for each in outputs:
        assert "::error::x" in each.output
        assert not re.search(r"(?m)^\s*::", each.output)


@pytest.mark.on("postgres", "mariadb")
def test_drift_shows_no_secret_of_a_definition(cli, db, folder):
    folder.numbered("CREATE TABLE t (api_key varchar(20) DEFAULT 'hunter2')")
    cli("apps", "register", "shop").expect(0)
    cli("migrate").expect(0)
    db.execute("ALTER TABLE t ALTER api_key SET DEFAULT 'zebra'")
    for options in ([], ["--json"]):
        output = cli("drift", *options).expect(1).output
        assert "'*****'" in output and not LEAK.search(output)


@pytest.mark.on("postgres")
def test_a_servers_warning_shows_no_secret(cli, folder):
    folder.numbered("DO $$ DECLARE password text := 'hunter2'; BEGIN RAISE WARNING 'weak: %', password; END $$")
    assert "WARNING: weak: *******" in cli("migrate").expect(0).stderr


@pytest.mark.on("mariadb")
def test_the_committed_statements_are_listed_without_secrets(cli, db, folder):
    db.execute("CREATE TABLE t (token text)")
    folder.numbered("INSERT INTO t (token) VALUES (987654); CREATE TABLE u (v int); DROP TABLE u; oops")
    assert "line 1: INSERT INTO t (token) VALUES (******)" in cli("migrate").expect(1).stderr


@pytest.mark.parametrize("form", ["text", "json", "github"])
def test_lint_findings_show_no_secret(folder, form):
    folder.numbered("ALTER TABLE u ADD CHECK (password NOT IN ('hunter2'));\nALTER TABLE u FROB 'zebra' password;")
    output = shell("lint", "--dialect", "postgres", "--format", form, "--dir", folder).expect(1).output
    assert "NOT IN ('*******')" in output and not LEAK.search(output)


def test_a_log_record_is_one_safe_message(folder, caplog):
    migrator = Migrator(sqlite3.connect(":memory:"), folder.write({"repeatable/a\n\x1b[2J.sql": ""}))
    with caplog.at_level(logging.INFO, "sqlmigrate_runner"):
        migrator.migrate()
        migrator.reporter.notice("100% of\n::error::postgres://u:hunter2@h/d")
    assert caplog.messages[0].startswith(r"Applied repeatable/a\n\x1b[2J.sql")
    assert caplog.messages[1] == r"100% of\n::error::postgres://u:*******@h/d"


@pytest.mark.on("sqlite")
class TestClearErrors:
    @pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
    def test_a_full_output_does_not_cut_a_run_short(self, db, folder):
        folder.numbered("CREATE TABLE a (v int)", "CREATE TABLE b (v int)")
        with open("/dev/full", "w") as full:
            result = run([*SHELL, "migrate", "--url", db.url, "--dir", folder], stdout=full)
        assert result.returncode == 1
        assert result.stderr == "Error: the command ran, but its output could not be written: No space left on device\n"
        assert db.tables() == {"a", "b"}

    def test_folders_1500_deep(self, cli, folder):
        paths = [os.path.join(folder, "repeatable", *["d"] * depth) for depth in range(1501)]
        for path in paths:
            os.mkdir(path)
        try:
            assert cli("migrate").expect(0).stdout == "Nothing to apply.\n"
        finally:
            # pytest's own clean-up recurses.
            for path in reversed(paths):
                os.rmdir(path)

    def test_a_lock_file_that_cannot_be_made(self, db):
        shell("lock", "--url", db.url, "--", "true").expect(0)
        (lock,) = (entry.path for entry in os.scandir(os.path.dirname(db.name)) if entry.name.endswith(".lock"))
        # Unlike a read-only folder, this stops root too.
        os.remove(lock)
        os.mkdir(lock)
        output = shell("lock", "--url", db.url, "--", "true").expect(1).output
        assert output.startswith("Error: the lock file beside the database cannot be used")


@pytest.mark.on("postgres", "mariadb")
@pytest.mark.parametrize("change", ["name = NULL", "kind = 2", "password = (SELECT max(p) FROM other)"])
def test_a_stored_secret_is_not_shown_with_the_row_that_fails(cli, db, folder, change):
    db.execute(
        "CREATE TABLE u (name text NOT NULL, kind int CHECK (kind = 1), password varchar(20) UNIQUE)",
        "INSERT INTO u VALUES ('a', 1, 'hunter2'), ('b', 1, 'zebra')",
        "CREATE TABLE other AS SELECT 'hunter2' AS p",
    )
    folder.numbered(f"UPDATE u SET {change}")
    assert not LEAK.search(cli("migrate").expect(1).output)
