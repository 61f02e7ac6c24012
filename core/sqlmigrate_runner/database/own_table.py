"""What the runner's further tables have in common."""

from __future__ import annotations

from .homes import Home
from .session import Session


class OwnTable:
    """Named after the version table of its home, which is the ledger's by default."""

    suffix: str
    # As for `Session.create_table`.
    columns: str

    def __init__(self, session: Session, home: Home | None = None) -> None:
        self.session, self.home = session, home or session.homes.ledger
        self.table = session.table(self.suffix, self.home)

    def exists(self) -> bool:
        return self.session.has_table(self.suffix, self.home)

    def create(self) -> None:
        self.session.create_table(self.suffix, self.columns, self.home)
