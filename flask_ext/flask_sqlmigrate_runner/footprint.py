"""What SQLAlchemy's metadata maps in one database."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Set
from typing import Any

from sqlalchemy import Column, DateTime, Dialect, Float, MetaData, Numeric, String, Table, TypeDecorator, exc

from sqlmigrate_runner.features.apps.footprint import MappedColumn, MappedTable
from sqlmigrate_runner.hosting.enrolment import Models
from sqlmigrate_runner.hosting.process import stack
from sqlmigrate_runner.hosting.sources import Sources, is_installed, top_level

# What shows a model in a source file.
_SIGNS = (
    b"__tablename__",
    b"__table__ =",
    b"mapped_column(",
    b"Mapped[",
    b"autoload_with",
    b"table=True",
    b"db.Model)",
)
_COLUMN = re.compile(rb"[ (](?:(?:db|sa|sqlalchemy)\.)?Column\(")


def models_of(import_name: str, dialect: Dialect, metadata: Callable[[], list[MetaData]]) -> Models:
    """`import_name` is the app's module. `metadata` is called anew each time that the tables are wanted."""

    def tables() -> list[MappedTable]:
        own = [table for each in metadata() for table in list(each.tables.values())]
        versions = _version_columns()
        return [describe(table, dialect, versions) for table in own]

    return Models(tables, lambda: Sources(_roots(import_name), _shows_model))


def _shows_model(text: bytes) -> bool:
    # Plain searches are much faster than one pattern.
    return any(sign in text for sign in _SIGNS) or (b"Column(" in text and bool(_COLUMN.search(text)))


def _roots(import_name: str) -> list[str]:
    """The app's package, and those of the project's modules that are building the app."""
    roots = top_level(import_name)
    standard = os.path.dirname(os.__file__)
    for name, frame in stack():
        file = frame.f_globals.get("__file__") or standard
        is_runner = name.partition(".")[0] in ("sqlmigrate_runner", __package__)
        if not (is_runner or is_installed(file) or file.startswith(standard)):
            roots += top_level(name)
    return roots


def _version_columns() -> set[object]:
    # Only mappers know of them, and SQLAlchemy has no public list of those.
    registries: Any = getattr(sys.modules.get("sqlalchemy.orm.mapper"), "_all_registries", set)()
    mappers = (manager.__dict__.get("mapper") for each in registries for manager in list(each._managers))
    return {getattr(mapper, "version_id_col", None) for mapper in mappers}


def describe(table: Table, dialect: Dialect, versions: Set[object] = frozenset()) -> MappedTable:
    """`versions` are the columns that count versions for an optimistic lock."""
    columns = tuple(_column(each, dialect, each in versions) for each in table.columns if not each.system)
    return MappedTable(str(table.name), columns, table.schema, writes=not table.info.get("read_only"))


def _column(column: Column[Any], dialect: Dialect, version: bool) -> MappedColumn:
    kind: Any = column.type
    try:
        name = kind.compile(dialect).lower()
    except exc.SQLAlchemyError:
        # Such as a String without a length on MySQL, which works but could not be created.
        name = ""
    while isinstance(kind, TypeDecorator):
        kind = kind.impl
    exact = isinstance(kind, Numeric) and not isinstance(kind, Float)
    key = min(column.foreign_keys, key=lambda key: key.target_fullname, default=None)
    return MappedColumn(
        str(column.name),
        name,
        bool(column.nullable),
        filled=column.computed is None,
        length=kind.length if isinstance(kind, String) else None,
        precision=kind.precision if exact else None,
        scale=kind.scale if exact else None,
        aware=bool(kind.timezone) if isinstance(kind, DateTime) else None,
        references=key.target_fullname.rpartition(".")[0] if key else None,
        on_delete=key.ondelete.lower() if key and key.ondelete else None,
        version=version,
    )
