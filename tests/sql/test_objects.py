"""Which objects a statement names, with PostgreSQL's own parser as a second opinion."""

import time
from pathlib import Path

import pglast
import procrastinate
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pglast.visitors import Visitor

from sqlmigrate_runner.database.dialects.mysql.language import SYNTAX as MYSQL
from sqlmigrate_runner.database.dialects.postgres.language import SYNTAX as POSTGRES
from sqlmigrate_runner.database.dialects.sqlite.language import SYNTAX as SQLITE
from sqlmigrate_runner.database.dialects.sqlserver.language import SYNTAX as SQLSERVER
from sqlmigrate_runner.sql.objects import Beyond, Kind, Name, Role, When, objects_in


def told(text, syntax):
    """Each mention as `role kind name [on table] [when]`, without the calls of functions."""
    lines = []
    for mention in objects_in(text, syntax).mentions:
        words = [mention.role.name, mention.kind.name, mention.name.name or "?"]
        if mention.on:
            words += ["on", mention.on.name or "?"]
        if mention.when is not When.NOW:
            words.append(mention.when.name)
        if (mention.role, mention.kind) != (Role.CALLED, Kind.FUNCTION):
            lines.append(" ".join(words).lower())
    return "; ".join(lines)


IN_POSTGRES = {
    "CREATE TABLE t (p int REFERENCES p ON DELETE CASCADE, copy text, execute bool) INHERITS (q)": (
        "created table t; altered table q; read table p"
    ),
    "CREATE TABLE t PARTITION OF p FOR VALUES IN (1)": "created table t; altered table p",
    "CREATE TEMP TABLE t ON COMMIT DROP AS SELECT * FROM a, b": (
        "created table t; inserted table t; read table a; read table b"
    ),
    "SELECT extract(year FROM x) INTO n FROM t FOR UPDATE": "created table n; inserted table n; read table t",
    "CREATE UNIQUE INDEX CONCURRENTLY ON ONLY t (lower(a))": "created index ? on t",
    "CREATE VIEW v AS SELECT * FROM t": "created view v; read table t later",
    "CREATE MATERIALIZED VIEW v AS SELECT * FROM t": "created view v; read table t",
    "CREATE RULE r AS ON INSERT TO t DO ALSO DELETE FROM u": "created rule r on t; deleted table u later",
    "CREATE TRIGGER g BEFORE INSERT OR UPDATE OF a ON t EXECUTE FUNCTION f()": "created trigger g on t",
    "CREATE POLICY p ON t FOR UPDATE USING (a IN (SELECT 1 FROM u))": "created policy p on t; read table u later",
    "DROP FUNCTION IF EXISTS f(numeric(9, 2)), g": "dropped function f; dropped function g",
    "DROP TRIGGER g ON t": "dropped trigger g on t",
    "ALTER TYPE e RENAME TO f": "altered type e; renamed_from type e; renamed_to type f",
    "ALTER TABLE t ADD key text, DROP index, ALTER c TYPE int USING c::int, ADD CONSTRAINT k UNIQUE (a)": (
        "altered table t; created column key on t; dropped column index on t; altered column c on t; "
        "written column c on t; created constraint k on t; read column a on t"
    ),
    "ALTER TABLE t RENAME a TO b": "altered table t; renamed_from column a on t; renamed_to column b on t",
    "ALTER TABLE t ATTACH PARTITION p DEFAULT": "altered table t; altered table p",
    "WITH d AS (DELETE FROM a RETURNING *) INSERT INTO b TABLE d ON CONFLICT (id) DO UPDATE SET x = 1": (
        "deleted table a; inserted table b; read table d; written column x"
    ),
    "UPDATE t SET a = b IS DISTINCT FROM c, d = 1 FROM u JOIN v USING (id), w": (
        "written table t; written column a; written column d; read table u; read table v; read table w"
    ),
    "INSERT INTO t VALUES (1, 'DROP TABLE x'), (2, (SELECT 1 FROM u)), (3, ')')": "inserted table t; read table u",
    "GRANT SELECT, UPDATE, TRUNCATE ON TABLE a, b TO c WITH GRANT OPTION": "granted table a; granted table b",
    "COMMENT ON COLUMN s.t.c IS 'DROP TABLE x'": "commented column c on t",
    "COPY t (a) FROM stdin": "inserted table t",
    "VACUUM (FULL) a, b": "maintained table a; maintained table b",
    "PREPARE p AS DELETE FROM t": "deleted table t later",
    "CREATE OR REPLACE FUNCTION f() RETURNS trigger AS $$ BEGIN NEW.x := 1; TRUNCATE t; END $$ LANGUAGE plpgsql": (
        "replaced function f; written column x on new later; deleted table t later"
    ),
    "CREATE PROCEDURE p() BEGIN ATOMIC DELETE FROM a; DELETE FROM b; END": (
        "created procedure p; deleted table a later; deleted table b later"
    ),
    "DO $$ BEGIN CREATE VIEW v AS TABLE a; IF true THEN EXECUTE 'DROP VIEW w'; END IF; END $$": (
        "created view v; read table a later; dropped view w"
    ),
    "DO $$ BEGIN EXECUTE 'ALTER TABLE ' || quote_ident(t) || ' DROP z'; END $$": (
        "altered table ? perhaps; dropped column z on ? perhaps"
    ),
    'DO $$ plpy.execute("DROP TABLE t") $$ LANGUAGE plpython3u': "dropped table t perhaps",
}
IN_MYSQL = {
    "CREATE DEFINER=event@`%` TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.a = 1, @b = 2; CALL p(); END": (
        "created trigger g on t; written column a on new later; called procedure p later"
    ),
    "RENAME TABLE a TO b, c TO a": "renamed_from table a; renamed_to table b; renamed_from table c; renamed_to table a",
    "UPDATE a JOIN b ON a.x = b.x SET a.y = 1": "written table a; written table b; written column y on a",
    "REPLACE t SELECT replace(a, 'b', 'c') FROM u": "inserted table t; written table t; read table u",
    "ALTER TABLE t CHANGE a b int, ADD KEY (a), MODIFY c int, DROP PRIMARY KEY, ALGORITHM=INPLACE": (
        "altered table t; renamed_from column a on t; renamed_to column b on t; created index ? on t; "
        "read column a on t; replaced column c on t; dropped primary_key ? on t"
    ),
    "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u": "altered table t; written table t; written table u",
    "/*!40000 DROP TABLE end */": "dropped table end",
    "SET @s = CONCAT('DROP TABLE ', @t, ', u')": "dropped table ? perhaps; dropped table u perhaps",
    "SHOW CREATE TABLE t": "read table t",
}
IN_SQLITE = {
    "CREATE TRIGGER g AFTER UPDATE ON [t] BEGIN SELECT 1; DELETE FROM 'u'; END": (
        "created trigger g on t; deleted table u later"
    ),
}
IN_SQLSERVER = {
    "IF 1 = 1 ALTER TABLE t ADD a int, b int DROP TABLE #u EXEC('DROP VIEW v') EXEC p": (
        "altered table t; created column a on t; created column b on t; dropped table #u; dropped view v; "
        "called procedure p"
    ),
    "ALTER TABLE t DROP COLUMN IF EXISTS a, b UPDATE x SET c = 1 FROM t x": (
        "altered table t; dropped column a on t; dropped column b on t; written table x; written column c; "
        "written table t"
    ),
    "CREATE PROCEDURE p AS SELECT 1; DELETE t": "created procedure p; deleted table t later",
}
CASES = [(POSTGRES, IN_POSTGRES), (MYSQL, IN_MYSQL), (SQLITE, IN_SQLITE), (SQLSERVER, IN_SQLSERVER)]


