"""How each database renames a column."""

from __future__ import annotations

from ....database.dialect import Dialect
from ..writer import Rename
from .mysql import MySQLRename
from .postgres import PostgresRename
from .sqlite import SQLiteRename

_RENAMES: dict[str, type[Rename]] = {"postgres": PostgresRename, "mysql": MySQLRename, "sqlite": SQLiteRename}


def rename_class(dialect: Dialect) -> type[Rename]:
    return dialect.choose(_RENAMES, "a rename")
