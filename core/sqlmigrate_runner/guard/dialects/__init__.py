"""What the guard must know of each database. A module here, or an entry point, names its subclass `RULES`."""

from __future__ import annotations

import pkgutil
from importlib import import_module
from typing import cast

from ...errors import Unsupported
from ..reading import Rules

__all__ = ["Rules", "find"]

_ALIASES = {"postgresql": "postgres", "sqlite3": "sqlite", "mssql": "sqlserver"}
_ENTRY_POINTS = "sqlmigrate_runner.guard"


def find(name: str) -> type[Rules]:
    name = _ALIASES.get(name.lower(), name.lower())
    built_in = [module.name for module in pkgutil.iter_modules(__path__)]
    if name in built_in:
        return cast("type[Rules]", import_module(f"{__name__}.{name}").RULES)
    from importlib.metadata import entry_points

    for entry in entry_points(group=_ENTRY_POINTS, name=name):
        return cast("type[Rules]", entry.load())
    raise Unsupported(f"lint has no rules for the dialect {name!r}", hint=f"use one of: {', '.join(built_in)}")
