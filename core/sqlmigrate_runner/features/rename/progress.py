"""Which renames have yet to fill their new column, going by the runner's own tables."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...errors import Held
from ..backfill.table import BackfillQueue
from . import may_be_rename
from .phases import BACKFILL, EXPAND, Heading

if TYPE_CHECKING:
    from ...database.session import Session
    from ...engine.history import History

_FILE = re.compile(rf"(rename_\w+)_({EXPAND}|{BACKFILL})\.sql$")


def filled_by_stem(session: Session, files: Iterable[tuple[str, str]]) -> dict[str, bool]:
    """`files` are the applied ones, as (version, name) and in order. Their names are all that an app has to go by."""
    steps = [(version, *match.groups()) for version, name in files if (match := _FILE.search(name))]
    unfinished = unfinished_backfills(session) if any(step == BACKFILL for _, _, step in steps) else set()
    filled = {stem: step == BACKFILL for _, stem, step in steps}
    return filled | {stem: False for version, stem, _ in steps if version in unfinished}


def filled_in(history: History) -> dict[str, bool]:
    """For each rename that has begun, be its files in this folder or not."""
    records = sorted(history.versions.records.values(), key=lambda record: record.order)
    return filled_by_stem(history.session, ((record.key, record.file) for record in records))


def is_filling(history: History) -> bool:
    """Whether a rename has added a column and not yet filled it."""
    return not all(filled_in(history).values())


def hold_until_filled(history: History) -> None:
    """Raises Held while a rename's backfill is unfinished, so that no deployment goes on to use the new name."""
    records = history.versions.records
    queued = [
        migration
        for migration in history.folder.versioned.values()
        if may_be_rename(migration.name) and migration.key in records and records[migration.key].kind == "backfill"
    ]
    unfinished = unfinished_backfills(history.session) if queued else set()
    for migration in queued:
        if migration.key in unfinished and (heading := Heading.within(migration.name, migration.chunks())):
            raise Held(
                f"{heading.column} is being renamed to {heading.new}, "
                f"and the backfill {migration.name} is not complete",
                hint=f"run `backfill run`; until then no code may use {heading.new}",
            )


def unfinished_backfills(session: Session) -> set[str]:
    return {version for version, row in BackfillQueue(session).read().items() if not row.complete}
