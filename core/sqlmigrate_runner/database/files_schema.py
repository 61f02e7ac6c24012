"""Ties a history to the schema that `session_sql` sends its files to, so that it is never taken for another's."""

from __future__ import annotations

from ..errors import UsageError
from .facts import StoredValues
from .session import Session

_FACT = "files_schema"


class FilesSchema:
    def __init__(self, session: Session, name: str) -> None:
        self.session, self.name, self.facts = session, name, StoredValues(session)
        self.is_home = name == session.homes.ledger.schema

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
        home, table = self.session.homes.ledger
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
        """For a history that does not say where it ran. The stored format lists the tables that its files made."""
        if not self.session.has_table("_schema"):
            return True
        sql = f"SELECT count(*) FROM {self.session.table('_schema')} WHERE kind = 'table' AND schema_name = ?"
        return bool(self.session.value(sql, [self.name]))
