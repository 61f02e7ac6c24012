"""Which phase each rename is in, from the first lines of its files."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ...errors import FileError
from ...migrations.folder import LATER
from ...migrations.text import read_chunks
from ..authoring.new_file import slug_of
from . import may_be_rename

if TYPE_CHECKING:
    from ...engine.history import History
    from ...migrations.migration import Migration

EXPAND, BACKFILL, CONTRACT = "expand", "backfill", "contract"
_HEADING = re.compile(r"-- Rename (.+) to (.+): (\w+)\.$", re.MULTILINE)


class Heading(NamedTuple):
    """The first line of each file of a rename. `column` is TABLE.OLD."""

    column: str
    new: str
    step: str

    @property
    def names(self) -> tuple[str, str]:
        """What all files of one rename have in common."""
        return self.column, self.new

    def __str__(self) -> str:
        return f"-- Rename {self.column} to {self.new}: {self.step}."

    @classmethod
    def of(cls, path: str, encoding: str) -> Heading | None:
        name = os.path.basename(path)
        return cls.within(name, read_chunks(path, encoding, name))

    @classmethod
    def within(cls, name: str, chunks: Iterator[str]) -> Heading | None:
        if not may_be_rename(name):
            return None
        match = _HEADING.match(next(chunks, ""))
        return cls(*match.groups()) if match else None


def stem_of(table: str, old: str, new: str) -> str:
    """What the names of a rename's files have between the version and the step."""
    return slug_of(f"rename {table} {old} to {new}"[:60])


def waiting_in(directory: str) -> list[str]:
    """The paths of the files in later/."""
    later = os.path.join(directory, LATER)
    try:
        names = sorted(os.listdir(later)) if os.path.isdir(later) else []
    except OSError as error:
        raise FileError(f"{later} cannot be read: {error.strerror}") from None
    return [os.path.join(later, name) for name in names if name.lower().endswith(".sql") and name[0] != "."]


def read_phases(history: History, unfinished: Collection[str]) -> list[dict[str, object]]:
    """One item for each rename that is not over. `unfinished` are the versions of incomplete backfills."""
    settings = history.session.settings
    applied = history.versions.records
    renames: dict[tuple[str, str], dict[str, Migration]] = defaultdict(dict)
    for migration in history.folder.versioned.values():
        if heading := Heading.within(migration.name, migration.chunks()):
            if heading.step == EXPAND:
                renames.pop(heading.names, None)
            renames[heading.names][heading.step] = migration
    if not renames:
        return []
    later = (Heading.of(path, settings.encoding) for path in waiting_in(settings.folder()))
    waiting = {heading.names for heading in later if heading}
    items: list[dict[str, object]] = []
    for (old, new), steps in renames.items():
        pending = [step for step, migration in steps.items() if migration.key not in applied]
        if EXPAND in pending or BACKFILL in pending:
            phase, then = EXPAND, f"`migrate`, which adds {new} and keeps it in step"
        elif any(migration.key in unfinished for migration in steps.values()):
            phase, then = BACKFILL, f"`backfill run`; until then no code may use {new}"
        elif pending == [CONTRACT]:
            phase, then = CONTRACT, f"retire every release that maps {old}, then `migrate`"
        elif pending:
            phase, then = "enforce", f"`migrate`, which gives {new} its indexes and constraints"
        elif CONTRACT not in steps and (old, new) in waiting:
            phase, then = "switch", f"deploy code that uses only {new}; once no release uses {old}, `new --contract`"
        else:
            continue
        text = f"Rename {old} to {new}: in the phase {phase}. Next: {then}"
        items.append({"column": old, "to": new, "phase": phase, "next": then, "text": text})
    return items
