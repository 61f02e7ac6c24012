"""The query by which a database lists what a file may drop without naming it."""

from __future__ import annotations

from . import mysql, postgres

OBJECTS = {"postgres": postgres.QUERY, "mysql": mysql.QUERY}
