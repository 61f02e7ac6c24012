"""dbmate: files that start with a number, in the order of their names, with `migrate:up` and `migrate:down` parts."""

from __future__ import annotations

import re

from ..source import SourceFolder, SourceHistory, SourceStep, only_comments

_NAME = re.compile(r"([0-9]+)(.*)\.sql", re.IGNORECASE)
_UP = re.compile(r"^--[ \t]*migrate:up\b", re.MULTILINE)
_MARKER = re.compile(r"^--[ \t]*migrate:(up|down)\b(.*)\n?", re.MULTILINE)


def recognises(source: SourceFolder) -> bool:
    return source.mentions(_UP, ".sql")


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql"))):
        path, number, description = match[0], match[1], match[2]
        preface, *rest = _MARKER.split(source.text(path))
        sections = zip(rest[::3], rest[1::3], rest[2::3], strict=True)
        ups = [(options, text) for direction, options, text in sections if direction == "up"]
        if not ups or not only_comments(preface):
            obstacle = "it does not begin with `-- migrate:up`, so dbmate refuses it too"
            history.steps.append(SourceStep(path, number, (number,), description, obstacle=obstacle))
            continue
        # Each section has a transaction of its own, so each becomes a file.
        for index, (options, text) in enumerate(ups):
            no_transaction = "transaction:false" in options.split()
            if index == 0:
                step = SourceStep(path, number, (number,), description, preface + text, no_transaction)
            else:
                step = SourceStep(path, number, (number, str(index)), description, text, no_transaction)
            history.steps.append(step)
    return history
