"""The SQLMIGRATE_RUNNER_* settings."""

from __future__ import annotations

import os
from collections.abc import Mapping

from flask import Flask

from sqlmigrate_runner import Settings, UsageError


def read_settings(app: Flask) -> dict[str | None, Settings]:
    """By bind, with None for the default one. A bind inherits every setting but DIR."""
    shared = app.config.get_namespace("SQLMIGRATE_RUNNER_")
    binds = shared.pop("binds", None) or {}
    if not isinstance(binds, Mapping) or not all(isinstance(each, Mapping) for each in binds.values()):
        hint = 'write SQLMIGRATE_RUNNER_BINDS = {"reports": {"DIR": "sql_reports"}}'
        raise UsageError("SQLMIGRATE_RUNNER_BINDS must map each bind to its settings", hint=hint)
    default = Settings.parse(shared)
    # Where there are binds, the shared settings may be meant for those alone.
    default_has_work = default.dir or default.on_startup == "check" or (default.app and default.on_startup == "off")
    found: dict[str | None, Settings] = {}
    if default_has_work or not binds:
        found[None] = default
    for bind, own in binds.items():
        overrides = {str(key).lower(): value for key, value in own.items()}
        found[bind] = Settings.parse({**default._asdict(), "dir": None, **overrides})
    return {bind: each._replace(dir=each.dir and _locate(app, each.dir)) for bind, each in found.items()}


def _locate(app: Flask, folder: str) -> str:
    """A relative folder is in the app's own folder or, for an app that is a package, beside the package."""
    base = app.root_path
    while not os.path.isdir(os.path.join(base, folder)) and os.path.isfile(os.path.join(base, "__init__.py")):
        base = os.path.dirname(base)
    return os.path.join(base, folder)
