"""Prisma: a folder for each migration, with migration.sql, in the order of the folders' names."""

from __future__ import annotations

import re

from ..source import SourceFolder, SourceHistory, SourceStep

_FILE = re.compile(r"(([0-9]*)([^/]*))/migration\.sql")


def recognises(source: SourceFolder) -> bool:
    return any(map(_FILE.fullmatch, source.sql))


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_FILE.fullmatch, source.sql)):
        number = (match[2],) if match[2] else ()
        history.steps.append(SourceStep(match[0], match[1], number, match[3], source.text(match[0])))
        if f"{match[1]}/down.sql" in source:
            history.undo.append(f"{match[1]}/down.sql")
    history.steps.sort(key=lambda step: step.id)
    return history
