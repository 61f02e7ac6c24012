"""How each database tells who may change its schema."""

from __future__ import annotations

from ....database.dialect import Dialect
from ..privileges import Privileges
from . import mysql, postgres

_PRIVILEGES: dict[str, Privileges] = {"postgres": postgres, "mysql": mysql}


def privileges_of(dialect: Dialect) -> Privileges:
    return dialect.choose(_PRIVILEGES, "listing logins")
