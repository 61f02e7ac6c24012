import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlmigrate_runner.errors import FileError, Unsupported, UsageError
from sqlmigrate_runner.guard import Guard
from sqlmigrate_runner.migrations.sql_file import SqlFile
from tests.guard.cases import MYSQL, POSTGRES, SQLITE, all_for, rebuild
from tests.guard.judging import findings, guard_after, rules, script

DIALECTS = ("postgres", "mysql", "mariadb", "sqlite")
CASES = [(dialect, *case) for dialect in DIALECTS for case in all_for(dialect)[1]]


def postgres(**options):
    return guard_after("postgres", POSTGRES, **options)


def changes(guard, sql):
    return [(change.kind, change.table, change.column) for change in guard.judge(script(sql)).changes]


@pytest.mark.parametrize(("dialect", "sql", "expected"), CASES)
def test_a_change_breaks_exactly_these_rules(dialect, sql, expected):
    assert rules(guard_after(dialect, all_for(dialect)[0]), sql) == expected


@pytest.mark.parametrize(
    ("dialect", "history", "sql", "old", "new"),
    [
        ("postgres", POSTGRES, "ALTER TABLE users ADD x int DEFAULT 1", "10.4", "11"),
        ("postgres", POSTGRES, "ALTER TABLE users ALTER code SET NOT NULL", (11, 9), (12, 0)),
        ("mariadb", MYSQL, "ALTER TABLE users MODIFY a varchar(100)", "10.3", "10.4.3-MariaDB"),
    ],
)
def test_what_blocks_depends_on_the_version(dialect, history, sql, old, new):
    assert rules(guard_after(dialect, history, server_version=old), sql)
    assert not rules(guard_after(dialect, history, server_version=new), sql)


def test_a_finding_has_the_place_the_harm_and_the_safe_way_in_the_users_names():
    [found] = findings(postgres(), '\n-- a note\nCREATE INDEX by_nick\n  ON users ("Nick" DESC);')
    assert (found.file, found.line, found.table, found.columns) == ("2.0.0.sql", 3, "users", ("Nick",))
    assert "writes to users wait" in found.harm
    assert found.safe.startswith('CREATE INDEX CONCURRENTLY by_nick ON users ("Nick" DESC)')


def test_a_statement_in_a_block_is_reported_at_its_own_line():
    sql = "SELECT 1;\nDO $$\nBEGIN\n  IF true THEN\n    ALTER TABLE users DROP n;\n  END IF;\nEND $$;"
    assert [found.line for found in findings(postgres(), sql)] == [5]


def test_a_waiver_covers_one_rule_of_one_statement():
    sql = "-- sqlmigrate:allow add-unique no duplicates\nALTER TABLE users ADD UNIQUE (n);\nALTER TABLE users ADD UNIQUE (at);"  # noqa: E501
    waived = [(found.line, found.rule, found.waiver) for found in findings(postgres(), sql) if not found.stops]
    assert waived == [(2, "add-unique", "no duplicates")]


@pytest.mark.parametrize("after", ["DROP TABLE users;", "INSERT INTO users VALUES (1);", ""])
def test_a_waiver_of_an_unknown_rule_is_an_error(after):
    with pytest.raises(FileError, match=r"(?s)2.0.0.sql:1: .*did you mean drop-table"):
        postgres().judge(script(f"-- sqlmigrate:allow drop-tabel unused\n{after}"))


def test_an_invisible_character_is_named():
    [found] = findings(postgres(), "ALTER\u00a0TABLE users DROP n")
    assert (found.rule, found.harm[-6:]) == ("unreadable", "U+00A0")


def test_a_table_is_new_only_until_it_is_deployed():
    guard = Guard("postgres")
    assert not rules(guard, "CREATE TABLE t (a int, b int) -- later\nALTER TABLE t DROP a")
    guard.deployed()
    assert rules(guard, "ALTER TABLE t DROP b") == {"drop-column"}


def test_a_verified_column_may_be_required_but_no_other():
    sql = "ALTER TABLE users ADD CHECK (n IS NOT NULL) NOT VALID, ADD CHECK (mail IS NOT NULL) NOT VALID"
    assert [found.columns for found in postgres().judge(script(sql), [("users", "n")]).findings] == [("mail",)]


@pytest.mark.parametrize(
    ("sql", "removed"),
    [
        ("DROP TABLE teams CASCADE", [("teams", None), ("names", None), ("short_names", None)]),
        ("DROP TABLE events", [("events", None), ("events_1", None)]),
        ("DROP SCHEMA archive CASCADE", [("archive.logs", None)]),
        ("DROP TYPE mood CASCADE", [("users", "feeling")]),
        ("ALTER TABLE users RENAME TO u; ALTER TABLE u RENAME n TO m; ALTER TABLE u DROP m", [("users", "n")]),
        ("-- sqlmigrate:allow drop-column unused\nDO $$ BEGIN ALTER TABLE users DROP n; END $$", [("users", "n")]),
    ],
)
def test_changes_name_all_that_a_drop_removes(sql, removed):
    assert [change[1:] for change in changes(postgres(), sql) if change[0] == "drop"] == removed


