"""dbmate: files that start with a number, in the order of their names, with `migrate:up` and `migrate:down` parts."""

from __future__ import annotations

import re

from ..source import Reading, Source, Step, only_comments

_NAME = re.compile(r"([0-9]+)(.*)\.sql", re.IGNORECASE)
_UP = re.compile(r"^--[ \t]*migrate:up\b", re.MULTILINE)
_MARKER = re.compile(r"^--[ \t]*migrate:(up|down)\b(.*)\n?", re.MULTILINE)


def recognises(source: Source) -> bool:
    return source.mentions(_UP, ".sql")


def read(source: Source) -> Reading:
    reading = Reading()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql"))):
        path, number, description = match[0], match[1], match[2]
        preface, *rest = _MARKER.split(source.text(path))
        ups = [part[1:] for part in zip(rest[::3], rest[1::3], rest[2::3], strict=True) if part[0] == "up"]
        if not ups or not only_comments(preface):
            obstacle = "it does not begin with `-- migrate:up`, so dbmate refuses it too"
            reading.steps.append(Step(path, number, (number,), description, obstacle=obstacle))
            continue
        # Each part has a transaction of its own, so each becomes a file.
        for index, (options, text) in enumerate(ups):
            parts, text = ((number, str(index)), text) if index else ((number,), preface + text)
            reading.steps.append(Step(path, number, parts, description, text, "transaction:false" in options.split()))
    return reading
