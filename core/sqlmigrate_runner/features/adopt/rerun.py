"""Tells whether another tool has already applied the files that a run is about to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...engine.attempts import Attempts
from ...engine.history import History
from ...engine.reading import reader_for
from ...errors import HistoryError, Unsupported
from ...migrations.migration import Migration
from ...migrations.program import Program
from ...migrations.survey import survey
from ...schema.catalog import Catalog
from ...sql.effects import Effect
from ...sql.objects import RELATIONS, Name, Role, When
from ...sql.step import Step
from . import handover, is_adopted
from .foreign import ForeignLedger, ledgers_in
from .ledgers import TABLES
from .matching import id_in, origins_of


class _Creation(NamedTuple):
    """A table that a step creates. `conditional` stands for IF NOT EXISTS."""

    step: Step
    table: Name
    conditional: bool


class RerunCheck:
    """Ids such as `1` agree by chance, so a ledger counts only if the files came from its tool, if it was taken over,
    or if tables that the files create exist.
    """

    def __init__(self, history: History, migrations: list[Migration], catalog: Catalog) -> None:
        self.history, self.session, self.migrations = history, history.session, migrations
        self.ledgers = ledgers_in(catalog)
        # After an attempt of ours, the tables that exist may be our own work.
        self.fresh = not history.versions.records and not Attempts(self.session).read()

    @classmethod
    def start(cls, history: History, migrations: list[Migration], *, imported: bool) -> RerunCheck | None:
        """Raises HistoryError if the run must not begin."""
        try:
            taken = handover.sources(history.session) if is_adopted(history) else []
            # Imported files may have been run through a ledger of any name. Others matter only on a first run.
            if imported or not history.versions.records:
                catalog = history.session.catalog(None if imported else TABLES)
            else:
                catalog = Catalog("")
        except Unsupported:
            return None
        check = cls(history, migrations, catalog)
        for ledger in dict.fromkeys([*taken, *check.ledgers]):
            if ledger.kind.id_of and (imported or check.fresh or ledger in taken):
                check._ask(ledger, trusted=ledger in taken)
        if imported and check.fresh and catalog.tables:
            check._refuse_built(list(check._creations(migrations)))
        return check

    def first_file(self, program: Program) -> None:
        """A dump of what Django, Alembic or Entity Framework built shows itself by its tables."""
        # Asking by name first spares a large dump a second reading.
        if self.fresh and self.ledgers and program.created and self.session.catalog(program.created).tables:
            self._refuse_built([creation for creation in _creations(program) if not creation.conditional])

    def _ask(self, ledger: ForeignLedger, *, trusted: bool) -> None:
        origins, kind = origins_of(self.history.folder.versioned.values()), ledger.kind
        trusted |= any(origin.tool == kind.tool for origin in origins.values())
        if not trusted and not (self.fresh and self._existing(list(self._creations(self.migrations)))):
            return
        entries = ledger.read(self.session)
        keys = {migration: id_in(kind, migration, origins) for migration in self.migrations}
        done = [migration for migration, key in keys.items() if entries.has(key) or key in entries.failed]
        if done and (trusted or self._existing(list(self._creations(done)))):
            more = f" and {len(done) - 1} more" if len(done) > 1 else ""
            raise HistoryError(
                f"{ledger} says that {done[0].name}{more} ran here already, so nothing was run",
                hint="take the database over with `baseline --from-ledger`, then migrate",
            )

    def _refuse_built(self, creations: list[_Creation]) -> None:
        existing = self._existing(creations)
        clashing = [creation for creation in existing if not creation.conditional]
        if clashing or (existing and len(existing) == len(creations)):
            step, table, _ = (clashing or existing)[0]
            raise HistoryError(
                f"nothing is recorded in this database, but it has the table {table.text}, which this file creates",
                place=step.place(),
                details=[f"It also has {ledger}." for ledger in self.ledgers],
                hint="record the files that it already has with `baseline VERSION`, then migrate",
            )

    def _creations(self, migrations: list[Migration]) -> Iterator[_Creation]:
        reader = reader_for(self.session)
        for migration in migrations:
            yield from _creations(survey(migration, reader))

    def _existing(self, creations: list[_Creation]) -> list[_Creation]:
        catalog = self.session.catalog({creation.table.lower for creation in creations})
        return [creation for creation in creations if catalog.table(creation.table.name, creation.table.schema)]


def _creations(program: Program) -> Iterator[_Creation]:
    """Without the ledgers of other tools."""
    if not program.created:
        return
    for step in program.steps():
        if Effect.CREATES_TABLE not in step.effects:
            continue
        for mention in step.objects().having(Role.CREATED | Role.REPLACED, until=When.NOW):
            if mention.kind in RELATIONS and mention.name.lower not in TABLES:
                yield _Creation(step, mention.name, mention.conditional)
