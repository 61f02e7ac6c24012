"""A dry run prints what a run then sends."""

import sqlite3

import pytest

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.database.parts import language_of
from sqlmigrate_runner.database.session import Session
from sqlmigrate_runner.errors import StatementError
from sqlmigrate_runner.migrations.text import CHUNK
from sqlmigrate_runner.sql.lexer import split
from sqlmigrate_runner.sql.step import Step

SESSION_SQL = {"postgres": "SET work_mem = '5MB'", "mysql": "SET @a = 1", "sqlite": "PRAGMA recursive_triggers = 1"}


def previewed(migrator, **options):
    return "".join(piece for _, piece in migrator.preview(**options))


@pytest.fixture
def compare(db, monkeypatch):
    """Checks that a dry run's text, read as SQL, is what a run sends of the files. Returns those statements."""
    sent, send = [], Session.send

    def record(session, sql, params=(), *, origin=None):
        if isinstance(origin, Step):
            sent.append(sql.strip())
        send(session, sql, params, origin=origin)

    monkeypatch.setattr(Session, "send", record)

    def check(migrator, **options):
        with migrator.session() as session:
            syntax = language_of(session.dialect).syntax
        shown = [statement.text.strip() for statement in split([previewed(migrator, **options)], syntax, "dry run")]
        sent.clear()
        migrator.migrate(**options)
        assert shown == sent
        return shown

    return check


def test_session_sql_is_shown_and_what_is_left_out_is_not(db, folder, compare):
    particular = {
        "postgres": "LISTEN a; CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT 1; $$;",
        "mysql": f"USE {db.name}; SET autocommit = 0; CREATE PROCEDURE p() BEGIN DO 1; DO 2; END;",
        "sqlite": "PRAGMA foreign_keys = ON;",
    }[db.family]
    folder.numbered(f"{particular}\nBEGIN;\nCREATE TABLE a (v int) -- why\n;\nCOMMIT;")
    shown = compare(Migrator(db.connect(), folder, session_sql=SESSION_SQL[db.family]))
    assert len(shown) == 3 and SESSION_SQL[db.family] in shown


def test_a_resume_shows_what_it_runs_again_and_nothing_that_committed(db, folder, compare):
    again = {"postgres": "PREPARE p AS SELECT 1", "mysql": "PREPARE p FROM 'DO 1'", "sqlite": "PRAGMA cache_size = 9"}
    start = f"-- sqlmigrate:no-transaction\n{again[db.family]};\nCREATE TABLE a (v int);\nINSERT INTO a VALUES (1);\n"
    folder.numbered(start + "INSERT INTO no_such VALUES (2);")
    with pytest.raises(StatementError):
        Migrator(db.connect(), folder).migrate()
    folder.numbered(start + "INSERT INTO a VALUES (2);")
    shown = compare(Migrator(db.connect(), folder, session_sql=SESSION_SQL[db.family]), resume=True)
    assert shown == [SESSION_SQL[db.family], again[db.family], "INSERT INTO a VALUES (2)"]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("rows", [10, 5000])
def test_a_backfill_that_is_only_queued_is_shown_as_a_comment(db, folder, rows):
    db.execute(
        "CREATE TABLE a (id integer PRIMARY KEY, v int)",
        f"WITH c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < {rows}) INSERT INTO a SELECT n, 0 FROM c",
    )
    folder.numbered("-- sqlmigrate:backfill table=a\nUPDATE a SET v = 1\nWHERE {batch};")
    migrator = Migrator(db.connect(), folder)
    lines = previewed(migrator).splitlines()
    migrator.migrate()
    ran = db.value("SELECT max(v) FROM a") == 1
    assert ran == (rows == 10) == ("UPDATE a SET v = 1" in lines)
    assert ran or all(line.startswith("--") for line in lines)


@pytest.mark.on("postgres")
def test_rows_after_copy_are_shown_without_secrets(db, folder):
    text = "COPY a (v) FROM stdin;\nx\tmysql://u:{0}@h/d\n\\.\nCOPY b (password) FROM stdin;\n{0}\n\\."
    assert previewed(Migrator(db.connect(), folder.numbered(text.format("hunter2")))) == text.format("*******")


def test_a_password_is_masked_wherever_the_text_is_cut(folder):
    statement = "\nCREATE ROLE app PASSWORD 'hunter2';"
    for cut in range(len(statement)):
        migrator = Migrator(sqlite3.connect(":memory:"), folder.numbered("-" * (CHUNK - cut) + statement))
        assert previewed(migrator) == "CREATE ROLE app PASSWORD '*******';"


@pytest.mark.on("sqlite")
@pytest.mark.timeout(30)
def test_the_command_masks_text_and_json_alike_and_quickly(cli, folder):
    text = "UPDATE u SET token=NULL, password" + " " * 100_000 + "= '{}';"
    folder.numbered(text.format("hunter2"))
    assert cli("migrate", "--dry-run").stdout == f"-- 1.0.0.sql\n{text.format('*******')}\n\n"
    assert cli("migrate", "--dry-run", "--json").json["pending"][0]["sql"] == text.format("*******")