def test_changes_tell_a_rebuild_by_its_end_state():
    sql = rebuild("id INTEGER PRIMARY KEY, email varchar(50), n int", "SELECT id, mail, n FROM users")
    assert changes(guard_after("sqlite", SQLITE), sql) == [("rename", "users", "mail"), ("drop", "users", "team")]


def test_changes_tell_what_a_backfill_sets_and_what_is_constrained():
    guard = postgres()
    sql = "-- sqlmigrate:backfill table=public.users\nUPDATE users SET (n, visits) = (id, 1), code = mail WHERE {batch}"
    assert changes(guard, sql) == [("fill", "users", column) for column in ("n", "visits", "code")]
    assert not guard.backfilled
    changes(guard, f"-- sqlmigrate:verify SELECT 0\n{sql}")
    assert guard.backfilled == {("users", "n"), ("users", "visits"), ("users", "code")}
    assert changes(guard, "CREATE UNIQUE INDEX CONCURRENTLY ON users (n)") == [("constrain", "users", "n")]


def test_changes_on_new_tables_are_marked():
    guard = Guard("postgres")
    assert changes(guard, "CREATE TABLE t (a int)") == [("create", "t", None)]
    assert [(c.kind, c.new) for c in guard.judge(script("DROP TABLE t")).changes] == [("drop", True)]


def test_the_model_leaves_out_sqlites_own_tables():
    dump = "CREATE TABLE a (x); CREATE TABLE sqlite_sequence(name,seq); DELETE FROM sqlite_stat1"
    assert guard_after("sqlite", dump).tables() == {"a": ("x",)}


def test_the_model_lists_tables_and_columns():
    history = 'CREATE TABLE a (x int, y int); ALTER TABLE a RENAME x TO "Z"; CREATE TEMP TABLE t (a int); '
    guard = guard_after("postgres", history + "CREATE TABLE s.b AS SELECT y AS w FROM a; CREATE VIEW v AS TABLE a")
    assert guard.tables() == {"a": ("Z", "y"), "s.b": ("w",)}


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("ALTER TABLE users ADD x int;\nALTER TABLE users ADD y int", [1]),
        ("SET @a = 1;\nINSERT INTO teams VALUES (1, 'a');\nALTER TABLE users ADD y int", [2]),
        ("INSERT INTO teams VALUES (1, 'a');\nINSERT INTO teams VALUES (2, 'b')", []),
        ("ALTER TABLE users ADD x int, ADD y int", []),
    ],
)
def test_a_mysql_file_that_cannot_run_twice_gets_advice(sql, lines):
    verdict = guard_after("mysql", MYSQL).judge(script(sql))
    assert [found.line for found in verdict.findings] == lines
    assert not verdict.stops


def test_an_unknown_dialect_or_version_is_refused():
    with pytest.raises(Unsupported, match="mariadb, mysql, postgres"):
        Guard("oracle")
    with pytest.raises(UsageError, match="not a server version"):
        Guard("postgres", "latest")


def test_a_dump_is_not_held_in_memory(tmp_path):
    path = tmp_path / "1.0.0.sql"
    rows = "INSERT INTO t VALUES " + ", ".join(["(1, 'DROP TABLE t;')"] * 500) + ";\n"
    path.write_text(
        "CREATE TABLE t (a int, b text);\n" + rows * 400 + "COPY t FROM stdin;\n" + "1\tx\n" * 10**6 + "\\."
    )
    guard, dump = Guard("postgres"), SqlFile(None, path.name, str(path), "utf-8")
    tracemalloc.start()
    verdict = guard.judge(dump)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not verdict.findings
    assert peak < path.stat().st_size / 4


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.data())
def test_a_mangled_statement_never_crashes(case, data):
    dialect, sql, _ = case
    pieces = sql.split(" ")
    start = data.draw(st.integers(0, len(pieces)))
    pieces[start : start + data.draw(st.integers(0, 9))] = [data.draw(st.sampled_from(["", "()", ",", ".", "AS", "1"]))]
    try:
        verdict = guard_after(dialect, all_for(dialect)[0]).judge(script(" ".join(pieces)))
    except FileError:
        return
    assert all(found.harm and found.safe for found in verdict.findings)


def test_an_upsert_in_a_backfill_fills_what_it_changes_in_existing_rows():
    sql = "-- sqlmigrate:backfill table=users\nINSERT INTO users SELECT * FROM users WHERE {batch} ON CONFLICT (id) DO "
    sql += "UPDATE SET id = users.id, (n, visits) = (1, 2), code = excluded.code, mail = 'mail'"
    fills = [("fill", "users", column) for column in ("n", "visits", "code", "mail")]
    assert changes(postgres(), sql) == [("insert", "users", None), *fills]
