"""What the runner's further tables have in common."""

from __future__ import annotations

from collections.abc import Mapping

from .homes import Home
from .session import Session


class OwnTable:
    """Named after the version table of its home, which is the ledger's by default."""

    suffix: str
    # Those of format 1, which never change, as for `Session.create_table`.
    columns: str
    # The type of each later column, by its name in lower case. `upgrades` adds them to a table that exists.
    added_columns: Mapping[str, str] = {}

    def __init__(self, session: Session, home: Home | None = None) -> None:
        self.session, self.home = session, home or session.homes.ledger
        self.table = session.table(self.suffix, self.home)

    def exists(self) -> bool:
        return self.session.has_table(self.suffix, self.home)

    def create(self) -> None:
        # These come first, since SQLite takes no column after a table's constraints.
        added = [f"{name} {column_type}" for name, column_type in self.added_columns.items()]
        self.session.create_table(self.suffix, ", ".join([*added, self.columns]), self.home)

    def missing_columns(self) -> list[str]:
        """The added columns that the table lacks. Ask before a statement names one."""
        dialect = self.session.dialect
        return [name for name in self.added_columns if not dialect.has_column(self.home, self.suffix, name)]
