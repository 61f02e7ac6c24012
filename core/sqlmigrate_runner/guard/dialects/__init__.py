"""What the guard must know of each database. `database.plugins` lists the modules here, and each has `RULES`."""

from __future__ import annotations

from importlib import import_module

from ...database.plugins import DATABASES, RULES_GROUP, known_database, offered
from ...errors import Unsupported
from ..reading import Rules

__all__ = ["Rules", "find"]


def find(name: str) -> type[Rules]:
    database = known_database(name)
    if database and database.rules:
        own: type[Rules] = import_module(f"{__name__}.{database.rules}").RULES
        return own
    for rules in offered(RULES_GROUP, Rules, name.lower()):
        return rules
    known = ", ".join(sorted(each.rules for each in DATABASES.values() if each.rules))
    raise Unsupported(f"lint has no rules for the dialect {name.lower()!r}", hint=f"use one of: {known}")
