"""Reads the tables that some files concern, and says who made each change to them."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...database.session import Session
from ...migrations.program import Program
from ...schema.catalog import Catalog
from ...schema.diff import Difference, TableName, tables_of
from ...schema.parts import Parts
from .secrets import with_masked_names
from .statements import Author, Statements
from .table import Snapshot

Tables = dict[TableName, Parts]
# Says who made a change. Reading the files is put off until it needs their statements.
Judge = Callable[[Difference], Author]
# Beyond this many names, reading the whole catalog is as quick.
MANY_NAMES = 500


class Witness:
    """For a server that cannot say who changed what. Each watch has one, and `run` is that watch's name."""

    # Whether it can tell the runner's changes from later ones once their files have committed.
    remembers = False
    # False where no managed table is watched, so that no part that the snapshot has can go.
    needs_locks = True

    def __init__(self, session: Session, run: str = "") -> None:
        self.session, self.run, self.snapshot = session, run, Snapshot(session)
        # What one look has taken in, the next must too, even if it depends on nothing any more.
        self._wanted: set[str] = set()

    def count_tables(self) -> int:
        """About how many `catalog(None)` would read. By default, too many to do that for the sake of speed."""
        return 1_000_000

    def catalog(self, statements: Statements | None) -> Catalog:
        """The tables that these statements name, and those that depend on what they name. With None, all."""
        if statements is None:
            return self.session.catalog()
        if not statements.names:
            return Catalog(self.session.dialect.schema or "")
        self._wanted.update(statements.names, self.dependents(statements))
        return self.session.catalog(self._wanted if len(self._wanted) <= MANY_NAMES else None)

    def dependents(self, statements: Statements) -> Collection[str]:
        """The names of further tables that the statements may change. By default, those of all the managed ones."""
        return [table.name for table in self.snapshot.tables()]

    def tables_in(self, catalog: Catalog) -> Tables:
        dialect = self.session.dialect
        tables = tables_of(catalog, dialect.schema or catalog.schema, dialect.quote(dialect.schema or ""))
        return {table: with_masked_names(parts, self.snapshot.syntax) for table, parts in tables.items()}

    def is_tenant(self, schema: str) -> bool:
        """Whether the schema has a version table of its own, and so another runner."""
        return False

    def start(self, *, looks_at_all: bool) -> None:
        """Just before the first look."""

    def before_file(self, program: Program) -> None:
        """As for a check."""

    def before_commit(self, program: Program) -> None:
        """As for a check."""

    def after_file(self, program: Program) -> None:
        """As for a check."""

    def catalog_afterwards(self, statements: Statements | None) -> Catalog:
        """With any further table that the server says the files touched."""
        return self.catalog(statements)

    def judge(self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool]) -> Judge:
        """After `catalog_afterwards`."""
        return lambda difference: statements().author(difference)

    def forget(self, run: str) -> None:
        """Removes what was recorded of a run's files."""
