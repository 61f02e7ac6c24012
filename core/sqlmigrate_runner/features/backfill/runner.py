"""`backfill run` and `backfill status`. Neither takes the migration lock."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...engine.attempts import Attempts
from ...engine.executor import Executor
from ...engine.history import History
from ...errors import Held, UsageError
from ...migrations.version import Version
from ..apps.table import Apps
from .backlog import Backlog
from .dual_write import objection
from .table import CLOSED, DONE, QUEUED, WALKED, BackfillRow
from .walk import Pace, Walk, Written
from .wording import describe, rate, seconds_left


@dataclass(frozen=True)
class BackfillStatus:
    """`state` is queued, running, walked, done or closed. `problem` is what verification found."""

    version: str
    file: str
    table: str
    state: str
    rows_done: int
    rows_total: int
    rows_per_second: float | None
    seconds_left: float | None
    problem: str | None
    text: str


def run_backfills(
    history: History,
    version: str | None = None,
    pace: Pace | None = None,
    *,
    restart: bool = False,
    dual_write_deployed: bool = False,
    keep_written: bool = False,
) -> Iterator[BackfillStatus]:
    """Completes the unfinished backfills in order, or the one of that version, and yields each as it ends."""
    session, backlog = history.session, Backlog(history)
    history.plan()._replace(missing=[]).check(out_of_order=True)
    written = Written.CHANGE if dual_write_deployed else Written.STOP
    if keep_written:
        written = Written.KEEP
    with session.interrupts.deferred():
        for progress in _chosen(backlog, version, restart):
            job = backlog.job(progress.version)
            unfinished = backlog.unfinished()
            if job in unfinished and (awaited := job.follows(unfinished[: unfinished.index(job)])):
                hint = "run `backfill run` without a version"
                raise Held(f"{job.file} shares a table with {awaited[0].file}, which comes first", hint=hint)
            releases = Apps(session).active()
            with job.looking():
                # The confirmation holds for the whole walk, but a release that does not map the column stops it.
                confirmed = dual_write_deployed or not (restart or progress.state == QUEUED)
                if (restart or progress.state != WALKED) and (held := objection(job, releases, confirmed=confirmed)):
                    raise held
            walk = Walk(Executor(history), job, pace or Pace(), written)
            yield _status(history, walk.complete(restart=restart))


def _chosen(backlog: Backlog, version: str | None, restart: bool) -> list[BackfillRow]:
    rows = backlog.read()
    if version is not None:
        rows = [row for row in rows if row.version == str(Version.parse(version))]
        if not rows:
            hint = "`migrate` queues backfills, and `backfill status` lists them"
            raise UsageError(f"no backfill with the version {version} has been queued", hint=hint)
    unfinished = [row for row in rows if not row.complete]
    if not restart:
        return unfinished
    # Walking again repeats a change such as `n = n + 1`, so it is never done by a guess.
    if len(chosen := unfinished or rows) != 1:
        raise UsageError("--restart needs the version of one backfill", hint="`backfill status` lists them")
    job = backlog.job(chosen[0].version)
    with job.looking():
        if job.is_closed(chosen[0]):
            raise UsageError(f"{job.file} cannot run again: a later file has dropped or renamed what it uses")
    # A contraction that stopped halfway has left the old column stale.
    if partial := next(iter(Attempts(backlog.session).read()), None):
        raise Held(f"the file {partial} is partly applied, so {job.file} could copy stale values", hint="finish it")
    return chosen


def read_backfills(history: History) -> list[BackfillStatus]:
    """Runs `verify` again for each backfill that has been through its table. Writes nothing."""
    backlog, found = Backlog(history), []
    for progress in backlog.read():
        closed, problem = progress.state == CLOSED, None
        if progress.state in (WALKED, DONE) and backlog.has_file(progress.version):
            closed, problem = backlog.job(progress.version).verify_again(progress)
        found.append(_status(history, progress, closed and progress.complete, problem))
    return found


def _status(
    history: History, progress: BackfillRow, closed: bool = False, problem: str | None = None
) -> BackfillStatus:
    file = history.versions.records[progress.version].file
    text = describe(progress._replace(state=WALKED) if problem else progress)
    if problem or closed:
        text += f"; {problem or 'what it used has since been dropped or renamed'}"
    return BackfillStatus(
        progress.version,
        file,
        progress.table_name,
        CLOSED if closed else progress.state,
        progress.rows_done,
        progress.rows_total,
        rate(progress),
        seconds_left(progress),
        problem,
        f"{file}: {text}",
    )
