"""Another tool's folder, and what a reader makes of it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import FileError, Place
from ...migrations.text import decoded

# How pg_dump begins. If this has plain line ends, a CRLF further on can only be part of somebody's data.
_PG_DUMP_START = "--\n-- PostgreSQL database dump"


@dataclass(frozen=True)
class SourceStep:
    """`number` is the tool's own, in parts; None makes it a repeatable. `obstacle` is why it cannot be converted."""

    path: str
    id: str
    number: tuple[str, ...] | None
    description: str
    text: str = ""
    no_transaction: bool = False
    checksum: int | None = None
    role: str | None = None
    obstacle: str | None = None

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(map(int, self.number or ()))


@dataclass
class SourceHistory:
    """`steps` is in the tool's order. `strays` are files that cannot be converted and have no place in that order."""

    steps: list[SourceStep] = field(default_factory=list)
    undo: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    strays: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def refuse_duplicates(self) -> None:
        seen: dict[str, SourceStep] = {}
        twins = []
        for step in self.steps:
            first = seen.setdefault(step.id, step)
            if first.path != step.path:
                twins.append(f"{first.path} and {step.path} are both {step.id!r}")
        if twins:
            raise FileError(
                "the source has several migrations with one version",
                details=twins,
                hint="if it has a folder for each kind of database, import one of those",
            )


class SourceFolder:
    """`files` are the paths within it, in the order of their names, without hidden ones.

    With `texts`, it consists of just those files, and none is read.
    """

    def __init__(
        self, root: str, encoding: str, placeholders: Mapping[str, str], texts: Mapping[str, str] | None = None
    ) -> None:
        self.root = Path(root)
        self.encoding = encoding
        self.placeholders = placeholders
        self.files = sorted(_walk(self.root, frozenset()) if texts is None else texts)
        self._texts = dict(texts or {})
        self._names = frozenset(self.files)
        self.sql = [path for path in self.files if path.lower().endswith(".sql")]

    def __contains__(self, path: str) -> bool:
        return path in self._names

    def text(self, path: str, encoding: str | None = None) -> str:
        if encoding:
            return self._read(path, encoding)
        if path not in self._texts:
            self._texts[path] = self._read(path, self.encoding)
        return self._texts[path]

    def _read(self, path: str, encoding: str) -> str:
        text = "".join(decoded(os.path.join(self.root, path), encoding, path))
        if not text.startswith(_PG_DUMP_START):
            text = text.replace("\r\n", "\n")
        if "\r" in text and re.search(r"(?m)^[ \t]*--[^\r\n]*+\r[^\S\n]*+\S", text):
            raise FileError(
                "lines end in a bare carriage return, so a comment swallows the SQL after it",
                place=Place(path),
                hint="save the file with LF or CRLF line ends",
            )
        return text

    def top(self, *suffixes: str) -> list[str]:
        return [path for path in self.files if "/" not in path and path.lower().endswith(suffixes)]

    def mentions(self, pattern: re.Pattern[str], *suffixes: str) -> bool:
        return any(pattern.search(self.text(path)) for path in self.top(*suffixes))

    def project_file(self, *names: str) -> str | None:
        """Which of `names` lies nearest above the folder, within its repository."""
        for folder in (self.root.resolve(), *self.root.resolve().parents):
            found = next((name for name in names if os.path.exists(folder / name)), None)
            if found or os.path.exists(folder / ".git"):
                return found
        return None


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[str]:
    """Follows links, except back to a folder `above`."""
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as listing:
            is_folder = {entry.name: entry.is_dir() for entry in listing if not entry.name.startswith(".")}
    except OSError as error:
        raise FileError(
            f"cannot be read as a folder: {error.strerror}",
            place=Place(str(folder)),
            hint="name the folder that holds the other tool's migrations",
        ) from None
    for name in is_folder:
        if is_folder[name]:
            yield from (f"{name}/{path}" for path in _walk(folder / name, above | {real}))
        else:
            yield name


def only_comments(text: str) -> bool:
    return all(line.strip()[:2] in ("", "--") for line in text.splitlines())


def missing_placeholders(names: set[str]) -> str | None:
    """The obstacle of a file whose placeholders `names` have no values."""
    options = " ".join(f"--placeholder {name}=VALUE" for name in sorted(names))
    return f"it has placeholders without values; pass {options}" if names else None
