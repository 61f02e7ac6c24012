"""DuckDB. Processes take turns at the file; connections within one take turns at the lock's row."""

from __future__ import annotations

from collections.abc import Sequence

from ...homes import Home
from ...session import Session
from ..generic import Generic

_SCHEMA = "SELECT 1 FROM duckdb_schemas() WHERE database_name = ? AND lower(schema_name) = lower(?)"
_TABLES = """
SELECT lower(table_name) FROM system.information_schema.tables
WHERE table_catalog = ? AND lower(table_schema) = lower(?) AND list_contains(?, lower(table_name))
"""


class DuckDB(Generic):
    name = "duckdb"
    drivers = ("duckdb",)
    requirement = "duckdb"
    in_a_file = known = transactional_ddl = True
    types = {"key": "varchar", "text": "varchar", "number": "bigint"}
    schema_query = "SELECT current_schema()"
    proof_query = "SELECT count(*) FROM duckdb_schemas()"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.database = session.value("SELECT current_database()")

    def fold(self, name: str) -> str:
        return name.lower()

    def qualify(self, schema: str | None, name: str) -> str:
        # A file may switch to an attached database, and a database may have the name of a schema.
        return f"{self.quote(self.database or '')}.{super().qualify(schema or self.default_schema, name)}"

    def tables_in(self, schema: str | None, names: Sequence[str]) -> set[str]:
        # In `shop.users`, the first part may be the database.
        if schema == self.database and schema != self.schema:
            schema = self.default_schema
        return {name for (name,) in self.session.query(_TABLES, [self.database, schema, [n.lower() for n in names]])}

    def create_table(self, home: Home, suffix: str, columns: str) -> None:
        if not self.session.query(_SCHEMA, [self.database, home.schema]):
            self.session.query(f"CREATE SCHEMA IF NOT EXISTS {self.quote(home.schema or '')}")
        super().create_table(home, suffix, columns)


DIALECT = DuckDB
