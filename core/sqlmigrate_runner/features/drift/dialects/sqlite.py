"""On SQLite the write lock keeps everyone else out during a file, and a counter shows who came between two."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ....migrations.program import Program
from ....schema.catalog import named
from ....schema.diff import Difference, TableName
from ..statements import Author, Statements, fold
from ..witness import Judge, Witness

# A virtual table keeps its rows in further tables, which are named after it.
_SHADOWS = """
SELECT shadow.name FROM (SELECT name FROM sqlite_master WHERE rootpage = 0 AND type = 'table' AND {}) AS virtual_table
CROSS JOIN sqlite_master AS shadow WHERE instr(shadow.name, virtual_table.name || '_') = 1
"""
# Those of full-text and R*Tree tables.
_SHADOW_ENDINGS = frozenset("config content data docsize idx segdir segments stat node parent rowid".split())


class SQLiteWitness(Witness):
    # The schema's version as we last left it, or None once somebody else may have changed the schema.
    version: int | None = None
    # The same within a transaction that is about to commit.
    uncommitted: int | None = None

    def count_tables(self) -> int:
        return int(self.session.value("SELECT count(*) FROM sqlite_master WHERE type IN ('table', 'view')"))

    def dependents(self, statements: Statements) -> Collection[str]:
        condition, names = named("name", statements.names)
        rows = self.session.query(f"SELECT tbl_name FROM sqlite_master WHERE {condition}", names)
        rows += self.session.query(_SHADOWS.format(condition), names)
        if statements.renames:
            # A rename rewrites every definition that refers to the table.
            referring = "SELECT tbl_name FROM sqlite_master WHERE instr(lower(sql), lower(?))"
            for name in names:
                rows += self.session.query(referring, [name])
        return {name for (name,) in rows}

    def start(self, *, looks_at_all: bool) -> None:
        self.version, self.epoch = self._schema_version(), self.session.lock.epoch

    def before_file(self, program: Program) -> None:
        self.uncommitted = None
        has_company, self.epoch = self.epoch != self.session.lock.epoch, self.session.lock.epoch
        if not program.transactional or (has_company and self._schema_version() != self.version):
            self.version = None

    def before_commit(self, program: Program) -> None:
        self.uncommitted = self._schema_version()

    def after_file(self, program: Program) -> None:
        if self.version is not None:
            self.version, self.uncommitted = self.uncommitted, None

    def judge(self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool]) -> Judge:
        was_alone = self.version is not None and self._schema_version() in (self.version, self.uncommitted)

        def author(difference: Difference) -> Author:
            if was_alone and looked_at(difference.table):
                return Author.RUNNER
            owner, _, ending = difference.table.name.rpartition("_")
            if ending in _SHADOW_ENDINGS and difference.new is None and fold(owner) in statements().moved:
                return Author.RUNNER
            return statements().author(difference)

        return author

    def _schema_version(self) -> int:
        return int(self.session.value("PRAGMA schema_version"))
