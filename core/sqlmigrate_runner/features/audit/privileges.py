"""Who may change a schema."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ...database.session import Session


class Role(NamedTuple):
    """`name` is `user@host` where the server has hosts. `reasons` say where its right to run DDL comes from."""

    name: str
    can_login: bool
    reasons: tuple[str, ...]


class Roles(NamedTuple):
    """`complete` is False where this login may not see the rights of others."""

    roles: list[Role]
    complete: bool = True


class Privileges(Protocol):
    """What each module in `dialects` offers."""

    def ddl_roles(self, session: Session) -> Roles: ...

    def has_login(self, session: Session, login: str) -> bool: ...

    def app_grants(self, session: Session, login: str) -> list[str]:
        """Statements that leave the login the rows of this database, and no DDL."""
