"""Who may run DDL in a MySQL or MariaDB database, and how to make a login that may not."""

from __future__ import annotations

from collections import defaultdict

from ....errors import DatabaseError
from ...catalog import Source
from ...privileges import Role, Roles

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
# MariaDB's role for everybody, whose members no table lists.
_PUBLIC = ("PUBLIC", "")


def ddl_roles(session: Source) -> Roles:
    held = {account: [f"{rights} ON {on}" for on, rights in own.items()] for account, own in _grants(session).items()}
    members = _members(session)
    reasons = defaultdict(list, {account: list(own) for account, own in held.items()})
    for role in held:
        for member in _all_accounts(session) - {role} if role == _PUBLIC else _all_members(role, members or {}):
            reasons[member] += (f"{reason} (through {role[0]})" for reason in held[role])
    roles = [
        Role(f"{user}@{host}" if host else user, bool(host), tuple(why))
        for (user, host), why in sorted(reasons.items())
        if not user.startswith(("mysql.", "mariadb."))  # the server's own, which are locked
    ]
    return Roles(roles, complete=members is not None)


def has_login(session: Source, login: str) -> bool:
    return bool(_accounts(session, login))


def app_grants(session: Source, login: str) -> list[str]:
    """Statements that leave `login` (`user` or `user@host`) the rows of this database, and no DDL."""
    grants, members = _grants(session), _members(session) or {}
    user, _, host = login.rpartition("@") if "@" in login else (login, "", "%")
    accounts = _accounts(session, login) or [(user, host)]
    [(database,)] = session.query("SELECT DATABASE()")
    with_ddl = set(grants).union(*(_all_members(holder, members) for holder in grants))
    statements = [
        f"REVOKE {rights} ON {on} FROM {_spelled(account)};"
        for account in (_PUBLIC, *accounts)
        for on, rights in grants.get(account, {}).items()
    ]
    for account in accounts:
        for role, direct in members.items():
            if account in direct and role in with_ddl:
                statements.append(f"REVOKE {_spelled(role)} FROM {_spelled(account)};")
        statements.append(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {_name(database)}.* TO {_spelled(account)};")
    return statements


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
    if not (query := next((query for table, query in _EDGES.items() if table in visible), None)):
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
    return "@".join(_name(part) for part in (account if account[1] else account[:1]))


def _name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
