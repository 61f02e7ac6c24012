"""The migrations folder: which files it holds, and in what order."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..errors import FileError
from ..masking import mask_passwords, one_line
from .migration import Migration
from .sql_file import SqlFile
from .version import Version

REPEATABLE = "repeatable"
LATER = "later"
_IMPORT = "convert the folder with `sqlmigrate-runner import`"


class Folder(NamedTuple):
    """`versioned` is in the order of application."""

    versioned: dict[Version, Migration]
    repeatable: list[Migration]

    @property
    def migrations(self) -> list[Migration]:
        """All of them, in the order in which a new database gets them."""
        return [*self.versioned.values(), *self.repeatable]

    @classmethod
    def read(cls, directory: str, encoding: str) -> Folder:
        files, folders = _listing(directory)
        root = os.path.join(directory, "")
        versioned: dict[Version, Migration] = {
            v: SqlFile(v, name, root + name, encoding) for v, name in _in_order(files)
        }
        repeatable: list[Migration] = []
        for folder in folders:
            if folder.lower() == REPEATABLE:
                names = sorted(_walk(root + folder))
                repeatable += (SqlFile(None, f"{REPEATABLE}/{n}", f"{root}{folder}/{n}", encoding) for n in names)
            elif folder.lower() != LATER and not folder.startswith("_"):
                _refuse_nested(root, folder, any_name=not files)
        return cls(versioned, repeatable)


def versions_in(directory: str) -> list[tuple[Version, str]]:
    """The versioned files in order, by name alone."""
    return _in_order(_listing(directory)[0])


def _listing(directory: str) -> tuple[list[str], list[str]]:
    files, folders = [], []
    try:
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.name.rstrip()[-4:].lower() == ".sql":
                    files.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
    except OSError as error:
        # Masked first, since tidying the path can take a URL apart.
        raise FileError(
            f"the migrations folder {os.path.abspath(mask_passwords(directory))} cannot be read: {error.strerror}",
            hint="create it, or correct the `dir` setting",
        ) from None
    return files, folders


def _walk(directory: str) -> Iterator[str]:
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        files, folders = _listing(os.path.join(directory, prefix))
        yield from (prefix + name for name in files)
        waiting += (f"{prefix}{folder}/" for folder in folders)


def _refuse_nested(root: str, folder: str, *, any_name: bool) -> None:
    for nested in _walk(root + folder):
        if any_name or any(part.lstrip("vV")[:1].isdigit() for part in (folder, *nested.split("/"))):
            raise FileError(
                f"{folder}/{nested} is in a sub-folder, where it would never run",
                hint=f"keep versioned files directly in {root}, or {_IMPORT}; a folder named _{folder} is passed over",
            )


def _in_order(names: list[str]) -> list[tuple[Version, str]]:
    found, problems = [], []
    for name in names:
        try:
            found.append((_version_of(name.rstrip()[:-4]), name))
        except ValueError as error:
            problems.append(one_line(f"{name}: {error}"))
    found.sort()
    problems += (f"{a} and {b} are both version {v}" for (v, a), (w, b) in pairwise(found) if v == w)
    if problems:
        raise FileError("some file names cannot be used", details=sorted(problems), hint="rename or move these files")
    return found


def _version_of(stem: str) -> Version:
    lower = stem.lower()
    if lower.endswith((".down", ".rollback", ".undo")) or (lower[:1] == "u" and lower[1:2].isdigit()):
        raise ValueError(f"this is another tool's undo file, and nothing is ever undone here; {_IMPORT}")
    if lower.startswith("r__"):
        raise ValueError(f"repeatable files belong in {REPEATABLE}/; move it there, or {_IMPORT}")
    if not stem.isprintable():
        raise ValueError("the name holds characters that cannot be shown")
    return Version.from_name(stem)
