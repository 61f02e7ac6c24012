"""SQLite has one writer at a time and no online forms, so only what a backfill can batch counts as blocking."""

from __future__ import annotations

from ...database.dialects.sqlite.language import SYNTAX
from ...sql.parsing import Cursor
from ..model import Column, Constraint, Table
from ..reading import Reading, Rules

# In the order in which SQLite tries them.
_AFFINITIES = (
    ("int", "number"),
    ("char", "text"),
    ("clob", "text"),
    ("text", "text"),
    ("blob", "blob"),
    ("real", "real"),
    ("floa", "real"),
    ("doub", "real"),
)


class SQLite(Rules):
    syntax = SYNTAX
    default_schema = "main"
    temporary_schemas = ("temp",)
    views_follow_renames = rebuilds_tables = True
    harmless_statements = frozenset("PRAGMA VACUUM REINDEX ATTACH DETACH SELECT".split())

    def read(self, reading: Reading, cursor: Cursor) -> bool:
        if cursor.take("PRAGMA WRITABLE_SCHEMA") and cursor.nodes[-1].text.upper() not in ("0", "OFF", "RESET"):
            reading.report("unreadable", cause="it allows the schema to be edited as text")
        # Dumps create and fill SQLite's own tables, which no application maps.
        if cursor.take("CREATE TABLE IF NOT EXISTS", "CREATE TABLE", "DELETE FROM", "UPDATE"):
            return reading.key_of(cursor.qualified()[-1]).startswith("sqlite_")
        return cursor.nodes[0].up in self.harmless_statements

    def numbers_itself(self, column: Column, primary_key: Constraint) -> bool:
        return len(primary_key.columns) == 1 and column.type is not None and column.type.text.lower() == "integer"

    def type_harm(self, old: Column, new: Column) -> str | None:
        """Lengths are not enforced, and a column without a type keeps whatever it is given."""
        before, after = _affinity(old), _affinity(new)
        return None if after in (before, "blob") else "change-type"

    def index_blocks(self, definition: str, options: str) -> bool:
        return False

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        return False

    def not_null_blocks(self, proven: bool) -> bool:
        return False

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        return None


def _affinity(column: Column) -> str:
    declared = column.type.text.lower() if column.type else ""
    if not declared:
        return "blob"
    return next((affinity for fragment, affinity in _AFFINITIES if fragment in declared), "number")


RULES = SQLite
