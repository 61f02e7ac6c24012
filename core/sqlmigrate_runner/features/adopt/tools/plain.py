"""Files that belong to no tool, and start with a number, a dotted version or a date."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from ..source import SourceFolder, SourceHistory, SourceStep

_DATED = re.compile(
    r"[vV]?((?:19|20)[0-9]{2})[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3][0-9])"
    r"(?:[-_.T ]?([0-2][0-9][-_.:]?[0-5][0-9](?:[-_.:]?[0-5][0-9])?))?(?![0-9])"
)
_NUMBERED = re.compile(r"[vV]?([0-9]+(?:\.[0-9]+)*)")
_UNDO = re.compile(r"\.(?:down|undo|rollback|revert)(?:\.|$)", re.IGNORECASE)
_UNDO_WORDS = frozenset("down downgrade undo rollback revert".split())
_DO_WORDS = frozenset("up upgrade do apply".split())
_YEAR_LAST = re.compile(r"[0-3]?[0-9][-_.][0-3]?[0-9][-_.](?:19|20)[0-9]{2}(?![0-9])")
# The sections of home-made runners, node-pg-migrate and sql-migrate. Play's SQL has escapes of its own.
_SECTION = re.compile(
    r"^[ \t]*(?:(?:--|#)[ \t#=-]*(?:\+migrate[ \t]+)?(up|down)(?: migration| notransaction)?[ \t:=-]*"
    r"|(?:--|#)[ \t-]*!(downs)[ \t]*)\r?$",
    re.IGNORECASE | re.MULTILINE,
)


def recognises(source: SourceFolder) -> bool:
    return False


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    ranks: dict[tuple[int, ...], list[SourceStep]] = defaultdict(list)
    for path in source.top(".sql"):
        stem = path[:-4]
        if _UNDO.search(stem):
            history.undo.append(path)
        elif _YEAR_LAST.match(stem):
            history.strays[path] = "its date may have the day or the month first; rename it to start with the year"
        elif match := _DATED.match(stem) or _NUMBERED.match(stem):
            number, rank = _number(match)
            step = SourceStep(path, stem, number, stem[match.end() :].removesuffix(".up"), source.text(path))
            ranks[tuple(rank)].append(_without_undo(step))
    for _, steps in sorted(ranks.items()):
        _add(sorted(steps, key=lambda step: _natural(step.description)), history)
    for path in source.top(".py", ".sh", ".go", ".js", ".ts", ".rb", ".php"):
        if _NUMBERED.match(path):
            history.strays[path] = "a step written in code"
    return history


def _add(steps: list[SourceStep], history: SourceHistory) -> None:
    """The files of one number. `scale_down` is a migration, unless there is another for it to undo."""
    words = {step: re.findall(r"[^\W_]+", step.description.lower()) for step in steps}
    doing = {_subject(words[step]): step for step in steps if _UNDO_WORDS.isdisjoint(words[step])}
    for step in steps:
        subject = _subject(words[step])
        if not doing or _UNDO_WORDS.isdisjoint(words[step]):
            history.steps.append(step)
        elif subject in doing or not subject:
            history.undo.append(step.path)
        else:
            twin = next(iter(doing.values())).path
            history.strays[step.path] = f"it may be the undo of {twin}; if it is not, give it a number of its own"


def _subject(words: list[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in _UNDO_WORDS and word not in _DO_WORDS)


def _natural(description: str) -> list[int | str]:
    return [int(word) if word.isdecimal() else word for word in re.split(r"(\d+)", description)]


def _without_undo(step: SourceStep) -> SourceStep:
    marks = list(_SECTION.finditer(step.text))
    kinds = [(mark[1] or mark[2]).lower() for mark in marks]
    if kinds == ["up", "down"]:
        return replace(step, text=step.text[: marks[1].start()], no_transaction="notransaction" in marks[0][0])
    if undo := next((mark[0].strip() for mark, kind in zip(marks, kinds, strict=True) if kind != "up"), None):
        return replace(step, obstacle=f"`{undo}` seems to start an undo section; take the section or that line out")
    return replace(step, no_transaction=any("notransaction" in mark[0] for mark in marks))


def _number(match: re.Match[str]) -> tuple[tuple[str, ...], list[int]]:
    """The number to keep, and the rank, in which dates compare alike with and without a time."""
    if match.re is _NUMBERED:
        return tuple(match[1].split(".")), [int(part) for part in match[1].split(".")]
    day = "".join(match.group(1, 2, 3))
    time = re.sub(r"\D", "", match[4] or "")
    stamp = day + time.ljust(6, "0")
    return (stamp if time else day,), [int(stamp)]
