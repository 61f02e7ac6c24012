"""golang-migrate: 0001_x.up.sql and 0001_x.down.sql, in the order of the numbers."""

from __future__ import annotations

import re

from ..source import SourceFolder, SourceHistory, SourceStep

_NAME = re.compile(r"([0-9]+)_(.*)\.(up|down)\.sql", re.IGNORECASE)


def recognises(source: SourceFolder) -> bool:
    # sqlx names its files the same way, so they are no mark of their own.
    return False


def is_likely(source: SourceFolder) -> bool:
    return any(map(_NAME.fullmatch, source.top(".up.sql")))


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql"))):
        if match[3].lower() == "down":
            history.undo.append(match[0])
        else:
            history.steps.append(SourceStep(match[0], str(int(match[1])), (match[1],), match[2], source.text(match[0])))
    history.steps.sort(key=lambda step: step.numbers)
    return history
