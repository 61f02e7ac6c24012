"""What a database shows of those who change it: their ledgers, and the roles that may run DDL."""

from __future__ import annotations

from dataclasses import dataclass

from ....database.ledger import Ledger
from ....database.session import Session
from ....errors import DatabaseError, Unsupported
from ...adopt.foreign import ForeignLedger, ledgers_in
from ..dialects import privileges_of
from ..privileges import Roles
from .found import OURS


@dataclass(frozen=True)
class FoundLedger:
    """A ledger. `entries` is None where this login may not read it."""

    tool: str
    schema: str | None
    table: str
    entries: int | None


@dataclass(frozen=True)
class ServerSurvey:
    """`roles` is None for a database that has no logins."""

    ledgers: list[FoundLedger]
    roles: Roles | None


def survey(session: Session) -> ServerSurvey:
    dialect = session.dialect
    ours = (
        [FoundLedger(OURS, dialect.schema, dialect.table, len(Ledger(session).read()))] if session.has_table() else []
    )
    theirs = [
        FoundLedger(ledger.kind.tool, ledger.table.schema, ledger.table.name, _count(session, ledger))
        for ledger in ledgers_in(session.catalog(), any_schema=True)
    ]
    try:
        return ServerSurvey(ours + theirs, privileges_of(dialect).ddl_roles(session))
    except Unsupported:
        return ServerSurvey(ours + theirs, None)


def _count(session: Session, ledger: ForeignLedger) -> int | None:
    try:
        return len(ledger.read(session).applied)
    except DatabaseError:
        return None
