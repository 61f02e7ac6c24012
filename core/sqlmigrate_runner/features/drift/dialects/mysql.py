"""MySQL and MariaDB commit each statement and keep no record of who ran it, so the files' text has to tell.

They do count each kind of statement, which shows when no other session on the server has run any DDL.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from ....schema.catalog import named
from ....schema.diff import Difference, TableName
from ..statements import Author, Statements
from ..witness import Judge, Witness

_COUNT = "SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE()"
_TRIGGERS = "SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND "
_REFERRERS = (
    "SELECT table_name FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND "
)
_DDL_COUNTS = """STATUS WHERE Variable_name IN (
    'Com_create_table', 'Com_alter_table', 'Com_rename_table', 'Com_drop_table', 'Com_create_index', 'Com_drop_index',
    'Com_create_view', 'Com_drop_view', 'Com_create_trigger', 'Com_drop_trigger', 'Com_drop_db')"""
_DDL_UNDER_WAY = """
SELECT count(*) FROM information_schema.processlist
WHERE id <> CONNECTION_ID()
AND (INSTR(UPPER(info), 'ALTER') OR INSTR(UPPER(info), 'INDEX') OR INSTR(UPPER(info), 'DROP'))
"""


class MySQLWitness(Witness):
    # How many DDL statements other sessions had begun at the first look, if that is known and all had ended.
    others_ddl: int | None = None

    def start(self, *, looks_at_all: bool) -> None:
        # Where the files name all that they change, their text is enough.
        if looks_at_all:
            count = self._count_others_ddl()
            self.others_ddl = None if self.session.value(_DDL_UNDER_WAY) else count

    def judge(self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool]) -> Judge:
        was_alone = self.others_ddl is not None and self.others_ddl == self._count_others_ddl()

        def author(difference: Difference) -> Author:
            return Author.RUNNER if was_alone else statements().author(difference)

        return author

    def _count_others_ddl(self) -> int | None:
        everyones, ours = (self.session.query(f"SHOW {scope} {_DDL_COUNTS}") for scope in ("GLOBAL", "SESSION"))
        if not everyones:
            return None
        return sum(int(count) for _, count in everyones) - sum(int(count) for _, count in ours)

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
