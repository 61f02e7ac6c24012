"""DDL on MySQL and MariaDB commits whether or not the runner lives to hear of it."""

import signal
import time

import pytest

from sqlmigrate_runner import Migrator, PartlyApplied
from tests.support.project import SHELL, finish, start
from tests.support.sessions import wait_for

pytestmark = pytest.mark.on("mariadb", "mysql")

TABLE = "CREATE TABLE t (a int, b int);"
INDEXES = "SELECT count(*) FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 't'"


def start_altering(db, folder, rest=""):
    """Returns the runner, whose ALTER lasts until the returned connection commits."""
    Migrator(db.connect(), folder.numbered(TABLE)).migrate()
    folder.numbered(TABLE, f"ALTER TABLE t ADD INDEX (a), ADD INDEX (b);{rest}")
    reader = db.connect(autocommit=False)
    reader.cursor().execute("SELECT * FROM t")
    process = start([*SHELL, "migrate", "--url", db.url, "--dir", folder, "--table-lock-wait", "60"])
    wait_for(db, "ALTER TABLE t")
    return process, reader


def test_a_signal_waits_for_the_only_statement_and_records_the_file(db, folder):
    process, reader = start_altering(db, folder)
    process.terminate()
    assert "cannot be cancelled" in process.stderr.readline()
    reader.commit()
    assert "2.0.0.sql" in finish(process).expect(143).output
    assert (Migrator(db.connect(), folder).migrate(), db.value(INDEXES)) == ([], 2)


def test_after_a_signal_the_next_statement_waits_for_a_resume(db, folder):
    process, reader = start_altering(db, folder, "CREATE TABLE u (v int);")
    process.terminate()
    time.sleep(0.1)
    reader.commit()
    assert "1 statement committed" in finish(process).expect(143).stderr
    migrator = Migrator(db.connect(), folder)
    with pytest.raises(PartlyApplied, match="twice"):
        migrator.migrate()
    assert db.tables() == {"t"}
    migrator.migrate(resume=True)
    assert (db.tables(), db.value(INDEXES)) == ({"t", "u"}, 2)


@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGTERM, signal.SIGINT]])
def test_when_the_runner_does_not_wait_the_next_one_stops(db, folder, signals):
    process, reader = start_altering(db, folder)
    for number in signals:
        process.send_signal(number)
        time.sleep(0.1)
    finish(process, 20)
    reader.commit()
    migrator = Migrator(db.connect(), folder)
    with pytest.raises(PartlyApplied, match="unknown"):
        migrator.migrate()
    migrator.migrate(resume=True, outcome="applied" if db.value(INDEXES) else "not-applied")
    assert db.value(INDEXES) == 2
