"""The parts of a dialect that are loaded only once there is work to do. `database.dialect` lists them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import UsageError
from .dialect import Dialect
from .plugins import subclass_of
from .session import Session

if TYPE_CHECKING:
    from ..sql.effects import Language
    from .lock_waits import LockWaits
    from .session_state import State


def language_of(dialect: Dialect | type[Dialect]) -> Language:
    from ..sql.effects import Language

    module = dialect.find_module("language")
    if module is None:
        from .dialects.generic.language import LANGUAGE

        return LANGUAGE
    language = getattr(module, "LANGUAGE", None)
    if not isinstance(language, Language):
        raise UsageError(f"{module.__name__}.LANGUAGE must be a Language", hint="mend or remove its package")
    return language


def state_of(session: Session) -> State:
    from .session_state import State

    module = session.dialect.find_module("state")
    if module is None:
        return State(session)
    return subclass_of(State, getattr(module, "STATE", None), f"{module.__name__}.STATE")(session)


def lock_waits_of(session: Session) -> LockWaits:
    from .lock_waits import LockWaits

    module = session.dialect.find_module("traffic")
    if module is None:
        return LockWaits(session)
    return subclass_of(LockWaits, getattr(module, "TRAFFIC", None), f"{module.__name__}.TRAFFIC")(session)


def require_catalog(session: Session) -> None:
    """Raises Unsupported where the live schema cannot be read."""
    session.dialect.catalog_reader()


def has_catalog(session: Session) -> bool:
    return session.dialect.find_module("catalog") is not None
