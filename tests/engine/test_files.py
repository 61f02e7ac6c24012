"""What a file may hold, and what is refused before any of it runs."""

import re
import sqlite3
from importlib.util import find_spec
from pathlib import Path

import pytest

from sqlmigrate_runner import FileError, HistoryError, Migrator, StatementError, UsageError
from tests.support import databases, servers

MYSQL = ("mariadb", "mysql")


def migrate(db, folder, **settings):
    return Migrator(db.connect(), folder, **settings).migrate()


REFUSED = [
    ("any", "COMMIT;\nINSERT INTO t VALUES (2);", "half applied"),
    ("any", "ROLLBACK;", "roll back to a savepoint"),
    ("any", "BEGIN;\nINSERT INTO t VALUES (2);", "never committed"),
    ("any", "DROP TABLE sqlmigrate_versions;", "runner's own tables"),
    ("any", "DELETE FROM sqlmigrate_versions;", "runner's own tables"),
    ("postgres", "CREATE INDEX CONCURRENTLY i ON t (v);", "no-transaction"),
    ("postgres", "COMMIT AND CHAIN;", "cannot run under"),
    ("postgres", "PREPARE TRANSACTION 'x';", "cannot run under"),
    ("postgres", "COPY t TO STDOUT;", "cannot run under"),
    ("postgres", "DROP DATABASE {name};", "may not drop"),
    ("postgres", "\\connect other", "own client"),
    ("sqlite", "VACUUM;", "no-transaction"),
    ("mysql", "USE mysql;", "another database"),
    ("mysql", "/*!40000 DROP DATABASE IF EXISTS `{name}`*/;", "may not drop"),
    ("mysql", "SET unique_checks = 0, autocommit = 1;", "cannot run under"),
]


def test_refusals_come_before_any_of_the_file_runs(db, folder):
    migrate(db, folder.numbered("CREATE TABLE t (v int);"))
    for family, text, message in REFUSED:
        if family in ("any", db.family):
            folder.write({"2.sql": "INSERT INTO t VALUES (1);\n" + text.format(name=db.name)})
            with pytest.raises(FileError, match=rf"(?s)^2\.sql:2\b.*{message}"):
                migrate(db, folder)
    assert db.rows("SELECT * FROM t") == []


def test_savepoints_and_a_wrapping_transaction_are_fine(db, folder):
    body = "INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2); ROLLBACK TO SAVEPOINT s;"
    migrate(db, folder.numbered("CREATE TABLE t (v int);", f"-- note\nbegin;\n{body}\ncommit;\n-- end"))
    assert db.column("SELECT v FROM t") == [1]


@pytest.mark.on("postgres")
def test_the_wrapping_transaction_keeps_its_isolation_level(db, folder):
    text = "BEGIN ISOLATION LEVEL SERIALIZABLE; CREATE TABLE t AS SELECT current_setting('transaction_isolation'); END;"
    migrate(db, folder.numbered(text))
    assert db.value("SELECT * FROM t") == "serializable"


def test_errors_name_the_line_and_column_on_every_driver(db, folder):
    folder.numbered(
        "SELECT 'é';\n\n-- é\nSELECT 1; SELECT 'é',\n  'é' FROM FROM x;\nSELECT 3;".replace("FROM FROM", "FROM WHERE")
    )
    for name in db.drivers:
        with pytest.raises(StatementError) as caught:
            Migrator(db.connect(name), folder).migrate()
        assert str(caught.value.place) == "1.0.0.sql:5:12"
        assert "5 |   'é' FROM WHERE x" in str(caught.value)


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("INSERT INTO t VALUES (1);\nINSERT INTO t VALUES (1);\nSELECT 1;", 3),
        ("COPY t FROM stdin;\n1\n2\nx\n\\.\n", 5),
        ("DO $$\nBEGIN\n  PERFORM 1;\n  RAISE 'no';\nEND $$;", 5),
    ],
)
def test_errors_without_a_position_still_find_their_line(db, folder, text, line):
    for name in db.drivers:
        with pytest.raises(StatementError) as caught:
            Migrator(db.connect(name), folder.numbered(f"CREATE TABLE t (v int PRIMARY KEY);\n{text}")).migrate()
        assert caught.value.place.line == line


