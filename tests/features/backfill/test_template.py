import pytest

from sqlmigrate_runner.database.dialects.postgres.language import LANGUAGE
from sqlmigrate_runner.errors import FileError
from sqlmigrate_runner.features.backfill.template import Template
from sqlmigrate_runner.migrations.reader import Reader
from sqlmigrate_runner.sql.lexer import Statement


def filled(sql):
    step = Reader(LANGUAGE, LANGUAGE.syntax).step(Statement(sql, 1), "2.sql")
    return Template.read(step, LANGUAGE.syntax, "t").fill(lambda prefix: f"<{prefix}>")


@pytest.mark.parametrize(
    ("sql", "prefix"),
    [
        ("UPDATE t SET a = 1 WHERE {batch}", "t."),
        ("UPDATE public.T SET a = 1 WHERE (a = 2 OR b = 3) AND {batch} RETURNING a OR b", "T."),
        ("UPDATE t AS x SET a = o.a FROM o WHERE o.id = x.id AND ({batch} AND a IS DISTINCT FROM b)", "x."),
        ("UPDATE t SET a = 1 WHERE CASE WHEN a OR b THEN c END AND {batch}", "t."),
        ('INSERT INTO u SELECT * FROM "t" s WHERE {batch} ON CONFLICT DO NOTHING', "s."),
        ("UPDATE u SET a = 1 WHERE u.t_id IN (SELECT id FROM t WHERE {batch})", "t."),
        ("UPDATE t SET a = (SELECT a FROM o WHERE o.id = t.id LIMIT 1) WHERE {batch}", "t."),
        ("DELETE FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.id = u.t_id AND {batch} LIMIT 1)", "t."),
        ("WITH b AS (SELECT id FROM t WHERE {batch}) DELETE FROM u USING b WHERE u.id = b.id", "t."),
    ],
)
def test_the_key_is_qualified_as_the_statement_names_its_table(sql, prefix):
    assert filled(sql) == sql.replace("{batch}", f"<{prefix}>")


def test_a_mark_in_a_string_or_comment_stays_text():
    sql = "UPDATE t SET a = '{batch}' || $${batch}$$ /* {batch} */ WHERE -- {batch}\n"
    assert filled(sql + "{ Batch }") == sql + "<t.>"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("UPDATE t SET a = '{batch}'", "needs {batch}"),
        ("UPDATE t SET n = n + 1 WHERE a OR b AND {batch}", "does not confine"),
        ("UPDATE t SET n = n + 1 WHERE {batch} AND a OR b", "does not confine"),
        ("UPDATE t SET n = n + 1 WHERE a OR (b AND {batch})", "does not confine"),
        ("UPDATE t SET n = n + 1 WHERE NOT {batch}", "does not confine"),
        ("UPDATE t SET n = n + 1 WHERE id NOT IN (SELECT id FROM t WHERE {batch})", "does not confine"),
        ("UPDATE t SET n = (SELECT max(n) FROM t WHERE {batch})", "does not confine"),
        ("UPDATE t SET a = 1, n = (SELECT max(n) FROM t WHERE {batch})", "does not confine"),
        ("INSERT INTO u SELECT a, (SELECT max(n) FROM t WHERE {batch}) FROM t", "does not confine"),
        ("INSERT INTO u SELECT a FROM t WHERE {batch} UNION SELECT a FROM v", "does not confine"),
        ("UPDATE u SET a = 1 WHERE {batch}", "does not read"),
        ("UPDATE t SET a = 1 WHERE {batch} LIMIT 5", "LIMIT"),
        ("UPDATE t SET a = 1 WHERE id IN (SELECT id FROM t WHERE {batch} LIMIT 5)", "LIMIT"),
        ("INSERT INTO u SELECT a FROM t WHERE {batch} FETCH FIRST 5 ROWS ONLY", "LIMIT"),
        ("UPDATE t SET a = 1 WHERE\xa0{batch}", "no-break space"),
    ],
)
def test_a_statement_that_could_repeat_or_miss_rows_is_refused(sql, cause):
    with pytest.raises(FileError, match=cause):
        filled(sql)
