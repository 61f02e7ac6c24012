"""The statements that psycopg has prepared for the host survive a change of their tables."""

from contextlib import suppress

import pytest

from sqlmigrate_runner import Migrator, StatementError
from sqlmigrate_runner.features.backfill.runner import run_backfills

pytestmark = pytest.mark.on("postgres")
TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1500);"
ADD = "ALTER TABLE t ADD n int;"


def first_row(connection):
    return connection.execute("SELECT * FROM t ORDER BY id LIMIT 1", prepare=True).fetchone()


@pytest.fixture
def host(db, folder):
    connection = db.connect("psycopg")
    Migrator(connection, folder.numbered(TABLE)).migrate()
    connection.execute("PREPARE own AS SELECT 7")
    assert first_row(connection) == (1,)
    return connection


@pytest.mark.parametrize("then", ["", "SELECT * FROM nowhere;"])
def test_a_prepared_query_works_after_a_run(host, folder, then):
    with suppress(StatementError):
        Migrator(host, folder.numbered(TABLE, ADD, then)).migrate()
    assert first_row(host) == (1, None)
    assert host.execute("EXECUTE own").fetchone() == (7,)
    assert host.execute("SELECT count(*) FROM pg_prepared_statements").fetchone() == (2,)


def test_a_prepared_query_works_after_another_runner_and_a_backfill(db, host, folder):
    folder.numbered(TABLE, ADD, "-- sqlmigrate:backfill table=t\nUPDATE t SET n = 5 WHERE {batch};")
    Migrator(db.connect(), folder).migrate()
    with Migrator(host, folder).history() as history:
        assert [each.state for each in run_backfills(history)] == ["done"]
    assert first_row(host) == (1, 5)


def test_a_prepared_query_works_after_a_file_has_deallocated_it(host, folder):
    Migrator(host, folder.numbered(TABLE, "DEALLOCATE ALL;")).migrate()
    assert first_row(host) == (1,)
