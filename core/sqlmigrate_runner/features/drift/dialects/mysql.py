"""MySQL and MariaDB commit each statement and keep no record of who ran it, so the files' text has to tell."""

from __future__ import annotations

from collections.abc import Collection

from ....schema.catalog import named
from ..statements import Statements
from ..witness import Witness

_COUNT = "SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE()"
_TRIGGERS = "SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND "
_REFERRERS = (
    "SELECT table_name FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND "
)


class MySQLWitness(Witness):
    def count_tables(self) -> int:
        return int(self.session.value(_COUNT))

    def dependents(self, statements: Statements) -> Collection[str]:
        # MariaDB opens every table for each of these queries, so they are asked only where they can matter.
        found: set[str] = set()
        if statements.loose_triggers:
            found |= self._tables(_TRIGGERS, "trigger_name", statements.loose_triggers)
        if statements.renames:
            found |= self._tables(_REFERRERS, "referenced_table_name", statements.names)
        return found

    def _tables(self, query: str, column: str, names: Collection[str]) -> set[str]:
        condition, params = named(column, names)
        rows = self.session.query(query + condition, params)
        return {name.decode() if isinstance(name, bytes) else name for (name,) in rows}
