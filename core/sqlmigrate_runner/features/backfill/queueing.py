"""What `migrate` does with a backfill file: records it, and finishes it too if that takes no time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from ...database.facts import StoredValues
from ...engine.retry import Backoff
from ...errors import DatabaseError
from ..apps.table import Apps, Release
from .dual_write import objection
from .job import Job
from .keys import EVERY_ROW, Keys
from .listing import Listing
from .table import DONE, QUEUED, WALKED, BackfillQueue, BackfillRow

if TYPE_CHECKING:
    from ...engine.run import Run

# The rows of a first batch, before anything is known of their cost.
ONE_BATCH = 1000
# After so many tries at a table that is busy, the work is left to `backfill run`.
_TRIES = 3


def queue(run: Run, job: Job, unfinished: Sequence[Job]) -> None:
    session, backoff = run.session, Backoff(run.lock_waits, job.file)
    with session.lock.in_hand():
        # Even an empty table may be about to get its rows from an earlier backfill.
        awaited = job.follows(unfinished)
        BackfillQueue(session).create()
        if job.reads_what_it_sets:
            StoredValues(session).create()
        releases, snapshot = Apps(session).active(), job.needs_snapshot()
    # A lock that comes with the transaction leaves no choice of isolation level.
    begin = partial(job.keys_class.begin, session, snapshot=snapshot) if session.lock.spans_run else None
    for attempt in count():
        try:
            with job.keys_class.giving_way(), run.file_transaction(job.program, kind="backfill", begin=begin):
                job.set_up()
                keys = job.keys()
                job.rehearse()
                busy = attempt >= _TRIES or (snapshot and keys.locks_rows and not begin)
                if not awaited and is_quick(job, keys, releases, busy=busy):
                    progress, problem = _finish(job, keys), job.verify()
                    progress = progress._replace(state=WALKED if problem else DONE)
                else:
                    progress, problem = _put_off(job, keys, releases, awaited), None
                run.state.leave(job.program)
                BackfillQueue(session).insert(progress)
            break
        except DatabaseError as error:
            # What fails after the commit must not make the file run again.
            if job.version in run.history.versions.records:
                raise
            backoff.pause(error)
    # What is said below follows the lines of this file and of those before it.
    run.durability.confirm()
    if problem:
        session.reporter.notice(f"{job.file} has run, but is not complete: {problem}")
    elif progress.state == QUEUED:
        session.reporter.notice(f"Queued the backfill {job.file}; `backfill run` does it")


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
        keys.nth(ONE_BATCH, claim=True)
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
    return Listing(keys, job.version).make(progress)
