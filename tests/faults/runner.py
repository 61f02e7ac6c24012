"""One of the racing runners, as a process of its own."""

import faulthandler
import importlib
import time

from sqlmigrate_runner import MigrationError, Migrator, Reporter
from sqlmigrate_runner.database.lock import Lock
from sqlmigrate_runner.database.url import Url
from sqlmigrate_runner.features.backfill.runner import run_backfills
from sqlmigrate_runner.features.backfill.walk import Pace

# Later than any file.
BACKFILLING = 1000


class Witness(Reporter):
    """Tells the harness what was reported as applied, and who is at work."""

    def __init__(self, index, journal, shared):
        self.index, self.journal, self.shared = index, journal, shared

    def tell(self, *words):
        with open(self.journal, "a") as file:
            file.write(" ".join(" ".join(map(str, words)).split()) + "\n")

    def applied(self, applied):
        self.tell("applied", applied.file)

    def notice(self, message):
        self.tell("notice", message)

    def progress(self, activity, fraction=None):
        if activity.endswith(".sql"):
            self.shared[:2] = self.index, int(activity.partition(".")[0])


class NoLock(Lock):
    spans_run = True


def backfill(migrator):
    with migrator.history() as history:
        list(run_backfills(history, pace=Pace(0.002, 0.005)))


def race(index, url, folder, journal, shared, without_lock):
    witness = Witness(index, journal, shared)
    if without_lock:
        for name in ("postgres", "mysql", "sqlite"):
            dialect = importlib.import_module(f"sqlmigrate_runner.database.dialects.{name}").DIALECT
            dialect.lock = lambda self: NoLock(self.session)
    faulthandler.dump_traceback_later(80)
    # Not an Event, whose mutex a killed runner could take with it.
    while not shared[2]:
        time.sleep(0.002)
    try:
        migrator = Migrator(Url.parse(url).connect(), folder, reporter=witness)
        migrator.migrate()
        shared[:2] = index, BACKFILLING
        backfill(migrator)
        witness.tell("finished")
    except MigrationError as error:
        # A fault may also strike while it is cleaning up after an error of its own.
        lost = any(getattr(each, "connection_lost", False) for each in (error, *error.suppressed))
        lost |= "cannot connect" in error.message
        witness.tell("lost" if lost else "failed", type(error).__name__, error)
    except Exception as error:
        witness.tell("crashed", repr(error))
        raise
