"""The `sqlmigrate-runner` program."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..database.url import Url
from ..errors import UsageError
from ..settings import Settings
from .context import FrontEnd, Host
from .dispatch import dispatch


def main(arguments: Sequence[str] | None = None) -> int:
    # Almost everything that a command allocates lives to its end, so collections find nothing, the last one included.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    front = FrontEnd("sqlmigrate-runner", "url", "the database (default: DATABASE_URL)", _host)
    words = sys.argv[1:] if arguments is None else arguments
    exit_code = dispatch(front, words, sys.stdout, sys.stderr).show(sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would complain again on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return exit_code


def _host(url: str | None) -> Host:
    settings = _project_settings()
    configured = settings.pop("url", None)
    if url == "":
        raise UsageError("--url is empty", hint="check the variable that was to fill it")
    url = url or os.environ.get("DATABASE_URL") or configured
    return Host(Settings.parse(settings), partial(_connect, str(url)) if url else None)


@contextmanager
def _connect(url: str, create: bool) -> Iterator[Any]:
    connection = Url.parse(url, create=create).connect()
    try:
        yield connection
    finally:
        # Some drivers refuse to close a connection that is lost already.
        with suppress(Exception):
            connection.close()


def _project_settings() -> dict[str, Any]:
    """[tool.sqlmigrate-runner] of the nearest pyproject.toml, with `dir` relative to that file."""
    folder = os.getcwd()
    while not os.path.isfile(path := os.path.join(folder, "pyproject.toml")):
        if folder == os.path.dirname(folder):
            return {}
        folder = os.path.dirname(folder)
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            tools = tomllib.loads(file.read()).get("tool", {})
        settings = dict(tools.get("sqlmigrate-runner") or tools.get("sqlmigrate_runner") or {})
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
    for key, value in settings.items():
        if key.lower() == "dir" and isinstance(value, str):
            settings[key] = os.path.join(folder, value)
    return settings
