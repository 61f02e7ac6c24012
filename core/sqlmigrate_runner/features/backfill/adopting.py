"""What `baseline` does with a backfill file. The schema cannot show whether it has run, so the rows are asked."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.history import History
from ...errors import HistoryError, Place
from ...migrations.migration import Migration
from ...migrations.survey import survey
from .backlog import Backlog
from .job import Job
from .table import CLOSED, DONE, QUEUED, BackfillRow


def find_progress(history: History, migrations: Sequence[Migration]) -> list[BackfillRow]:
    """A row of the queue for each backfill among the files that are about to be recorded."""
    backlog, found = Backlog(history), list[BackfillRow]()
    for migration in migrations:
        program = survey(migration, backlog.reader) if migration.version and migration.contains("backfill") else None
        if program and program.directive("backfill"):
            job = backlog.job_of(program)
            queued = [backlog.job(row.version) for row in found if not row.complete]
            awaited = job.follows([*backlog.unfinished(), *queued])
            found.append(_progress(job, waits=bool(awaited), is_last=migration is migrations[-1]))
    return found


def _progress(job: Job, *, waits: bool, is_last: bool) -> BackfillRow:
    with job.looking():
        table = job.find_table()
    # Later files may have taken away what it used.
    if not is_last and (not table or job.lacks_a_name()):
        return BackfillRow(job.version, job.table, CLOSED)
    with job.looking():
        keys = job.keys()
        verified = not keys.nth(1) or (bool(job.checks) and not job.verify())
    if verified and not waits:
        return job.queued(keys.table)._replace(state=DONE)
    if (verified or not job.checks) and (job.reads_what_it_sets or job.adds_rows):
        raise HistoryError(
            "whether this backfill has run cannot be told, and a second run would repeat its change",
            place=Place(job.file),
            hint="if it has run, give it a `-- sqlmigrate:verify` that shows so; "
            "otherwise baseline the version before it, and migrate",
        )
    return job.queued(keys.table)._replace(state=QUEUED)
