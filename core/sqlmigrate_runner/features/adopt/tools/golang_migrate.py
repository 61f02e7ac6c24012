"""golang-migrate: 0001_x.up.sql and 0001_x.down.sql, in the order of the numbers."""

from __future__ import annotations

import re

from ..source import Reading, Source, Step

_NAME = re.compile(r"([0-9]+)_(.*)\.(up|down)\.sql", re.IGNORECASE)


def recognises(source: Source) -> bool:
    # sqlx names its files the same way, so they are no mark of their own.
    return False


def is_likely(source: Source) -> bool:
    return any(map(_NAME.fullmatch, source.top(".up.sql")))


def read(source: Source) -> Reading:
    reading = Reading()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql"))):
        if match[3].lower() == "down":
            reading.undo.append(match[0])
        else:
            reading.steps.append(Step(match[0], str(int(match[1])), (match[1],), match[2], source.text(match[0])))
    reading.steps.sort(key=lambda step: step.numbers)
    return reading
