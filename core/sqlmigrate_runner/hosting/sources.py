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

from .startup import stack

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
    return [os.path.realpath(path) for path in getattr(top, "__path__", [getattr(top, "__file__", None)]) if path]


class Sources:
    """The files that look as if they define models: within `roots`, and in the neighbours that those import.

    `sign` tells a model in a file or in one line of it, and `counts` can rule a file out by its path and text.
    """

    def __init__(
        self, roots: Iterable[str], sign: Callable[[bytes], object], counts: Callable[[str, bytes], bool] | None = None
    ) -> None:
        self.sign = sign
        self.files = {
            path: text for path, text in _reachable(roots) if sign(text) and (not counts or counts(path, text))
        }
        self._names = set(map(os.path.basename, self.files))
        self._specs: dict[str, object] = {}
        self._lines = cache(lambda path: self.files[path].splitlines())
        self._defines = cache(self._look_closely)
        self._seen: set[str] = set()
        self.digest = hashlib.sha256(b"\0".join(sorted(self.files.values()))).hexdigest()

    def is_complete(self) -> bool:
        return not any(self.unfinished())

    def unfinished(self) -> Iterator[str]:
        """Those that are not imported, or are being run and have more models further down."""
        self._find_modules()
        running: dict[str, bool] = {}
        for _, frame in stack():
            if path := self._file_of(frame.f_code.co_filename):
                running[path] = running.get(path, False) or self._has_more(path, frame)
        due = (path for path in self.files if running.get(path, not self._is_imported(path)))
        # Parsing is slow, so this is lazy: one file that does define models settles most questions.
        return filter(self._defines, due)

    def _look_closely(self, path: str) -> bool:
        from .templates import defines_models

        return defines_models(self.files[path], self.sign)

    def _is_imported(self, path: str) -> bool:
        return path in self._specs and not getattr(self._specs[path], "_initializing", False)

    def _find_modules(self) -> None:
        for name in set(sys.modules) - self._seen:
            module = sys.modules.get(name)
            # Through the dictionary, as asking a lazy module for an attribute would load it.
            own = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
            if path := self._file_of(own.get("__file__") or ""):
                self._specs[path] = own.get("__spec__")
            else:
                self._seen.add(name)

    def _file_of(self, file: str) -> str | None:
        # Resolving the path of every loaded module would be slow.
        if os.path.basename(file) in self._names:
            file = _resolved(file)
        return file if file in self.files else None

    def _has_more(self, path: str, frame: FrameType) -> bool:
        """Whether a model follows the statement that a module or a function has got to."""
        current, *rest = self._lines(path)[frame.f_lineno - 1 :] or [b""]
        depth = len(current) - len(current.lstrip())
        later: Iterable[bytes] = dropwhile(lambda line: not line[: depth + 1].strip(), rest)
        if frame.f_code.co_name != "<module>":
            later = takewhile(lambda line: not line[:1].isalpha(), later)
        return any(map(self.sign, later))


def _reachable(roots: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    queue = list(dict.fromkeys(roots))
    seen, tried = set(queue), set[tuple[str, bytes]]()
    while queue:
        root = queue.pop()
        base, names = os.path.dirname(root), set[bytes]()
        for path in _python_files(root):
            try:
                with open(path, "rb") as file:
                    text = file.read()
            except OSError:
                continue
            yield os.path.realpath(path) if os.path.islink(path) else path, text
            if not is_installed(base):
                names.update(_FROM.findall(text), *_IMPORTS.findall(text))
        for name in {word for listed in names for word in re.findall(rb"(?<![\w.])\w+", listed)}:
            if (base, name) not in tried:
                tried.add((base, name))
                for path in (stem := os.path.join(base, name.decode()), f"{stem}.py"):
                    if os.path.exists(path) and (path := os.path.realpath(path)) not in seen:
                        seen.add(path)
                        if not _NOT_RUN.match(name.decode()):
                            queue.append(path)


def _python_files(root: str) -> Iterator[str]:
    if root.endswith(".py"):
        yield root
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = (name for name in folders if name.isidentifier() and not _NOT_RUN.match(name))
        yield from (os.path.join(folder, name) for name in files if name.endswith(".py") and not _NOT_RUN.match(name))