@pytest.mark.parametrize(("syntax", "cases"), CASES, ids=["postgres", "mysql", "sqlite", "sqlserver"])
def test_each_object_is_told_with_its_role(syntax, cases):
    assert {text: told(text, syntax) for text in cases} == cases


def test_a_name_keeps_its_schema_its_case_and_its_spelling():
    [mention] = objects_in('DROP TABLE IF EXISTS db.S."a ""b"""', POSTGRES).mentions
    assert (mention.name, mention.conditional) == (Name('a "b"', "S", 'db.S."a ""b"""'), True)


@pytest.mark.parametrize(
    ("text", "beyond"),
    [
        ("ALTER TABLE t ADD a int REFERENCES p ON UPDATE CASCADE, DROP b, ALTER c DROP DEFAULT", Beyond.NOTHING),
        ("DO $$ DECLARE a int; b t.c%TYPE; BEGIN a := 1; RAISE NOTICE 'done'; END $$", Beyond.NOTHING),
        ("DROP TYPE e CASCADE", Beyond.CASCADE),
        ("ALTER TABLE t DROP a CASCADE", Beyond.CASCADE),
        ("ALTER TABLE t DROP CONSTRAINT k", Beyond.OTHER_PARTS),
        ("ALTER TABLE t DISABLE TRIGGER ALL", Beyond.OTHER_PARTS),
        ("DO $$ BEGIN EXECUTE format('DROP TABLE %I', t); END $$", Beyond.DYNAMIC),
        ("DO $$ BEGIN EXECUTE 'DROP TABLE t' || n; END $$", Beyond.DYNAMIC),
        ("SELECT * FROM dblink('x', 'y') AS t (a int)", Beyond.DYNAMIC),
        ("CALL p()", Beyond.PROCEDURE),
        ("DROP OWNED BY r", Beyond.CONTENTS),
        ("CREATE EXTENSION postgis", Beyond.CONTENTS),
        ("REVOKE ALL ON ALL TABLES IN SCHEMA s FROM r", Beyond.CONTENTS),
        ("IMPORT FOREIGN SCHEMA a FROM SERVER s INTO b", Beyond.UNKNOWN),
        ("DO $$ BEGIN REASSIGN OWNED BY a TO b; END $$", Beyond.UNKNOWN),
        ("DO $$ pass $$ LANGUAGE plpython3u", Beyond.UNKNOWN),
        ("CREATE GADGET g", Beyond.UNKNOWN),
        ("DROP TABLE", Beyond.UNKNOWN),
    ],
)
def test_a_statement_says_why_it_may_reach_beyond_its_names(text, beyond):
    assert objects_in(text, POSTGRES).beyond == beyond


