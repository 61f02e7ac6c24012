"""Other tools' ledgers in a live database. They are only ever read."""

from __future__ import annotations

from typing import NamedTuple

from ...database.session import Session
from ...schema.catalog import Catalog, Table
from .ledgers import Entries, LedgerKind, identify


class ForeignLedger(NamedTuple):
    kind: LedgerKind
    table: Table

    @classmethod
    def of(cls, table: Table | None, tool: str | None = None) -> ForeignLedger | None:
        if table is None or "view" in table.kind:
            return None
        kind = identify(table.name, [column.name for column in table.columns], tool)
        return cls(kind, table) if kind else None

    def __str__(self) -> str:
        return f"{self.kind.tool}'s ledger {self.table.name}"

    def read(self, session: Session) -> Entries:
        dialect = session.dialect
        spelled = {column.name.lower(): dialect.quote(column.name) for column in self.table.columns}
        columns = ", ".join(spelled[name] for name in self.kind.columns)
        table = dialect.qualify(self.table.schema, self.table.name)
        return self.kind.entries(session.query(f"SELECT {columns} FROM {table} ORDER BY 1"))


def ledgers_in(catalog: Catalog, *, any_schema: bool = False) -> list[ForeignLedger]:
    """A ledger in a schema that the session does not search belongs to someone else, such as another tenant."""
    tables = (table for table in catalog.tables if any_schema or catalog.table(table.name) is table)
    return [ledger for table in tables if (ledger := ForeignLedger.of(table))]
