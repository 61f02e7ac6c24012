"""A backfill's progress, in words."""

from __future__ import annotations

from datetime import timedelta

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