def test_a_body_that_is_only_defined_reaches_nothing_yet():
    objects = objects_in("CREATE FUNCTION f(t text) RETURNS void AS 'BEGIN EXECUTE t; END' LANGUAGE plpgsql", POSTGRES)
    assert (objects.beyond, objects.beyond_later) == (Beyond.NOTHING, Beyond.DYNAMIC)


def relations_by_pglast(text):
    found = set()

    class Relations(Visitor):
        def visit_RangeVar(self, ancestors, node):
            found.add(node.relname)

    Relations()(pglast.parse_sql(text))
    return found


def test_no_relation_that_postgres_sees_is_missed():
    files = sorted((Path(procrastinate.__file__).parent / "sql" / "migrations").glob("*.sql"))
    statements = [*IN_POSTGRES, *(text for file in files for text in pglast.split(file.read_text()))]
    assert len(statements) > 200
    for text in statements:
        objects = objects_in(text, POSTGRES)
        names = {name.lower for mention in objects.mentions for name in (mention.name, mention.on) if name}
        assert relations_by_pglast(text) <= names, text
        assert Beyond.UNKNOWN not in objects.beyond | objects.beyond_later or "plpython" in text, text


WORDS = sorted({word for _, cases in CASES for text in cases for word in text.replace("(", " ( ").split()})


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12), st.sampled_from([syntax for syntax, _ in CASES]), st.booleans())
def test_any_text_is_read_and_renames_come_in_pairs(words, syntax, is_code):
    mentions = objects_in(" ".join(words), syntax, is_code=is_code).having(Role.RENAMED_FROM | Role.RENAMED_TO)
    assert [mention.role for mention in mentions] == [Role.RENAMED_FROM, Role.RENAMED_TO] * (len(mentions) // 2)


@pytest.mark.parametrize(
    ("start", "piece", "times"),
    [
        ("INSERT INTO t VALUES ", "(1, 'a (b)', NULL, -2.5), ", 200_000),
        ("SELECT ", "(", 10_000),
        ("DO $$ BEGIN ", "CREATE TABLE t ", 5_000),
        ("DO $$ BEGIN ", "CREATE FUNCTION f ", 5_000),
        ("DO $$ BEGIN ", "CREATE TABLE t CASE ", 5_000),
        ("ALTER TABLE t ", "ADD a int, ", 5_000),
    ],
)
def test_long_statements_are_read_quickly(start, piece, times):
    began = time.process_time()
    objects_in(start + piece * times + " $$", POSTGRES)
    assert time.process_time() - began < 2
