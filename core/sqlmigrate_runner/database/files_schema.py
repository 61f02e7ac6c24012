"""Ties a history to the schema that `session_sql` sends its files to, so that it is never taken for another's."""

from __future__ import annotations

import re

from ..errors import UsageError
from ..features.drift.table import Snapshot
from .dialects.generic import Generic
from .facts import StoredValues
from .session import Session

_FACT = "files_schema"
_CHOICE = r"""(?i)\b(?:USE\s|SET\s+(?:\w+\s+)?(?:SCHEMA|search_path)\b\s*(?:=|TO\b)?)\s*['"]*([^\s,;'"]+)"""


class FilesSchema:
    def __init__(self, session: Session, name: str) -> None:
        self.session, self.name, self.facts = session, name, StoredValues(session)
        self.is_home = name == session.dialect.schema

    @classmethod
    def of(cls, session: Session) -> FilesSchema | None:
        """None where `session_sql` leaves the schema alone."""
        name = session.files_schema
        if isinstance(session.dialect, Generic):
            # Their rollback does not undo a setting, so the SQL cannot be tried out.
            chosen = re.findall(_CHOICE, session.settings.session_sql or "")
            name = session.dialect.fold(chosen[-1]) if chosen else None
        return cls(session, name) if name else None

    def prepare(self) -> None:
        """Under the lock, before any `record`."""
        self.facts.create()

    def record(self) -> None:
        """In the transaction that records a file."""
        self.facts.set(_FACT, self.name)

    def check(self) -> None:
        """Raises unless the files that are recorded were run in this schema."""
        recorded = self.facts.get(_FACT)
        if recorded == self.name or (recorded is None and (self.is_home or self._holds_managed_tables())):
            return
        home, table = self.session.dialect.schema, self.session.dialect.table
        if self.is_home:
            hint = f"send them to {recorded} again, or give `table` another name to start a history for {self.name}"
        else:
            hint = (
                f"set `table` to {self.name}.{table} to start a history there; to go on with this one, "
                f"choose the schema on the connection instead, and set `table` to {home}.{table}"
            )
        raise UsageError(
            f"session_sql sends the files to the schema {self.name}, "
            f"but those in {home}.{table} were run in {recorded or 'another'}",
            hint=hint,
        )

    def _holds_managed_tables(self) -> bool:
        snapshot = Snapshot(self.session)
        return not snapshot.exists() or any(schema == self.name for schema, _ in snapshot.tables())
