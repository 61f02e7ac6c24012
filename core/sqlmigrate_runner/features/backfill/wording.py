"""A backfill's progress and its dry run, in words."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain

from ...engine.rendering import as_sql, opening
from ...migrations.program import Program
from .table import QUEUED, RUNNING, BackfillRow


def rate(progress: BackfillRow) -> float | None:
    """Rows per second spent in batches."""
    return progress.rows_done * 1000 / progress.duration_ms if progress.duration_ms and progress.rows_done else None


def seconds_left(progress: BackfillRow) -> float | None:
    speed, rows = rate(progress), progress.rows_total - progress.rows_done
    return rows / speed if speed and rows > 0 and progress.state == RUNNING else None


def describe(progress: BackfillRow, resting: float = 0) -> str:
    """`resting` is the time between batches, as a share of the time in them."""
    rows = f"{progress.rows_done:,}"
    if progress.state == QUEUED:
        return "queued"
    if progress.state != RUNNING:
        return f"{'complete' if progress.complete else 'not verified'}, {rows} rows"
    speed, left = rate(progress), seconds_left(progress)
    parts = [f"{rows} of about {max(progress.rows_total, progress.rows_done):,} rows"]
    parts += [f"{speed / (1 + resting):,.0f} rows/s"] if speed else []
    parts += [f"{timedelta(seconds=round(left * (1 + resting)))} left"] if left else []
    return ", ".join(parts)


def preview(program: Program, *, at_once: bool) -> Iterator[str]:
    if at_once:
        yield "-- A backfill that runs at once, with {batch} as the whole table, unless that has grown by then\n"
        yield from as_sql(chain(opening(program), program.steps()))
    else:
        yield "-- A backfill that is only queued. `backfill run` will run this for each batch:\n"
        yield "\n".join(f"--   {line}" for line in "".join(as_sql(program.steps())).split("\n"))
