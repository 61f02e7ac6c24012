"""Where MariaDB differs from MySQL."""

from __future__ import annotations

from ...schema.catalog import CHECK, PRIMARY_KEY
from ..model import Column, Constraint, Table
from ..reading import Reading, Rules
from .mysql import MySQL


class MariaDB(MySQL):
    assumed_version = (10, 6)
    # JSON is only another name for LONGTEXT.
    types = {**MySQL.types, "json": MySQL.types["longtext"]}

    def __init__(self, version: str | tuple[int, ...] | None = None, edition: str = "standard") -> None:
        super().__init__(version, edition)
        if self.version >= (11, 2):
            online = "add `, LOCK=NONE` to the ALTER TABLE: this version can copy {table} while it is written to"
            self.safe_ways = {**self.safe_ways, "table-rewrite": online, "table-rewrite/type": online}

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        return not (on and constraint.kind == CHECK) and super().validation_blocks(reading, constraint, on)

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        return Rules.adding_rewrites(self, table, column, volatile, options)

    def retyping_redoes(self, constraint: Constraint, old: Column, new: Column) -> str | None:
        return super().retyping_redoes(constraint, old, new) if constraint.kind == PRIMARY_KEY else None

    def needs_longer_prefix(self, old: float, new: float) -> bool:
        return super().needs_longer_prefix(old, new) and (old > 127 or self.version < (10, 4))


RULES = MariaDB
