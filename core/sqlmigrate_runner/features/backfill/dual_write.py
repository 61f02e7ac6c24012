"""While apps run, data may be copied only if their writes keep the copy in step. Otherwise those writes are lost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...errors import Held
from ...schema.catalog import Table
from ...schema.triggers import assigns, fires, writes
from ...sql.syntax import name_parts
from ..apps.table import Release
from .file import own_name
from .job import Job, find_table


def objection(job: Job, releases: Sequence[Release], *, confirmed: bool, planned: Sequence[str] = ()) -> Held | None:
    """`planned` is the text of files with triggers that a dry run has passed over."""
    if not releases:
        return None
    held = _to_columns(job, releases, confirmed, planned)
    return held if held or confirmed else _to_copies(job, releases, planned)


def _to_columns(job: Job, releases: Sequence[Release], confirmed: bool, planned: Sequence[str]) -> Held | None:
    for table, column in job.fills:
        users = [release for release in releases if release.uses(table)]
        sets = partial(assigns, column=column, anywhere=True)
        if not users or _is_kept_in_step(_with_triggers(job, table), planned, sets):
            continue
        message = f"{job.file} fills {table}.{column}, and no trigger keeps that column in step"
        if unaware := [release for release in users if not release.maps(table, column)]:
            return Held(
                message,
                details=[f"{release}, uses {table} and is not known to map {column}" for release in unaware],
                hint="add triggers on INSERT and UPDATE that set it, or deploy code that writes it, "
                "and retire these releases",
            )
        if not confirmed and job.reads_what_it_sets:
            return Held(
                f"{job.file} changes {table}.{column} from its own value, while apps may write it",
                details=["A value that an app writes before the walk gets there is changed too, whatever its form"],
                hint="write the result to a new column instead. Or, if every value that apps write until the walk "
                "ends needs the change or is not harmed by it, run `backfill run --dual-write-deployed`",
            )
        if not confirmed:
            return Held(
                message,
                details=["Every release maps it, but mapping is not writing"],
                hint=f"once every release writes {column} whenever it writes a row, "
                "run `backfill run --dual-write-deployed`",
            )
    return None


def _to_copies(job: Job, releases: Sequence[Release], planned: Sequence[str]) -> Held | None:
    """No release has to map the copy: it may be a snapshot, which is meant to fall behind."""
    source = ".".join(name_parts(job.table))
    users = [release for release in releases if release.uses(source)]
    for target in job.copies:
        if users and not _is_kept_in_step([job.find_table()], planned, partial(writes, table=target)):
            return Held(
                f"{job.file} copies rows of {source} into {target}, and no trigger keeps the copies in step",
                details=[f"{release}, uses {source}" for release in users],
                hint=f"add triggers on INSERT and UPDATE that write {target}; or, if every release writes the copies "
                "too or they need not follow later writes, run `backfill run --dual-write-deployed`",
            )
    return None


def _with_triggers(job: Job, table: str) -> list[Table | None]:
    """The tables whose triggers may set a column of this one: the walked table, and itself."""
    tables = [job.find_table()]
    if not tables[0] or tables[0].name.lower() != own_name(table):
        tables.append(find_table(job.session, ".".join(map(job.session.dialect.quote, table.split(".", 1)))))
    return tables


def _is_kept_in_step(tables: Iterable[Table | None], planned: Sequence[str], does_it: Callable[[str], bool]) -> bool:
    triggers = (trigger for table in tables if table for trigger in table.triggers if trigger.enabled)
    keeping = [trigger for trigger in triggers if does_it(trigger.definition)]
    on_both = all(any(fires(trigger, event) for trigger in keeping) for event in ("INSERT", "UPDATE"))
    return on_both or any(map(does_it, planned))
