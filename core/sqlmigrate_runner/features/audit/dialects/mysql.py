"""Who may run DDL in a MySQL or MariaDB database, and how to make a login that may not."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ....errors import DatabaseError
from ....schema.catalog import Source
from ..privileges import Role, Roles

_RIGHTS = ("ALTER", "ALTER ROUTINE", "CREATE", "CREATE ROUTINE", "CREATE VIEW", "DROP", "EVENT", "INDEX", "TRIGGER")
_DDL = ", ".join(f"'{right}'" for right in _RIGHTS)
# In a grant on a database, the name is a LIKE pattern.
_GRANTS = f"""
SELECT grantee, '', '', privilege_type FROM information_schema.user_privileges WHERE privilege_type IN ({_DDL})
UNION ALL SELECT grantee, table_schema, '', privilege_type FROM information_schema.schema_privileges
    WHERE privilege_type IN ({_DDL}) AND DATABASE() LIKE table_schema
UNION ALL SELECT grantee, table_schema, table_name, privilege_type FROM information_schema.table_privileges
    WHERE privilege_type IN ({_DDL}) AND table_schema = DATABASE()
"""
_EDGES = {
    "role_edges": "SELECT from_user, from_host, to_user, to_host FROM mysql.role_edges",
    "roles_mapping": "SELECT role, '', user, host FROM mysql.roles_mapping",
}
_Account = tuple[str, str]
# MariaDB's role for everybody.
_PUBLIC = ("PUBLIC", "")


def ddl_roles(session: Source) -> Roles:
    grants = _grants(session)
    members = _members(session)
    everyone = _all_accounts(session)
    shared = _shared_by_all(session, grants)
    reasons: dict[_Account, list[str]] = defaultdict(list)
    for holder, own in grants.items():
        # Its own rights come before those that it inherits.
        reasons[holder] = [f"{rights} ON {on}" for on, rights in own.items()] + reasons[holder]
        heirs = _all_members(holder, members or {})
        if shared & {holder, *heirs}:
            heirs = everyone - {holder}
        for heir in heirs:
            through = f"(through {holder[0] or 'the anonymous account'})"
            reasons[heir] += (f"{rights} ON {on} {through}" for on, rights in own.items() if _passes_on(holder, on))
    roles = [
        Role(f"{user}@{host}" if host else user, bool(host), tuple(why))
        for (user, host), why in sorted(reasons.items())
        if why and not user.startswith(("mysql.", "mariadb."))  # the server's own, which are locked
    ]
    return Roles(roles, complete=members is not None)


def has_login(session: Source, login: str) -> bool:
    return bool(_accounts(session, login))


def app_grants(session: Source, login: str) -> list[str]:
    """Statements that leave `login` (`user` or `user@host`) the rows of this database, and no DDL."""
    grants = _grants(session)
    members = _members(session) or {}
    user, _, host = login.rpartition("@") if "@" in login else (login, "", "%")
    accounts = _accounts(session, login) or [(user, host)]
    [(database,)] = session.query("SELECT DATABASE()")
    shared = _shared_by_all(session, grants)
    # A mandatory role cannot be revoked, so it loses its rights instead.
    with_ddl = set(grants).union(*(_all_members(holder, members) for holder in grants)) - shared
    statements: list[str] = []
    for account in (*sorted(shared), *accounts):
        revoked = [f"{rights} ON {on}" for on, rights in grants.get(account, {}).items()]
        revoked += (_spelled(role) for role, direct in members.items() if account in direct and role in with_ddl)
        statements += (f"REVOKE {what} FROM {_spelled(account)};" for what in revoked)
    rows = f"GRANT SELECT, INSERT, UPDATE, DELETE ON {_name(database)}.*"
    return statements + [f"{rows} TO {_spelled(account)};" for account in accounts]


def _shared_by_all(session: Source, holders: Iterable[_Account]) -> set[_Account]:
    """Those whose rights reach every login, though no table lists it as a member."""
    setting = session.query("SHOW GLOBAL VARIABLES LIKE 'mandatory_roles'")
    listed = (re.sub(r"[`'\"]", "", role).strip() for _, roles in setting for role in roles.split(","))
    mandatory = {(name, host or "%") for name, _, host in (role.partition("@") for role in listed) if name}
    return {_PUBLIC, *mandatory, *(holder for holder in holders if not holder[0])}


def _passes_on(holder: _Account, scope: str) -> bool:
    """Of an anonymous account's rights, other logins get only those on a database."""
    return bool(holder[0]) or scope.endswith("`.*")


def _all_accounts(session: Source) -> set[_Account]:
    return {_account(row[0]) for row in session.query("SELECT grantee FROM information_schema.user_privileges")}


def _accounts(session: Source, login: str) -> list[_Account]:
    return sorted(account for account in _all_accounts(session) if login in (account[0], "@".join(account)))


def _grants(session: Source) -> dict[_Account, dict[str, str]]:
    """For each account and scope, its rights as GRANT spells them."""
    rows = [(_account(who), schema, table, right) for who, schema, table, right in session.query(_GRANTS)]
    grants: dict[_Account, dict[str, str]] = defaultdict(dict)
    for account, schema, table, right in sorted({*rows, *_role_grants(session)}):
        on = f"{_name(schema) if schema else '*'}.{_name(table) if table else '*'}"
        grants[account][on] = f"{grants[account][on]}, {right}" if on in grants[account] else right
    return dict(grants)


def _role_grants(session: Source) -> list[tuple[_Account, str, str, str]]:
    """MariaDB leaves a role's rights on the whole server out of information_schema."""
    rights = {name: f"{name.replace(' ', '_')}_priv" for name in _RIGHTS}
    try:
        rows = session.query(f"SELECT user, {', '.join(rights.values())} FROM mysql.user WHERE host = ''")
    except DatabaseError:
        return []
    return [
        ((user, ""), "", "", right) for user, *row in rows for right, has in zip(rights, row, strict=True) if has == "Y"
    ]


def _members(session: Source) -> dict[_Account, set[_Account]] | None:
    """Each role's direct members; None if this login may not read the grant tables."""
    visible = {
        row[0] for row in session.query("SELECT table_name FROM information_schema.tables WHERE table_schema = 'mysql'")
    }
    query = next((query for table, query in _EDGES.items() if table in visible), None)
    if query is None:
        return None
    try:
        rows = session.query(query)
    except DatabaseError:
        return None
    members = defaultdict(set)
    for role, role_host, user, host in rows:
        members[role, role_host].add((user, host))
    return dict(members)


def _all_members(role: _Account, members: dict[_Account, set[_Account]]) -> set[_Account]:
    found: set[_Account] = set()
    pending = [role]
    while pending:
        new = members.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def _account(grantee: str) -> _Account:
    user, _, host = grantee[1:-1].rpartition("'@'")
    return user, host


def _spelled(account: _Account) -> str:
    user, host = account
    return f"{_name(user)}@{_name(host)}" if host else _name(user)


def _name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
