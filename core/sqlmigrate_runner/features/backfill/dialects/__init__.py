"""How each database's keys are walked."""

from __future__ import annotations

from ....database.dialect import Dialect
from ..keys import Keys
from .mysql import MySQLKeys
from .postgres import PostgresKeys
from .sqlite import SQLiteKeys

_KEYS: dict[str, type[Keys]] = {"postgres": PostgresKeys, "mysql": MySQLKeys, "sqlite": SQLiteKeys}


def keys_class(dialect: Dialect) -> type[Keys]:
    return dialect.choose(_KEYS, "a backfill")