@pytest.mark.on(*MYSQL)
def test_an_error_after_a_procedures_first_result_is_seen(db, folder):
    migrate(db, folder.numbered("CREATE PROCEDURE p() BEGIN SELECT 1; SELECT * FROM nowhere; END;"))
    for name in db.drivers:
        with pytest.raises(StatementError, match="nowhere"):
            Migrator(db.connect(name), folder.write({"2.sql": "CALL p();"})).migrate()


def test_long_statements_are_excerpts_and_passwords_stay_out(db, folder):
    with pytest.raises(StatementError) as caught:
        migrate(db, folder.numbered(f"CREATE USR u PASSWORD 'hunter2' {'x ' * 50_000};"))
    assert len(str(caught.value)) < 900
    assert "hunter2" not in str(caught.value)


def test_a_dump_of_another_encoding_keeps_its_text(db, folder):
    declare = {"postgres": "SET client_encoding = 'LATIN1';", "mysql": "/*!40101 SET NAMES latin1 */;"}.get(
        db.family, ""
    )
    text = f"{declare}\nCREATE TABLE t (v varchar(9));\nINSERT INTO t VALUES ('Zoë');"
    migrate(db, folder.numbered(text.encode("latin-1")), encoding="latin-1")
    assert db.value("SELECT v FROM t") == "Zoë"


def test_session_sql_may_not_change_the_database(db, folder):
    with pytest.raises(UsageError, match="session_sql"):
        migrate(db, folder.numbered(""), session_sql="DROP TABLE t")


SOURCE = {
    "postgres": """
        CREATE TABLE t (id serial PRIMARY KEY, v text, b bytea);
        INSERT INTO t (v, b) VALUES (E'a;''\\\\.\\n\\\\.\\n東京 100%', '\\x00ff'), (NULL, NULL);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $f$ BEGIN RETURN NEW; END $f$;
        CREATE FUNCTION g() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT 1; SELECT count(*) FROM t; END;
        CREATE TRIGGER tr BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();
        CREATE MATERIALIZED VIEW m AS SELECT v FROM t; SELECT lo_from_bytea(4242, 'large');
    """,
    "mysql": """
        CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v text, b blob);
        CREATE TABLE old (v int) ENGINE = MyISAM; INSERT INTO old VALUES (1);
        INSERT INTO t (v, b) VALUES ('a;''\\\\\\n東京 100%', x'00ff'), (NULL, NULL);
        CREATE VIEW w AS SELECT v FROM t;
        DELIMITER //
        CREATE TRIGGER tr BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.v = ';'; END//
        CREATE PROCEDURE p() BEGIN SELECT 1; SELECT 2; END//
    """,
    "sqlite": """
        CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT, v text, b blob);
        INSERT INTO t (v, b) VALUES ('a;''' || char(10, 13) || '東京 100%', x'00ff'), (NULL, NULL);
        CREATE TRIGGER tr AFTER INSERT ON t BEGIN SELECT 1; END;
        CREATE VIRTUAL TABLE search USING fts5(v); INSERT INTO search VALUES ('word');
    """,
}
DUMP_OPTIONS = {"mariadb": ["--hex-blob", "-R"], "mysql": ["--hex-blob", "-R", "--set-gtid-purged=OFF"]}


def contents(db):
    """A dump without comments, the runner's tables, or what differs between any two dumps."""
    ours = sorted(db.all_tables() - db.tables())
    db.execute(*(f"DROP TABLE {name}" for name in ours), "SELECT 1")
    text = db.dump(*DUMP_OPTIONS.get(db.kind, ())).decode().replace(db.name, "")
    text = text.replace(" CHARACTER SET utf8mb4 COLLATE", " COLLATE")
    return [line for line in text.splitlines() if not re.match(r"--|\\(un)?restrict|.*SET collation_connection", line)]


