"""Flyway: V1.2__x.sql in any sub-folder, R__ repeatables, U undo files, B baselines, callbacks and Java classes."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from ....errors import FileError, Place
from ....plural import count
from ..ledgers import flyway_checksum, flyway_version, rank
from ..origin import BASELINE
from ..source import SourceFolder, SourceHistory, SourceStep, missing_placeholders

_NAME = re.compile(r"(?:([VUB])([0-9]+(?:[._][0-9]+)*)|R)(?:__(.*))?\.(?i:sql)")
_CLASS = re.compile(r"(?:V([0-9]+(?:[._][0-9]+)*)_*|R__)(.*)\.(?:java|kt|scala|groovy|sh|bash|ps1|py|cmd|bat)")
_OWN_VERSION = re.compile(r'fromVersion\(\s*"([0-9]+(?:[._][0-9]+)*)"')
_CALLBACK = re.compile(r"(?:before|after)[A-Z]\w*|createSchema\b")
_PLACEHOLDER = re.compile(r"\$\{([\w.:-]+)\}")


def recognises(source: SourceFolder) -> bool:
    return any("__" in name and _NAME.fullmatch(name) for name in map(basename, source.sql))


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory(list(_code_steps(source)))
    for path in source.sql:
        match = _NAME.fullmatch(basename(path))
        if match and match[1] == "U":
            history.undo.append(path)
        elif match:
            step = _step(path, match[2], match[3] or "")
            history.steps.append(_with_text(source, replace(step, role=BASELINE if match[1] == "B" else None)))
        elif _CALLBACK.match(basename(path)):
            history.strays[path] = "a callback; what it does may fit repeatable/ or the `session_sql` setting"
    _start_at_baseline(history)
    history.steps.sort(key=lambda step: (step.number is None, rank(step.id) if step.number else [], step.id))
    return history


def _step(path: str, version: str | None, description: str) -> SourceStep:
    if version is None:
        return SourceStep(path, description.replace("_", " "), None, description)
    return SourceStep(path, flyway_version(version), tuple(re.split("[._]", version)), description)


def _with_text(source: SourceFolder, step: SourceStep) -> SourceStep:
    lines = source.text(f"{step.path}.conf").splitlines() if f"{step.path}.conf" in source else []
    pairs = (line.lower().partition("=") for line in lines)
    options = {key.strip().removeprefix("flyway."): value.strip() for key, _, value in pairs}
    original = text = source.text(step.path, _encoding(options.get("encoding"), step.path))
    obstacle = None
    if options.get("placeholderreplacement") != "false":
        values = {"flyway:filename": basename(step.path)} | {k.lower(): v for k, v in source.placeholders.items()}
        obstacle = missing_placeholders({name for name in _PLACEHOLDER.findall(text) if name.lower() not in values})
        text = _PLACEHOLDER.sub(lambda match: values.get(match[1].lower(), match[0]), text)
    if options.get("shouldexecute", "true") != "true":
        obstacle = "its .conf file lets it run only under a condition (shouldExecute)"
    return replace(
        step,
        text=text,
        no_transaction=options.get("executeintransaction") == "false",
        # Flyway sums a repeatable after filling it in, so that a new value runs it again.
        checksum=flyway_checksum([text if step.number is None else original]),
        obstacle=obstacle,
    )


def _encoding(name: str | None, path: str) -> str | None:
    try:
        return name and ("utf-8-sig" if codecs.lookup(name).name == "utf-8" else name)
    except LookupError:
        raise FileError(f"unknown encoding {name!r}", place=Place(f"{path}.conf")) from None


def _start_at_baseline(history: SourceHistory) -> None:
    """On an empty database Flyway runs the newest B file in place of everything up to its version."""
    start = max((step for step in history.steps if step.role), key=lambda step: rank(step.id), default=None)
    if start is not None:
        versioned = (step for step in history.steps if step is not start and step.number)
        earlier = {step.path for step in versioned if rank(step.id) <= rank(start.id)}
        history.notes.append(f"{start.path} stands for {count(len(earlier), 'earlier file')}, not copied")
        history.steps = [step for step in history.steps if step.path not in earlier]
        history.superseded = sorted(earlier)


def _code_steps(source: SourceFolder) -> Iterator[SourceStep]:
    """Maven and Gradle keep classes apart from resources, so the neighbouring source folders are searched too."""
    root = source.root.resolve()
    files = [root / path for path in source.files]
    if resources := next((folder for folder in (root, *root.parents) if folder.name == "resources"), None):
        for language in ("java", "kotlin", "scala", "groovy"):
            files += resources.with_name(language).rglob("[VR]*")
    for file in files:
        if (match := _CLASS.fullmatch(file.name)) and file.is_file():
            code = file.read_text("utf-8", "replace")
            if file.is_relative_to(root) or "flywaydb" in code:
                own = _OWN_VERSION.search(code)
                step = _step(Path(os.path.relpath(file, root)).as_posix(), own[1] if own else match[1], match[2])
                yield replace(step, obstacle=f"a step written in code ({file.suffix})")
