import sqlite3

import pglast
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sqlmigrate_runner import FileError
from sqlmigrate_runner.database.parts import language_of
from sqlmigrate_runner.database.plugins import dialect_class
from sqlmigrate_runner.sql import lexer


def syntax(dialect):
    return language_of(dialect_class(dialect)).syntax


def split(dialect, text, size=None):
    chunks = [text[start : start + size] for start in range(0, len(text), size)] if size else [text]
    return [s._replace(data=s.data and "".join(s.data)) for s in lexer.split(chunks, syntax(dialect), "f.sql")]


WHOLE = {
    "postgres": [
        "SELECT 'a;''b', \"c;\"\"d\", E'\\';', e'\\\\', U&'x;', a$b$, $1",
        "SELECT date'c:\\'",
        "SELECT $a$ $$ ; $b$ $a$, $é$;$é$ /* a /* ; */ ; */ -- ;\n, 1",
        "CREATE RULE r AS ON INSERT TO t DO (INSERT INTO a VALUES (1); INSERT INTO b VALUES (2))",
        "create or replace function f() returns int begin /* x */ atomic select case when a then 1 end; select 2; end",
        "CREATE PROCEDURE p() BEGIN ATOMIC END",
        "CREATE FUNCTION begin(atomic int) RETURNS int RETURN CASE WHEN true THEN 1 END",
        "COPY (SELECT 1 FROM stdin) TO '/dev/null'",
    ],
    "mysql": [
        "SELECT 'a\\';', \"b\\\";\", `c;``d` # it's; here\n, 1--1, \\N",
        "/*!50001 CREATE VIEW v AS SELECT ';' */",
        "SELECT /*+ hint; */ 1 /* /* ; */",
        "CREATE DEFINER=`a`@`%` PROCEDURE p() l: BEGIN DECLARE x INT; BEGIN END; IF x THEN BEGIN SET x = 1; END; "
        "END IF; CASE x WHEN 1 THEN SELECT begin, end FROM t; END CASE; REPEAT SET x = 2; UNTIL x END REPEAT; END l",
        "CREATE TRIGGER t BEFORE INSERT ON t FOR EACH ROW SET NEW.begin = 1",
        "CREATE TRIGGER t BEFORE INSERT ON t FOR EACH ROW IF NEW.a THEN SET NEW.a = IF(1, 2, 3); "
        "IF (NEW.b) THEN SET NEW.b = CASE WHEN 1 THEN IF(1, 2, 3) END; END IF; END IF",
        "CREATE PROCEDURE p() BEGIN SELECT 1; END",
        "CREATE PROCEDURE p(begin int) BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END; "
        "CREATE TEMPORARY TABLE x (begin date); DROP TABLE IF EXISTS y; END",
        "BEGIN NOT ATOMIC SELECT 1; END",
    ],
    "sqlite": [
        "SELECT 'c:\\', [a;b], `c;`, \"d;\"",
        "CREATE TEMP TRIGGER t AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; UPDATE t SET end = 1; /**/ END",
    ],
}


@pytest.mark.parametrize(("dialect", "text"), [(dialect, text) for dialect in WHOLE for text in WHOLE[dialect]])
@pytest.mark.parametrize("size", [None, 1, 7])
def test_a_statement_stays_whole(dialect, text, size):
    found = split(dialect, f"-- it's first\n{text};\n;\nSELECT 9", size)
    assert [(s.line, s.text) for s in found] == [(2, text), (4 + text.count("\n"), "SELECT 9")]


@pytest.mark.parametrize("size", [None, 1, 3])
def test_delimiter_commands(size):
    text = (
        "delimiter $$\nDROP PROCEDURE p; CREATE PROCEDURE p() BEGIN SELECT '$$'; END$$\n"
        "DELIMITER ;;\nSELECT 1;;\nDELIMITER ;\nSELECT 2;"
    )
    expected = ["DROP PROCEDURE p", "CREATE PROCEDURE p() BEGIN SELECT '$$'; END", "SELECT 1", "SELECT 2"]
    assert [statement.text for statement in split("mysql", text, size)] == expected


@pytest.mark.parametrize("size", [None, 1, 2, 5])
@pytest.mark.parametrize("rows", ["", "\n", "a';\n\\\\.\n\\.x\n"])
def test_copy_rows_are_data(rows, size):
    copy, after, last = split(
        "postgres", f"COPY t FROM stdin; -- c\n{rows}\\.\nSELECT 1; copy t from STDIN;\n\\.", size
    )
    assert (copy.data, after.text, after.line, last.data) == (rows, "SELECT 1", 3 + rows.count("\n"), "")


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "SET standard_conforming_strings = off; SELECT '\\';'; RESET standard_conforming_strings"),
        ("mysql", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT '\\'; SET sql_mode = ''"),
    ],
)
def test_a_file_may_change_what_backslashes_mean(dialect, text):
    last = "SELECT '\\'" if dialect == "postgres" else "SELECT '\\';'"
    assert [statement.text for statement in split(dialect, f"{text}; {last};")][3:] == [last]


