"""The first line of an imported file, which says where it came from."""

from __future__ import annotations

import json
from typing import NamedTuple

from ...errors import FileError, Place
from ...migrations.migration import Migration

_MARK = "-- imported from "
# The roles that an imported file can have.
BASELINE = "baseline"  # stands for all earlier files
LEFT_OUT = "left out"  # only keeps the place of a step that could not be converted
LEDGER = "ledger"  # creates the other tool's ledger table


class Origin(NamedTuple):
    """`id` is what the tool's ledger calls the file."""

    tool: str
    path: str = ""
    id: str | None = None
    checksum: int | None = None
    role: str | None = None

    def header(self) -> str:
        return _MARK + json.dumps({key: value for key, value in self._asdict().items() if value not in (None, "")})

    @classmethod
    def of(cls, migration: Migration) -> Origin | None:
        # A formatter or a licence notice may have pushed the line down.
        for number, line in enumerate(next(migration.chunks(), "")[:8192].split("\n"), 1):
            if line.startswith(_MARK + "{"):
                try:
                    return cls(**json.loads(line[len(_MARK) :]))
                except (ValueError, TypeError):
                    raise FileError(
                        "the line that says where this file was imported from is damaged",
                        place=Place(migration.name, number, source=line),
                        hint="put it back as `import` wrote it",
                    ) from None
        return None