def test_a_file_builds_what_the_servers_client_builds_and_its_dump_replays(make_db, kind, folder):
    ours, theirs, replayed = make_db(kind), make_db(kind), make_db(kind)
    migrate(ours, folder.numbered(SOURCE[ours.family]))
    theirs.load(folder.path / "1.0.0.sql")
    # This dump holds the runner's own tables too.
    migrate(replayed, folder.numbered(ours.dump(*DUMP_OPTIONS.get(kind, ()))))
    assert migrate(replayed, folder) == []
    assert contents(ours) == contents(theirs) == contents(replayed)


def test_a_dump_as_the_first_file_never_wipes_its_own_database(db, folder):
    db.execute("CREATE TABLE t (v int)")
    dump = b"DROP TABLE IF EXISTS t;" if db.kind == "sqlite" else db.dump("--clean" if db.kind == "postgres" else "-q")
    db.execute("INSERT INTO t VALUES (1)")
    for _ in range(2):
        with pytest.raises(HistoryError, match=r"baseline 1\.0\.0"):
            migrate(db, folder.numbered(dump))
    assert db.column("SELECT v FROM t") == [1]


@pytest.mark.on(*MYSQL)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_dump_with_raw_binary_data_is_refused(make_db, db, folder, encoding):
    db.execute("CREATE TABLE t (b blob)", "INSERT INTO t VALUES (x'00ff80')")
    with pytest.raises(FileError, match="--hex-blob"):
        migrate(make_db(db.kind), folder.numbered(db.dump()), encoding=encoding)


def test_a_file_too_large_to_keep_is_streamed(db, folder):
    rows = "".join(f"INSERT INTO t VALUES ({n}, '{'é;' * 500}');\n" for n in range(1500))
    with pytest.raises(StatementError, match=r"2\.0\.0\.sql:1501\b"):
        migrate(db, folder.numbered("CREATE TABLE t (n int, v text);", rows + "SELECT * FROM nowhere;"))
    migrate(db, folder.write({"2.0.0.sql": rows}))
    assert db.rows("SELECT count(*), count(DISTINCT v) FROM t") == [(1500, 1)]


@pytest.mark.on("postgres")
def test_procrastinates_history_builds_what_psql_builds(make_db, kind, folder):
    ours, theirs = make_db(kind), make_db(kind)
    files = sorted(Path(find_spec("procrastinate").origin).parent.glob("sql/migrations/*.sql"))
    for file in files:
        theirs.load(file)
    assert len(migrate(ours, folder.numbered(*(file.read_bytes() for file in files)))) == len(files) > 20
    assert contents(ours) == contents(theirs)


@pytest.mark.on("sqlite")
def test_joined_inserts_keep_their_values_and_their_lines(db, folder):
    values = ["'a;''b'", "NULL", "-1.5e-3", "X'00'", "replace('a\\n','\\n',char(10))", "'x;\nINSERT INTO t VALUES(y'"]
    rows = [f"INSERT INTO t VALUES({n},{values[5 if n % 999 == 0 else n % 5]});\n" for n in range(40_000)]
    text = "CREATE TABLE t (n integer PRIMARY KEY, v);\n" + "".join(rows)
    with pytest.raises(StatementError, match=r"1\.0\.0\.sql:40043: UNIQUE"):
        migrate(db, folder.numbered(text + rows[1] + rows[2]))
    migrate(db, folder.numbered(text))
    plain = sqlite3.connect(":memory:")
    assert plain.executescript(text).execute("SELECT * FROM t").fetchall() == db.rows("SELECT * FROM t")
    plain.close()


