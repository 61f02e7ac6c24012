"""What each kind of server can tell of who changed its schema."""

from __future__ import annotations

from ....database.session import Session
from ..witness import Witness


def witness_for(session: Session, run: str = "") -> Witness:
    # Imported here, so that a run loads only its own server's catalog reader.
    match session.dialect.family:
        case "postgres":
            from .postgres import PostgresWitness

            return PostgresWitness(session, run)
        case "sqlite":
            from .sqlite import SQLiteWitness

            return SQLiteWitness(session, run)
        case "mysql":
            from .mysql import MySQLWitness

            return MySQLWitness(session, run)
    return Witness(session, run)
