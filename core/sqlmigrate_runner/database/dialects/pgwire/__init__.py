"""A server that speaks PostgreSQL's protocol, and whose advisory locks are missing or only pretend."""

from __future__ import annotations

from ..generic import Generic


class PostgresWire(Generic):
    name = "pgwire"
    schema_query = "SELECT current_schema()"

    def fold(self, name: str) -> str:
        return name.lower()

    def rolls_back_ddl(self, table: str) -> bool:
        # Several of these roll CREATE TABLE back, and still run other DDL as jobs of its own.
        return False


DIALECT = PostgresWire
