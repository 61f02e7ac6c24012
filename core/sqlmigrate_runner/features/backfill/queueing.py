"""What `migrate` does with a backfill file: records it, and finishes it too if that takes no time."""

from __future__ import annotations

from collections.abc import Sequence

from ...database.dialect import Isolation
from ...database.facts import StoredValues
from ...engine.executor import Executor, Work
from ...engine.retry import Again, Retry
from ...errors import DatabaseError
from ..apps.table import Apps, Release
from .dual_write import objection
from .job import Job
from .keys import EVERY_ROW, Keys
from .listing import Listing
from .table import DONE, QUEUED, WALKED, BackfillQueue, BackfillRow

# The rows of a first batch, before anything is known of their cost.
ONE_BATCH = 1000
# After so many tries at a table that is busy, the work is left to `backfill run`.
_TRIES = 3


def queue(executor: Executor, job: Job, unfinished: Sequence[Job]) -> None:
    session = executor.session
    with session.lock.in_hand():
        BackfillQueue(session).create()
        if job.reads_what_it_sets:
            StoredValues(session).create()
        work = _Queueing(job, unfinished)
    executor.apply(job.program, work, kind="backfill")
    # What is said below follows the lines of this file and of those before it.
    executor.durability.confirm()
    if work.problem:
        session.reporter.notice(f"{job.file} has run, but is not complete: {work.problem}")
    elif work.row.state == QUEUED:
        session.reporter.notice(f"Queued the backfill {job.file}; `backfill run` does it")


class _Queueing(Work):
    row: BackfillRow
    # What verification found, if the backfill ran at once.
    problem: str | None = None

    def __init__(self, job: Job, unfinished: Sequence[Job]) -> None:
        self.job, self.session, self.isolation = job, job.session, job.isolation()
        # Even an empty table may be about to get its rows from an earlier backfill.
        self.awaited = job.follows(unfinished)
        self.releases = Apps(job.session).active()
        self.failures = 0

    def run(self, retry: Retry) -> None:
        job = self.job
        job.set_up()
        keys = job.keys()
        job.rehearse()
        # Behind a pooler, the migration lock decides the isolation level.
        lacks_snapshot = self.isolation is Isolation.SNAPSHOT and keys.locks_rows and not self.session.lock.spans_run
        if not self.awaited and is_quick(job, keys, self.releases, busy=self.failures >= _TRIES or lacks_snapshot):
            row, self.problem = _finish(job, keys), job.verify()
            self.row = row._replace(state=WALKED if self.problem else DONE)
        else:
            self.row, self.problem = _put_off(job, keys, self.releases, self.awaited), None

    def store(self) -> None:
        BackfillQueue(self.session).insert(self.row)

    def after_rollback(self, error: DatabaseError) -> Again:
        self.failures += 1
        return Again.AFTER_A_PAUSE


def is_quick(
    job: Job, keys: Keys, releases: Sequence[Release], *, busy: bool = False, planned: Sequence[str] = ()
) -> bool:
    """Whether the table is empty, or is small and nothing stands in the way."""
    if not keys.nth(1):
        return True
    return not (busy or keys.nth(ONE_BATCH + 1) or objection(job, releases, confirmed=False, planned=planned))


def _finish(job: Job, keys: Keys) -> BackfillRow:
    # A few rows may have come since they were counted.
    rows = keys.page(2 * ONE_BATCH)
    if job.takes_a_range(keys):
        # Gives way to writers in the same manner as a batch.
        keys.nth(ONE_BATCH, for_update=True)
        job.change(lambda _: EVERY_ROW)
    else:
        job.change_exactly(keys, rows)
    return job.queued(keys.table)._replace(rows_done=len(rows), rows_total=len(rows))


def _put_off(job: Job, keys: Keys, releases: Sequence[Release], awaited: Sequence[Job]) -> BackfillRow:
    job.require_divisible(keys)
    progress = job.queued(keys.table)
    if not job.reads_what_it_sets or objection(job, releases, confirmed=False):
        return progress
    routes = job.routes() if awaited else None
    if routes and any(job.walked in earlier.reach(routes).grown for earlier in awaited):
        return progress
    # A small table would have been changed by now, and none of its later rows.
    # What an earlier backfill is yet to set cannot be told from an app's write.
    watched = [name for name in job.reread_columns if not any(earlier.sets(job.walked, name) for earlier in awaited)]
    if awaited and keys.table.triggers:
        watched = []
    return Listing(keys, job.version).make(progress, watched)
