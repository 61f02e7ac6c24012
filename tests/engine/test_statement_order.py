"""Statements that work only before a first table, or only after a commit."""

import pytest

from sqlmigrate_runner import FileError, Migrator, StatementError

OUTSIDE = "-- sqlmigrate:no-transaction\n"
TABLE = "CREATE TABLE notes (id integer PRIMARY KEY AUTOINCREMENT);"


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("together", [False, True])
def test_sqlites_layout_pragmas_count_before_the_first_table_of_the_files(db, folder, together):
    pragmas = "PRAGMA main.page_size(8192); PRAGMA auto_vacuum = FULL; PRAGMA encoding = 'UTF-8';"
    texts = [OUTSIDE + pragmas + TABLE] if together else [pragmas, TABLE]
    Migrator(db.connect(), folder.numbered(*texts, "PRAGMA page_size = 1024;")).migrate()
    assert (db.value("PRAGMA page_size"), db.value("PRAGMA auto_vacuum")) == (8192, 1)


@pytest.mark.on("sqlite")
def test_an_encoding_that_cannot_take_effect_is_refused(db, folder):
    with pytest.raises(FileError, match="UTF-8 already"):
        Migrator(db.connect(), folder.numbered('PRAGMA encoding = "UTF-16";' + TABLE)).migrate()
    assert db.tables() == set()


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    "text",
    [
        "ALTER TYPE size ADD VALUE 'large'; INSERT INTO shirts VALUES ('large');",
        "DO $$ BEGIN INSERT INTO shirts VALUES ('small'); COMMIT; END $$;",
        "CALL stock();",
    ],
)
def test_what_needs_a_commit_within_the_file_is_told_the_directive_and_works_with_it(db, folder, text):
    first = """CREATE TYPE size AS ENUM ('small'); CREATE TABLE shirts (s size);
        CREATE PROCEDURE stock() LANGUAGE plpgsql AS 'BEGIN ROLLBACK; INSERT INTO shirts VALUES (''small''); END';"""
    migrator = Migrator(db.connect(), folder.numbered(first, text))
    with pytest.raises(StatementError, match="sqlmigrate:no-transaction"):
        migrator.migrate()
    folder.numbered(first, OUTSIDE + text)
    migrator.migrate()
    assert db.value("SELECT count(*) FROM shirts") == 1
