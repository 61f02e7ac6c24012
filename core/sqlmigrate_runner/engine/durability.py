"""Commits files without waiting for the disk each time, and reports one only once it is there."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager

from ..database.ledger import Ledger
from ..database.session import Session, Unconfirmed
from ..errors import DatabaseError, cleaning_up
from ..migrations.migration import Migration
from ..migrations.plan import Record
from ..reporter import Applied

_CONFIRM_EVERY = 0.25


class Durability:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.applied = session.applied
        self._waiting: list[tuple[Ledger, Record, Applied]] = []
        # Whether the last of `_waiting` may not have committed at all.
        self._in_doubt = False
        self._confirmed_at = time.monotonic()

    def confirming(self) -> AbstractContextManager[None]:
        return cleaning_up(self.confirm)

    def unconfirmed(self) -> list[str]:
        return [applied.file for _, _, applied in self._waiting]

    def commit(self, ledger: Ledger, migration: Migration, kind: str, started: float) -> None:
        """Writes the file's row and commits the open transaction."""
        record = ledger.write(migration, time.monotonic() - started, kind)
        try:
            self.session.commit(lazily=True)
        except BaseException as error:
            # The server's own refusal is certain. An interrupt or a lost connection is not.
            if not isinstance(error, DatabaseError) or error.connection_lost:
                self._wait(ledger, record, migration, started)
                self._in_doubt = True
            raise
        self._wait(ledger, record, migration, started)
        ledger.note(record)

    def confirm_if_due(self) -> None:
        if not self.session.dialect.commits_lazily or time.monotonic() - self._confirmed_at > _CONFIRM_EVERY:
            self.confirm()

    def _wait(self, ledger: Ledger, record: Record, migration: Migration, started: float) -> None:
        applied = Applied(migration.version and str(migration.version), migration.name, time.monotonic() - started)
        self._waiting.append((ledger, record, applied))

    def confirm(self) -> None:
        """Makes the files committed so far durable, and reports them."""
        if self._waiting and self.session.unconfirmed:
            # Their rows can be read here, which says nothing of the standby.
            raise Unconfirmed
        if self._in_doubt:
            ledger, record, _ = self._waiting[-1]
            if not ledger.holds(record.key, record.checksum):
                self._waiting.pop()
            self._in_doubt = False
        if self._waiting and self.session.dialect.commits_lazily:
            ledger, record, _ = self._waiting[-1]
            ledger.make_durable(record)
        confirmed, self._waiting, self._confirmed_at = self._waiting, [], time.monotonic()
        self.applied += (applied for _, _, applied in confirmed)
        for _, _, applied in confirmed:
            self.session.reporter.applied(applied)
