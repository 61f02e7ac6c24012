"""What `baseline` does with a backfill file. The schema cannot show whether it has run, so the rows are asked."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.history import History
from ...errors import HistoryError, Place
from ...migrations.migration import Migration
from ...migrations.survey import survey
from .backlog import Backlog
from .job import Job
from .overtaking import overtakes
from .table import CLOSED, DONE, QUEUED, BackfillRow


def find_progress(history: History, migrations: Sequence[Migration]) -> list[BackfillRow]:
    """A row of the queue for each backfill among the files that are about to be recorded."""
    backlog, found = Backlog(history), list[BackfillRow]()
    for at, migration in enumerate(migrations):
        program = survey(migration, backlog.reader) if migration.version and migration.contains("backfill") else None
        if program and program.directive("backfill"):
            job = backlog.job_of(program)
            queued = [backlog.job(row.version) for row in found if not row.complete]
            awaited = job.follows([*backlog.unfinished(), *queued])
            found.append(_progress(job, migrations[at + 1 :], waits=bool(awaited)))
    return found


def _progress(job: Job, later: Sequence[Migration], *, waits: bool) -> BackfillRow:
    with job.looking():
        table = job.find_table()
    # Later files may have taken away what it used.
    if later and (not table or job.lacks_a_name()):
        return BackfillRow(job.version, job.table, CLOSED)
    with job.looking():
        keys = job.keys()
        verified = not keys.nth(1) or (bool(job.checks) and not job.verify())
    if verified and not waits:
        return job.queued(keys.table)._replace(state=DONE)
    if harm := _harm_of_running_again(job, later):
        raise HistoryError(
            f"whether this backfill has run cannot be told, and {harm}",
            place=Place(job.file),
            hint="if it has run, give it a `-- sqlmigrate:verify` that returns 0 on today's rows; "
            "otherwise baseline the version before it, and migrate",
        )
    return job.queued(keys.table)._replace(state=QUEUED)


def _harm_of_running_again(job: Job, later: Sequence[Migration]) -> str | None:
    """A `verify` that fails does not show that it never ran, since apps and later files have written since."""
    if job.reads_what_it_sets or job.adds_rows:
        return "a second run would repeat its change"
    routes = job.routes()
    for migration in later:
        program = survey(migration, job.program.reader)
        # A later backfill is queued behind this one.
        if not program.directive("backfill") and (reason := overtakes(program, job, routes, with_triggers=False)):
            return f"it would run after {migration.name}, which {reason}"
    return None
