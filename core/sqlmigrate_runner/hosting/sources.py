"""Whether every model of a project has been defined yet. Only its source files can tell of those still to come."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import dropwhile, takewhile
from types import FrameType, ModuleType

from .process import stack

# What these hold never runs within the application.
_NOT_RUN = re.compile(
    r"(?:tests?|conftest|test_.*|.*_tests?|migrations|alembic|versions|node_modules|__pycache__)(?:\.py)?$"
)
_IMPORTS = re.compile(rb"import(?:[ \t]+([\w., ]+)|\w*\(\s*f?['\"](\w+))")
_FROM = re.compile(rb"from[ \t]+(\w+)")
_resolved = cache(os.path.realpath)


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def top_level(module: str) -> list[str]:
    """The folders or the file of the outermost package that a loaded module belongs to."""
    top = sys.modules.get(module.partition(".")[0])
    paths = getattr(top, "__path__", [getattr(top, "__file__", None)])
    return [os.path.realpath(path) for path in paths if path]


class Sources:
    """The files that look as if they define models: within `roots`, and in the neighbours that those import.

    `shows_model` is asked of a file's text or of one line, and `may_have_models` can rule a file out by path and text.
    """

    def __init__(
        self,
        roots: Iterable[str],
        shows_model: Callable[[bytes], object],
        may_have_models: Callable[[str, bytes], bool] = lambda path, text: True,
    ) -> None:
        self.shows_model = shows_model
        self.files = {
            path: text for path, text in _reachable(roots) if shows_model(text) and may_have_models(path, text)
        }
        self.digest = hashlib.sha256(b"\0".join(sorted(self.files.values()))).hexdigest()
        self._base_names = set(map(os.path.basename, self.files))
        # The module spec of each file whose import has begun.
        self._specs: dict[str, object] = {}
        self._other_modules: set[str] = set()
        self._lines = cache(lambda path: self.files[path].splitlines())
        self._defines_models = cache(self._parse_for_models)

    def is_complete(self) -> bool:
        return not any(self.unfinished())

    def unfinished(self) -> Iterator[str]:
        """Those that are not imported, or are being run and have more models further down."""
        self._find_modules()
        running: dict[str, bool] = {}
        for _, frame in stack():
            if path := self._file_of(frame.f_code.co_filename):
                running[path] = running.get(path, False) or self._has_models_ahead(path, frame)
        due = (path for path in self.files if running.get(path, not self._is_imported(path)))
        # Parsing is slow, so this is lazy: one file that does define models settles most questions.
        return filter(self._defines_models, due)

    def _parse_for_models(self, path: str) -> bool:
        from .source_parsing import defines_models

        return defines_models(self.files[path], self.shows_model)

    def _is_imported(self, path: str) -> bool:
        return path in self._specs and not getattr(self._specs[path], "_initializing", False)

    def _find_modules(self) -> None:
        for name in set(sys.modules) - self._other_modules:
            module = sys.modules.get(name)
            # Through the dictionary, as asking a lazy module for an attribute would load it.
            own = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
            if path := self._file_of(own.get("__file__") or ""):
                self._specs[path] = own.get("__spec__")
            else:
                self._other_modules.add(name)

    def _file_of(self, file: str) -> str | None:
        # Resolving the path of every loaded module would be slow.
        if os.path.basename(file) in self._base_names:
            file = _resolved(file)
        return file if file in self.files else None

    def _has_models_ahead(self, path: str, frame: FrameType) -> bool:
        """Whether a model follows the statement that a module or a function has got to."""
        current, *rest = self._lines(path)[frame.f_lineno - 1 :] or [b""]
        depth = len(current) - len(current.lstrip())
        later: Iterable[bytes] = dropwhile(lambda line: not line[: depth + 1].strip(), rest)
        if frame.f_code.co_name != "<module>":
            later = takewhile(lambda line: not line[:1].isalpha(), later)
        return any(map(self.shows_model, later))


def _reachable(roots: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """The path and text of each Python file within the roots, and within the neighbours that those import."""
    queue = list(dict.fromkeys(roots))
    seen = set(queue)
    looked_for: set[str] = set()
    while queue:
        root = queue.pop()
        parent = os.path.dirname(root)
        imported: set[bytes] = set()
        for path, text in _read_files(root):
            yield path, text
            if not is_installed(parent):
                imported.update(_FROM.findall(text), *_IMPORTS.findall(text))
        for name in _top_level_names(imported):
            stem = os.path.join(parent, name)
            if stem in looked_for:
                continue
            looked_for.add(stem)
            for neighbour in map(os.path.realpath, filter(os.path.exists, (stem, f"{stem}.py"))):
                if neighbour not in seen:
                    seen.add(neighbour)
                    if not _NOT_RUN.match(name):
                        queue.append(neighbour)


def _top_level_names(import_lists: Iterable[bytes]) -> set[str]:
    """`a` and `c` for `a.b, c`."""
    return {name.decode() for listed in import_lists for name in re.findall(rb"(?<![\w.])\w+", listed)}


def _read_files(root: str) -> Iterator[tuple[str, bytes]]:
    for path in _python_files(root):
        try:
            with open(path, "rb") as file:
                text = file.read()
        except OSError:
            continue
        yield os.path.realpath(path) if os.path.islink(path) else path, text


def _python_files(root: str) -> Iterator[str]:
    if root.endswith(".py"):
        yield root
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = (name for name in folders if name.isidentifier() and not _NOT_RUN.match(name))
        yield from (os.path.join(folder, name) for name in files if name.endswith(".py") and not _NOT_RUN.match(name))
