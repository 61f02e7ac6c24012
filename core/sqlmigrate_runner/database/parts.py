"""The parts of a dialect that are loaded only once they are needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import Unsupported
from .dialects import Dialect
from .session import Session

if TYPE_CHECKING:
    from ..sql.effects import Language
    from .dialects.generic.state import State
    from .dialects.generic.traffic import LockWaits


def language_of(dialect: Dialect | type[Dialect]) -> Language:
    language: Language = dialect.part("language").LANGUAGE
    return language


def state_of(session: Session) -> State:
    state: State = session.dialect.part("state").STATE(session)
    return state


def lock_waits_of(session: Session) -> LockWaits:
    lock_waits: LockWaits = session.dialect.part("traffic").TRAFFIC(session)
    return lock_waits


def require_catalog(session: Session) -> None:
    """Raises Unsupported where the live schema cannot be read."""
    session.dialect.part("catalog")


def has_catalog(session: Session) -> bool:
    try:
        require_catalog(session)
    except Unsupported:
        return False
    return True
