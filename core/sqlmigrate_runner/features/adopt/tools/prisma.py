"""Prisma: a folder for each migration, with migration.sql, in the order of the folders' names."""

from __future__ import annotations

import re

from ..source import Reading, Source, Step

_FILE = re.compile(r"(([0-9]*)([^/]*))/migration\.sql")


def recognises(source: Source) -> bool:
    return any(map(_FILE.fullmatch, source.sql))


def read(source: Source) -> Reading:
    reading = Reading()
    for match in filter(None, map(_FILE.fullmatch, source.sql)):
        number = (match[2],) if match[2] else ()
        reading.steps.append(Step(match[0], match[1], number, match[3], source.text(match[0])))
        if f"{match[1]}/down.sql" in source:
            reading.undo.append(f"{match[1]}/down.sql")
    reading.steps.sort(key=lambda step: step.id)
    return reading
