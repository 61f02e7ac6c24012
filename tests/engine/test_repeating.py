"""What a second run of a statement would do, without a server."""

import pytest

from sqlmigrate_runner.database.dialects.mysql.language import LANGUAGE as MYSQL
from sqlmigrate_runner.database.dialects.postgres.language import LANGUAGE as POSTGRES
from sqlmigrate_runner.engine.repeating import adds_unnamed, harms_if_repeated, is_safe_to_repeat, undone_by
from sqlmigrate_runner.sql.lexer import Statement
from sqlmigrate_runner.sql.step import Step


def step(language, text):
    return Step(Statement(text, 1, syntax=language.syntax), *language.effect(text), "1.sql")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (MYSQL, "ALTER TABLE t CHANGE a b int", {harms_if_repeated}),
        (MYSQL, "ALTER TABLE t CHANGE a `a` int COMMENT 'rename me'", set()),
        (MYSQL, "ALTER TABLE t TRUNCATE PARTITION p", {harms_if_repeated}),
        (MYSQL, "ALTER ONLINE TABLE t RENAME u", {harms_if_repeated}),
        (MYSQL, "CREATE TABLE IF NOT EXISTS u SELECT * FROM t", {harms_if_repeated, is_safe_to_repeat}),
        (MYSQL, "CREATE OR REPLACE TABLE t (a int)", set()),
        (MYSQL, "CREATE OR REPLACE VIEW v AS SELECT 1", {is_safe_to_repeat}),
        (MYSQL, "ALTER TABLE t ADD (a int, KEY (a))", {adds_unnamed}),
        (MYSQL, "ALTER TABLE t COALESCE PARTITION 2", {adds_unnamed}),
        (MYSQL, "ALTER TABLE t ADD PRIMARY KEY (a), ADD UNIQUE KEY k (b)", set()),
        (POSTGRES, "ALTER TABLE t SET SCHEMA old", {harms_if_repeated}),
        (POSTGRES, "ALTER TABLE t ALTER a TYPE int USING a * 100", {harms_if_repeated}),
        (POSTGRES, "CREATE INDEX CONCURRENTLY ON t (a)", {adds_unnamed}),
        (POSTGRES, "CREATE PROCEDURE p() LANGUAGE sql AS 'DELETE FROM t'", set()),
    ],
)
def test_what_a_second_run_would_do(language, text, expected):
    questions = (harms_if_repeated, adds_unnamed, is_safe_to_repeat)
    assert {question for question in questions if question(step(language, text))} == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("DROP TABLE IF EXISTS a, db.`B`", {"a", "b"}),
        ("ALTER TABLE t DROP PRIMARY KEY, MODIFY c int, ALTER d DROP DEFAULT", {"primary", "key", "c", "d"}),
        ("REVOKE SELECT ON t FROM u", {"t", "grant"}),
        ("CREATE TABLE t (a int COMMENT 'drop x')", set()),
    ],
)
def test_what_a_statement_undoes(text, words):
    assert undone_by(step(MYSQL, text)) == words
