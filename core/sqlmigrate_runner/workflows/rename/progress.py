"""Which renames have yet to fill their new column, going by the runner's own tables."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...database.backfills import Backfills
from ...errors import Held
from .phases import BACKFILL, EXPAND, Heading

if TYPE_CHECKING:
    from ...database.session import Session
    from ..history import History

_FILE = re.compile(rf"(rename_\w+)_({EXPAND}|{BACKFILL})\.sql$")


def filled_by_stem(session: Session, files: Iterable[tuple[str, str]]) -> dict[str, bool]:
    """`files` are the applied ones, as (version, name) and in order. Their names are all that an app has to go by."""
    steps = [(version, *match.groups()) for version, name in files if (match := _FILE.search(name))]
    unfinished = _unfinished(session) if any(step == BACKFILL for _, _, step in steps) else set()
    filled = {stem: step == BACKFILL for _, stem, step in steps}
    return filled | {stem: False for version, stem, _ in steps if version in unfinished}


def filled_in(history: History) -> dict[str, bool]:
    """For each rename that has begun, be its files in this folder or not."""
    records = sorted(history.versions.records.values(), key=lambda record: record.order)
    return filled_by_stem(history.session, ((record.key, record.file) for record in records))


def hold_until_filled(history: History) -> None:
    """Raises Held while a rename's backfill is unfinished, so that no deployment goes on to use the new name."""
    records = history.versions.records
    queued = [
        script
        for script in history.folder.versioned.values()
        if "rename_" in script.name and script.key in records and records[script.key].kind == "backfill"
    ]
    unfinished = _unfinished(history.session) if queued else set()
    for script in queued:
        if script.key in unfinished and (heading := Heading.of(script.path, script.encoding)):
            raise Held(
                f"{heading.column} is being renamed to {heading.new}, and the backfill {script.name} is not complete",
                hint=f"run `backfill run`; until then no code may use {heading.new}",
            )


def _unfinished(session: Session) -> set[str]:
    return {version for version, row in Backfills(session).read().items() if not row.complete}
