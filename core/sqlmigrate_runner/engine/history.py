"""The folder and the database's records, side by side."""

from __future__ import annotations

from typing import NamedTuple

from ..database.ledger import Ledger
from ..database.session import Session
from ..errors import DatabaseError, HistoryError
from ..migrations.folder import Folder
from ..migrations.migration import Migration
from ..migrations.plan import Plan
from ..migrations.version import Version


class Request(NamedTuple):
    """What one run was asked to do. See `Migrator.migrate`."""

    to: Version | None = None
    resume: bool = False
    from_top: bool = False
    outcome: str | None = None
    revert: bool = False


class History:
    def __init__(self, session: Session, folder: Folder, request: Request | None = None) -> None:
        self.session, self.folder, self.request = session, folder, request or Request()
        self.versions, self.repeatables = Ledger(session), Ledger(session, "_repeatables")
        # Whether a file has made repeatable files due since `due` last listed them.
        self.more_is_due = False

    def ledger_of(self, migration: Migration) -> Ledger:
        return self.repeatables if migration.version is None else self.versions

    def refresh(self) -> bool:
        """Reads what has been recorded since the last call, and says whether there was any."""
        moved = self.versions.has_moved()
        if self.folder.repeatable or not self.folder.versioned:
            moved |= self.repeatables.has_moved()
        return moved

    def plan(self) -> Plan:
        if not self.folder.versioned and not self.folder.repeatable:
            return Plan.make(self.folder, self.versions.records or self.repeatables.records)
        return Plan.make(self.folder, self.versions.records)

    def due(self) -> list[Migration]:
        """The files to apply, in order. Raises HistoryError if any checksum or version is amiss."""
        plan, request, self.more_is_due = self.plan(), self.request, False
        plan.check(out_of_order=self.session.settings.out_of_order)
        migrations = plan.up_to(request.to)
        if len(migrations) == len(plan.pending):
            migrations += plan.due(self.folder, self.repeatables.records, revert=request.revert)
        return migrations

    def note_due_again(self, migrations: list[Migration]) -> None:
        """Once the marks that `Ledger.unsettle` made for these repeatable files have committed."""
        for migration in migrations:
            self.repeatables.note(self.repeatables.records[migration.key]._replace(kind="partial"))
            self.more_is_due = True

    def is_settled(self) -> bool:
        """Whether all is applied and in order, and no runner is at work. Nobody has to queue for the lock to see it."""
        lock = self.session.lock
        if not lock.can_peek:
            return False
        try:
            # The lock's holder may have locked the version table too, and reading that would outlast the timeout.
            if self.session.settings.lock_timeout is not None and not lock.is_free():
                return False
            # The lock comes last: once it is free, whoever wrote the rows has made them durable.
            return self.refresh() and self.session.has_table() and not self.due() and lock.is_free()
        except (DatabaseError, HistoryError) as error:
            if getattr(error, "connection_lost", False):
                raise
            # Whoever holds the lock may be mending it.
            return False
