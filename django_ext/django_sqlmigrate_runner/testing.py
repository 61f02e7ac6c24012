"""Test databases get the SQL migrations, and can still be flushed."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.hosting.process import stack

from . import conf
from .connection import lend


def build_before(using: str, **_: object) -> None:
    _build(using, "before")


def build_after(using: str, **_: object) -> None:
    _build(using, "after")


def _build(alias: str, moment: str) -> None:
    if _called_from("django.", "create_test_db") and alias in conf.aliases():
        settings = conf.settings_for(alias)
        if settings.dir and settings.test_order == moment:
            with lend(alias) as connection:
                Migrator.from_settings(connection, settings).migrate(revert=True)


def extend_flush(connection: Any, **_: object) -> None:
    """Django empties only its models' tables after a test, which fails where one of ours refers to them."""
    operations = connection.ops
    if "django.test.testcases" not in sys.modules or "sql_flush" in vars(operations):
        return
    djangos_flush = operations.sql_flush

    @cache
    def referring(tables: frozenset[str]) -> list[str]:
        return _referring(connection, tables)

    def sql_flush(style: Any, tables: list[str], **options: Any) -> list[str]:
        ours = _called_from("django.test", "_fixture_teardown") and connection.alias in conf.aliases()
        more = referring(frozenset(tables)) if ours else []
        statements: list[str] = djangos_flush(style, [*more, *tables], **options)
        if more and connection.vendor == "sqlite":
            return ["PRAGMA defer_foreign_keys = ON", *statements]
        return statements

    operations.sql_flush = sql_flush


def _called_from(package: str, function: str) -> bool:
    return any(module.startswith(package) and frame.f_code.co_name == function for module, frame in stack())


def _referring(connection: Any, tables: frozenset[str]) -> list[str]:
    """The other tables that refer to these, directly or not."""
    parents: dict[str, set[str]] = {}
    with connection.cursor() as cursor:
        for name in set(connection.introspection.table_names(cursor)) - tables:
            constraints = connection.introspection.get_constraints(cursor, name).values()
            parents[name] = {each["foreign_key"][0] for each in constraints if each["foreign_key"]}
    found: set[str] = set()
    while new := {name for name, refers_to in parents.items() if refers_to & (tables | found)} - found:
        found |= new
    return sorted(found)
