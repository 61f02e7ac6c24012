"""yoyo: .sql and .py files in the order of their names, each held back until those it depends on have run."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ....errors import FileError, Place
from ..source import SourceFolder, SourceHistory, SourceStep

_OPTION = re.compile(r"^[ \t]*--[ \t]*(depends|transactional)[ \t]*:(.*)\n?", re.MULTILINE)
_PREFACE = re.compile(r"(?:\s*--.*)*+\n?")
_MARK = re.compile(r"\A(?:\s*--.*)*?\s*--[ \t]*(?:depends|transactional)[ \t]*:")
_PYTHON_DEPENDS = re.compile(r"^__depends__\s*=\s*(?:set|list|tuple)?([\[({][^\])}]*|.*)", re.MULTILINE)
_NUMBER = re.compile(r"(?:([0-9]{8})_([0-9]{2})(?![0-9])|([0-9]+))?(.*)", re.DOTALL)


def recognises(source: SourceFolder) -> bool:
    python = re.compile(r"\b(?:from|import) yoyo\b")
    return bool(source.top(".rollback.sql")) or source.mentions(_MARK, ".sql") or source.mentions(python, ".py")


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    needs: dict[str, list[str]] = {}
    for path in source.top(".sql", ".py"):
        if path.lower().endswith(".rollback.sql"):
            history.undo.append(path)
        elif path.startswith("post-apply"):
            history.strays[path] = "a hook that runs after every run; what it does may fit repeatable/"
        elif path != "__init__.py" and not path.startswith("_tmp_yoyonew"):
            step, needs[path] = _step(path, source.text(path))
            history.steps.append(step)
    history.steps = list(_in_order(history.steps, needs))
    return history


def _step(path: str, text: str) -> tuple[SourceStep, list[str]]:
    stem = path.rpartition(".")[0]
    *number, description = next(_NUMBER.finditer(stem)).groups()
    step = SourceStep(path, stem, tuple(filter(None, number)), description)
    if path.lower().endswith(".py"):
        needs = re.findall(r"""["']([^"']+)["']""", "".join(_PYTHON_DEPENDS.findall(text)))
        return replace(step, obstacle="a step written in Python"), needs
    preface = next(_PREFACE.finditer(text))[0]
    options = _OPTION.findall(preface)
    no_transaction = any(name == "transactional" and value.strip().lower() == "false" for name, value in options)
    needs = [need for name, value in options if name == "depends" for need in value.split()]
    return replace(step, text=_OPTION.sub("", preface) + text[len(preface) :], no_transaction=no_transaction), needs


def _in_order(steps: list[SourceStep], needs: dict[str, list[str]]) -> Iterator[SourceStep]:
    position = {step.id: index for index, step in enumerate(steps)}
    graph = TopologicalSorter[int]()
    for index, step in enumerate(steps):
        if absent := [need for need in needs[step.path] if need not in position]:
            raise FileError(
                f"it depends on {absent[0]}, which is not in the source",
                place=Place(step.path),
                hint="copy all of yoyo's source folders into one, and import that",
            )
        graph.add(index, *(position[need] for need in needs[step.path]))
    try:
        graph.prepare()
    except CycleError as error:
        circle = " > ".join(steps[index].id for index in error.args[1])
        raise FileError(f"these migrations depend on each other: {circle}", hint="break the circle") from None
    ready: list[int] = []
    while graph.is_active():
        for index in graph.get_ready():
            heapq.heappush(ready, index)
        yield steps[ready[0]]
        graph.done(heapq.heappop(ready))
