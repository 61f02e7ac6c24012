"""What `migrate` does with a backfill file: records it, and finishes it too if that takes no time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from ...database.apps import Apps, Release
from ...database.backfills import DONE, QUEUED, WALKED, Backfills, Keys
from ...errors import DatabaseError
from ..backoff import Backoff
from .dual_write import objection
from .job import Job

if TYPE_CHECKING:
    from ..run import Run

# The rows of a first batch, before anything is known of their cost.
ONE_BATCH = 1000
# After so many tries at a table that is busy, the work is left to `backfill run`.
_TRIES = 3


def queue(run: Run, job: Job, unfinished: Iterable[Job]) -> None:
    session, backoff = run.session, Backoff(run.traffic, job.file)
    # Even an empty table may be about to get its rows from an earlier backfill.
    waits = any(map(job.follows, unfinished))
    with session.lock.briefly():
        Backfills(session).create()
        releases = Apps(session).active()
    for attempt in count():
        try:
            with run.file_transaction(job.program, kind="backfill"):
                job.set_up()
                keys = job.keys()
                progress, problem = job.queued(keys.table), None
                job.rehearse()
                if not waits and is_quick(job, keys, releases, busy=attempt >= _TRIES):
                    # Gives way to writers in the same manner as a batch.
                    keys.nth(ONE_BATCH, claim=True)
                    rows = keys.count()
                    job.change(lambda _: "(1 = 1)")
                    problem = job.verify()
                    progress = progress._replace(state=WALKED if problem else DONE, rows_done=rows, rows_total=rows)
                run.state.leave(job.program)
                Backfills(session).insert(progress)
            break
        except DatabaseError as error:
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
