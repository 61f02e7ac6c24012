"""Commands in this process, which is quicker than a shell, and tables to walk."""

import io
from contextlib import redirect_stderr, redirect_stdout

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.commands.shell import main
from sqlmigrate_runner.features.apps.footprint import Footprint, MappedColumn, MappedTable
from sqlmigrate_runner.features.apps.table import Apps
from tests.support.project import Finished

COUNTERS = "CREATE TABLE counters (id bigint NOT NULL PRIMARY KEY, n int NOT NULL DEFAULT 0, m int)"
COUNT_UP = """-- sqlmigrate:backfill table=counters
-- sqlmigrate:verify SELECT count(*) FROM counters WHERE n = 0
UPDATE counters SET n = n + 1 WHERE {batch};
"""
COPY = """-- sqlmigrate:backfill table=counters
-- sqlmigrate:verify SELECT count(*) FROM counters WHERE m IS NULL
UPDATE counters SET m = n WHERE m IS NULL AND {batch};
"""


def commands(url, folder):
    def command(*words):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = main([*words, "--url", url, "--dir", str(folder)])
        return Finished(words, code, out.getvalue(), err.getvalue())

    return command


def insert(db, table, rows):
    """Each row is the SQL of its values."""
    db.execute(f"INSERT INTO {table} VALUES " + ", ".join(f"({row})" for row in rows))


def counters(db, count=1500):
    """Keys with gaps, some of them negative."""
    db.execute(COUNTERS)
    insert(db, "counters (id)", (n * n - 900 for n in range(count)))


def register(db, release, table, *columns):
    """A release of the app `shop` that maps these columns. With no table, its models are not known."""
    footprint = Footprint.of([MappedTable(table, tuple(map(MappedColumn, columns)))] if table else [])
    with Migrator(db.connect()).locked() as session:
        with session.lock.in_hand():
            Apps(session).create()
        with session.lock.transaction():
            Apps(session).add("shop", release, footprint.digest(), footprint, None, None)


def progress(db):
    return db.rows("SELECT state, rows_done FROM sqlmigrate_versions_backfills")[0]