@pytest.mark.on("postgres")
@pytest.mark.parametrize("options", [["--inserts"], ["--clean", "--if-exists", "-n", "public"]])
def test_other_forms_of_dump_keep_their_rows(make_db, db, folder, options):
    db.execute("CREATE TABLE t AS SELECT E'a\\r\\nb' AS v")
    copy = make_db("postgres")
    migrate(copy, folder.numbered(db.dump(*options)))
    assert copy.value("SELECT v FROM t") == "a\r\nb"


def test_a_dump_loads_where_transactions_have_global_ids(folder, monkeypatch):
    plain = servers.MySQL.command
    options = ["--log-bin", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
    monkeypatch.setattr(servers.MySQL, "command", lambda server: [*plain(server), *options])
    with servers.MySQL() as server:
        source, copy = (databases.MySQL("mysql", server.url) for _ in range(2))
        migrate(source, folder.numbered(SOURCE["mysql"]))
        migrate(copy, folder.numbered(source.dump(*DUMP_OPTIONS["mysql"])))
        assert copy.column("SELECT v FROM old") == [1]
        source.drop(), copy.drop()


@pytest.mark.on("postgres")
def test_a_files_warnings_are_passed_on_and_the_runner_causes_none(db, folder, caplog):
    folder.numbered("DROP TABLE IF EXISTS t; DO $$ BEGIN RAISE WARNING 'odd rows'; END $$; SELECT pg_advisory_lock(7);")
    for name in db.drivers:
        Migrator(db.connect(name), folder, table=name).migrate()
    assert caplog.messages == ["1.0.0.sql: WARNING: odd rows"] * 2


@pytest.mark.on("postgres")
def test_a_database_without_an_encoding(db, folder):
    db.administer(f"DROP DATABASE {db.name}")
    db.administer(f"CREATE DATABASE {db.name} ENCODING SQL_ASCII TEMPLATE template0")
    folder.write({"1_zoë.sql": "SET client_encoding = SQL_ASCII; CREATE TABLE IF NOT EXISTS t AS SELECT 'Zoë' AS v;"})
    for name in db.drivers:
        migrator = Migrator(db.connect(name), folder, table=name)
        assert (len(migrator.migrate()), migrator.migrate()) == (1, [])
    assert db.value("SELECT length(v) FROM t") == 4


def test_a_character_pasted_from_a_web_page_is_named(db, folder):
    with pytest.raises(StatementError, match="Line 2, column 7 holds a NO-BREAK SPACE"):
        migrate(db, folder.numbered("-- a\u00a0b\nCREATE\u00a0TABLE\u00a0t (v int);"))


@pytest.mark.on(*MYSQL)
def test_statements_that_depend_on_what_comes_just_before(db, folder):
    tables = "CREATE TABLE t (v int); CREATE TABLE log (v int); INSERT INTO t VALUES (1), (2);"
    text = "SET sql_log_bin = 0; UPDATE t SET v = v + 5; INSERT INTO log VALUES (ROW_COUNT()); SET sql_log_bin = 1;"
    migrate(db, folder.numbered(tables, text))
    assert db.column("SELECT v FROM log") == [2]


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("which", [0, 1])
def test_a_dump_made_with_the_binary_character_set_keeps_its_bytes(db, folder, which):
    text = "/*!40101 SET NAMES binary */; CREATE TABLE t (v text CHARSET latin1); INSERT INTO t VALUES ('é');"
    Migrator(db.connect(db.drivers[which]), folder.numbered(text)).migrate()
    assert db.column("SELECT HEX(v) FROM t") == ["C3A9"]


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("which", [0, 1])
def test_a_procedure_with_accents_is_called_after_set_names_latin1(db, folder, which):
    procedure = "CREATE TABLE t (v int); CREATE PROCEDURE p() ALTER TABLE t ADD w int COMMENT 'café';"
    Migrator(db.connect(db.drivers[which]), folder.numbered(procedure, "SET NAMES latin1; CALL p();")).migrate()
    assert db.rows("SELECT w FROM t") == []
