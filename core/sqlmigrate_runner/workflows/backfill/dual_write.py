"""While apps run, a column may be filled only if their writes keep it in step. Otherwise those writes are lost."""

from __future__ import annotations

from collections.abc import Sequence

from ...database.apps import Release
from ...database.triggers import assigns, fires
from ...errors import Held
from .job import Job, find_table, own_name


def objection(job: Job, releases: Sequence[Release], *, confirmed: bool, planned: Sequence[str] = ()) -> Held | None:
    """`planned` is the text of files with triggers that a dry run has passed over."""
    if not releases:
        return None
    for table, column in job.fills:
        users = [release for release in releases if release.uses(table)]
        to_come = any(assigns(text, column, anywhere=True) for text in planned)
        if not users or to_come or _is_kept_in_step(job, table, column):
            continue
        message = f"{job.file} fills {table}.{column}, and no trigger keeps that column in step"
        if unaware := [release for release in users if not release.maps(table, column)]:
            return Held(
                message,
                details=[f"{release}, uses {table} and is not known to map {column}" for release in unaware],
                hint="add triggers on INSERT and UPDATE that set it, or deploy code that writes it, "
                "and retire these releases",
            )
        if not confirmed:
            return Held(
                message,
                details=["Every release maps it, but mapping is not writing"],
                hint=f"once every release writes {column} whenever it writes a row, "
                "run `backfill run --dual-write-deployed`",
            )
    return None


def _is_kept_in_step(job: Job, table: str, column: str) -> bool:
    tables = [job.find_table()]
    if not tables[0] or tables[0].name.lower() != own_name(table):
        tables.append(find_table(job.session, ".".join(map(job.session.dialect.quote, table.split(".", 1)))))
    triggers = (trigger for each in tables if each for trigger in each.triggers if trigger.enabled)
    setting = [trigger for trigger in triggers if assigns(trigger.definition, column, anywhere=True)]
    return all(any(fires(trigger, event) for trigger in setting) for event in ("INSERT", "UPDATE"))
