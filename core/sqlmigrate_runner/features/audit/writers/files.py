"""The files of a source tree that git would not ignore, and their text."""

from __future__ import annotations

import os
import re
from bisect import bisect
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from .kinds import kind_of

SIZE_LIMIT = 8 * 1024 * 1024
# Other people's code, which holds every tool's marks whether or not the project uses it.
_NOT_THE_PROJECTS = frozenset(
    ".git .hg .svn node_modules site-packages __pycache__ .tox .nox .mypy_cache .gradle".split()
)
_TESTS = re.compile(r"(?:^|[/._-])(?:tests?|testing|testdata|conftest)(?:[/._-]|$)|[a-z]Tests?[/.]|/Tests?/|\.spec\.")
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*|--|<!--|;|'''|(?i:rem) )|[^\"'`]*\s(?:#|//) ")
_BEFORE_DOCSTRING = re.compile(r"(?:\A|[^\"']:|\n#.*)\s*\n[ \t]*r?\Z")


class _IgnoreFile(NamedTuple):
    """A .gitignore. A path becomes relative to it by losing its first `cut` characters and gaining `prefix`."""

    spec: GitIgnoreSpec
    prefix: str
    cut: int


class File:
    """`lower` is the text with its ASCII in lower case, and has the same offsets."""

    def __init__(self, path: str, data: bytes) -> None:
        # Only ASCII is searched for. Without its NULs, the UTF-16 of Visual Studio reads the same.
        data = data.replace(b"\0", b"").removeprefix(BOM_UTF8)
        self.path = path
        self.text = data.decode(errors="ignore")
        self.lower = self.text.lower() if self.text.isascii() else data.lower().decode(errors="ignore")
        self.folder, _, self.name = path.rpartition("/")
        self.kind = kind_of(self.name)
        if "." not in self.name and data.startswith(b"#!"):
            self.kind = "py" if b"python" in data[:100].partition(b"\n")[0] else "sh"
        # Lines are mostly asked for in order, so counting goes on from the last answer.
        self._last_offset, self._last_line = 0, 1

    @cached_property
    def in_tests(self) -> bool:
        return bool(_TESTS.search(f"/{self.path}"))

    def line(self, offset: int) -> int:
        if offset < self._last_offset:
            self._last_offset, self._last_line = 0, 1
        self._last_line += self.text.count("\n", self._last_offset, offset)
        self._last_offset = offset
        return self._last_line

    def before(self, offset: int) -> str:
        """What stands before `offset` on its line, within reason."""
        return self.text[max(0, offset - 400) : offset].rpartition("\n")[2]

    def find(self, pattern: re.Pattern[str], *starts: str) -> Iterator[re.Match[str]]:
        """The matches outside comments. Naming the words that they start with spares a slow search."""
        matches: Iterator[re.Match[str] | None]
        if starts:
            matches = (pattern.match(self.text, at) for at in self.offsets(*starts))
        else:
            matches = pattern.finditer(self.text)
        return (match for match in matches if match and not self._is_comment(match.start()))

    def offsets(self, *words: str) -> list[int]:
        found = []
        for word in words:
            at = -1
            while (at := self.lower.find(word, at + 1)) >= 0:
                found.append(at)
        return sorted(found)

    def _is_comment(self, offset: int) -> bool:
        if _COMMENT.match(self.before(offset)):
            return True
        # After an odd number of edges, a docstring is open.
        return self.kind == "py" and bisect(self._docstrings, offset) % 2 == 1

    @cached_property
    def _docstrings(self) -> list[int]:
        """Where each starts and ends."""
        edges: list[int] = []
        quotes = self.offsets('"""')
        for start, end in zip(quotes[::2], quotes[1::2], strict=False):
            if _BEFORE_DOCSTRING.search(f"\n{self.text[max(0, start - 200) : start]}"):
                edges += start, end
        return edges


def is_script(root: str, path: str) -> bool:
    with suppress(OSError), open(os.path.join(root, path), "rb", buffering=0) as file:
        return file.read(2) == b"#!"
    return False


def read(root: str, path: str, unread: dict[str, str]) -> File:
    try:
        with open(os.path.join(root, path), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            data = file.read(min(size, SIZE_LIMIT))
        if size > SIZE_LIMIT:
            unread[path] = f"only its first {SIZE_LIMIT >> 20} MB were searched"
    except OSError as error:
        data = b""
        unread[path] = str(error.strerror)
    return File(path, data)


def walk(root: str, wanted: Callable[[str], bool], unread: dict[str, str]) -> Iterator[str]:
    """Links to folders are not followed, as in git."""
    pending = [("", _inherited(Path(root).resolve()))]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            unread[folder or "."] = str(error.strerror)
            continue
        if folder and ("pyvenv.cfg" in entries or "conda-meta" in entries):
            continue
        if ".gitignore" in entries:
            rules = [*_read_ignore_file(Path(entries[".gitignore"].path), "", len(folder)), *rules]
        for name, entry in sorted(entries.items()):
            if entry.is_dir(follow_symlinks=False):
                if name not in _NOT_THE_PROJECTS and not _ignored(f"{folder}{name}/", rules):
                    pending.append((f"{folder}{name}/", rules))
            elif wanted(folder + name) and _is_file(entry) and not _ignored(folder + name, rules):
                yield folder + name


def _is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def _ignored(path: str, rules: list[_IgnoreFile]) -> bool:
    for spec, prefix, cut in rules:
        if (verdict := spec.check_file(prefix + path[cut:]).include) is not None:
            return verdict
    return False


def _inherited(root: Path) -> list[_IgnoreFile]:
    """The rules from above `root`, nearest first. They count for nothing where they ignore the folder asked for."""
    rules: list[_IgnoreFile] = []
    for folder in (root, *root.parents):
        prefix = "" if folder == root else f"{root.relative_to(folder).as_posix()}/"
        if prefix:
            rules += _read_ignore_file(folder / ".gitignore", prefix, 0)
        if os.path.exists(folder / ".git"):
            rules += _read_ignore_file(folder / ".git/info/exclude", prefix, 0)
            return [rule for rule in rules if not rule.prefix or not _ignored("", [rule])]
    return []


def _read_ignore_file(file: Path, prefix: str, cut: int) -> list[_IgnoreFile]:
    patterns: list[Any] = []
    with suppress(OSError):
        for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
            # git passes over a pattern that it cannot read.
            with suppress(ValueError, re.error):
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [_IgnoreFile(GitIgnoreSpec(patterns), prefix, cut)] if patterns else []