@pytest.mark.parametrize(
    ("dialect", "text", "message"),
    [
        ("postgres", "\\i other.sql", "own client"),
        ("postgres", "SELECT 1 \\gexec", "own client"),
        ("mysql", "source other.sql", "own client"),
        ("sqlite", ".read other.sql", "own client"),
        ("sqlite", "SELECT 'open;\nSELECT 2;", "never closed"),
        ("postgres", "DO $x$ BEGIN END $$;", "never closed"),
        ("postgres", "/* /* */ SELECT 1;", "never closed"),
        ("sqlite", "CREATE TRIGGER t AFTER INSERT ON t BEGIN SELECT 1;", "never closed"),
        ("postgres", "COPY t FROM stdin;\n1\n", "cut short"),
        ("sqlite", "DELETE FROM t\0 WHERE a;", "NUL"),
        ("sqlite", "-- note\rDROP TABLE t;\r", "carriage return"),
        ("mysql", "DELIMITER\n", "needs a delimiter"),
        ("sqlite", "-- sqlmigrate:no-transactions\n", "unknown directive"),
        ("sqlite", "-- sqlmigrate:allow drop-column\n", "a rule and a reason"),
        ("sqlite", "-- +goose Down\nDROP TABLE t;", "import"),
        ("sqlite", "SELECT 2 -- migrate:down\nDROP TABLE t;", "import"),
    ],
)
def test_refusals_name_the_line(dialect, text, message):
    with pytest.raises(FileError, match=rf"(?s)^f\.sql:2:.*{message}"):
        split(dialect, f"SELECT 1;\n{text}")


def test_directives_as_people_type_them():
    text = (
        "--SqlMigrate: No-Transaction \n/* sqlmigrate:allow a b c */\nSELECT '-- sqlmigrate:x';\n-- sqlmigrate:verify 0"
    )
    found = [directive for statement in split("mysql", text) for directive in statement.directives]
    assert found == [("no-transaction", "", 1), ("allow", "a b c", 2), ("verify", "0", 4)]


def test_an_endless_statement_is_refused_without_being_read_to_its_end(monkeypatch):
    monkeypatch.setattr(lexer, "STATEMENT_LIMIT", 10_000)
    with pytest.raises(FileError, match="longer than the limit"):
        list(lexer.split(iter(lambda: "SELECT 'x", None), syntax("sqlite"), "f.sql"))


def scripts(pieces):
    return st.tuples(st.lists(st.sampled_from(pieces), max_size=25).map("".join), st.integers(1, 40))


COMMON = [";", ";", " ", "\n", "'", "'", '"', "--", "-", "/*", "*/", "/", "*", "a", "é", "SELECT "]


@settings(max_examples=3000)
@given(scripts([*COMMON, "$$", "$a$", " E'", "'\\'", " E'\\''", " $1 "]))
def test_postgres_splits_where_its_own_scanner_does(case):
    text, size = case
    try:
        tokens = [token for token in pglast.parser.scan(text) if "COMMENT" not in token.name]
    except pglast.parser.ParseError:
        return
    if any(text[token.start] == "\\" or "\n" in text[token.start : token.end] for token in tokens):
        return  # the client's commands, and strings continued on another line
    semicolon = [token.name == "ASCII_59" for token in tokens]
    starts = [t.start for i, t in enumerate(tokens) if not semicolon[i] and (i == 0 or semicolon[i - 1])]
    found = split("postgres", text, size)
    assert len(found) == len(starts)
    assert all(text.startswith(statement.text, start) for statement, start in zip(found, starts, strict=True))


@settings(max_examples=3000)
@given(scripts([*COMMON, "`", "[a;]", ";CREATE TRIGGER t BEGIN a;", "; END;", " CASE END "]))
def test_sqlite_splits_where_its_own_library_does(case):
    text, size = case[0] + "\n;", case[1]
    assume(text.count("CREATE") < 2)
    ends, start = [], 0
    for end in range(1, len(text) + 1):
        if text[end - 1] == ";" and sqlite3.complete_statement(text[start:end]):
            ends.append(start := end)
    try:
        found = split("sqlite", text, size)
    except FileError:
        assert start < len(text)
    else:
        assert {statement.end for statement in found} <= {*ends, len(text)}
        assert all(
            not sqlite3.complete_statement(s.text[: i + 1]) for s in found for i, c in enumerate(s.text) if c == ";"
        )


@pytest.mark.parametrize("dialect", WHOLE)
@pytest.mark.parametrize("size", [None, 1000])
def test_a_long_statement_stays_whole_wherever_the_scan_pauses(dialect, size):
    pieces = ["'a;'", ", ", '"b;"', "-", "/* ; */", "'c'''", "-- ;\n", "/"]
    for shift in range(8):
        for row in (pieces[:2], pieces[:4], pieces):
            text = f"INSERT INTO t VALUES ({'-1' * (shift // 2)}{'/' * (shift % 2)}{''.join(row) * 1500} 1)"
            assert [statement.text for statement in split(dialect, f"{text};{text};", size)] == [text, text]


@pytest.mark.parametrize("last", ["COMMIT", f"INSERT INTO u VALUES('{'a;' * 50}')"])
def test_joined_inserts_are_the_same_statements_wherever_a_read_ends(last):
    statements = [*[f"INSERT INTO t VALUES(1,'x','It''s {'long; ' * 20}')"] * 8, last, "SELECT 1"]
    text = "".join(f"{statement};\n" for statement in statements)
    for cut in range(1, len(text)):
        found = lexer.split([text[:cut], text[cut:]], syntax("sqlite"), "f.sql", join=True)
        assert [one.text for each in found for one in (each.singly() if each.shared else [each])] == statements
