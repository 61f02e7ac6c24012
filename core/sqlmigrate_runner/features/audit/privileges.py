"""Who may change a schema. Each dialect's `privileges` has `ddl_roles`, `has_login` and `app_grants`."""

from __future__ import annotations

from typing import NamedTuple


class Role(NamedTuple):
    """`name` is `user@host` where the server has hosts. `reasons` say where its right to run DDL comes from."""

    name: str
    can_login: bool
    reasons: tuple[str, ...]


class Roles(NamedTuple):
    """`complete` is False where this login may not see the rights of others."""

    roles: list[Role]
    complete: bool = True
