"""Who may run DDL in a PostgreSQL database, and how to make a login that may not."""

from __future__ import annotations

from ....schema.catalog import Source
from ..privileges import Role, Roles

_SCHEMAS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
# What each role holds itself or through PUBLIC. A member can always get at it, by inheritance or SET ROLE.
_REASONS = f"""
WITH held (role, reason) AS (
    SELECT oid, 'superuser' FROM pg_roles WHERE rolsuper
    UNION SELECT oid, 'CREATEROLE, so it can join any role' FROM pg_roles
        WHERE rolcreaterole AND current_setting('server_version_num')::int < 160000
    UNION SELECT datdba, 'owns the database' FROM pg_database WHERE datname = current_database()
    UNION SELECT a.grantee, 'CREATE on the database' FROM pg_database d, aclexplode(d.datacl) a
        WHERE d.datname = current_database() AND a.privilege_type = 'CREATE' AND a.grantee <> d.datdba
    UNION SELECT n.nspowner, 'owns schema ' || n.nspname FROM pg_namespace n WHERE {_SCHEMAS}
    UNION SELECT a.grantee, 'CREATE on schema ' || n.nspname FROM pg_namespace n, aclexplode(n.nspacl) a
        WHERE {_SCHEMAS} AND a.privilege_type = 'CREATE' AND a.grantee <> n.nspowner
    UNION SELECT c.relowner, 'owns tables in ' || n.nspname
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE {_SCHEMAS} AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION SELECT a.grantee, 'TRIGGER on tables in ' || n.nspname
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, aclexplode(c.relacl) a
        WHERE {_SCHEMAS} AND a.privilege_type = 'TRIGGER' AND a.grantee <> c.relowner
)
SELECT r.rolname::text, r.rolcanlogin, held.reason || CASE
    WHEN held.role = r.oid THEN '' WHEN held.role = 0 THEN ' (through PUBLIC)'
    ELSE ' (through ' || pg_get_userbyid(held.role) || ')' END
FROM pg_roles r JOIN held ON CASE
    WHEN r.rolsuper THEN held.role = r.oid AND held.reason = 'superuser'
    WHEN held.role = 0 THEN true ELSE pg_has_role(r.oid, held.role, 'MEMBER') END
WHERE r.rolname !~ '^pg_' AND has_database_privilege(r.oid, current_database(), 'CONNECT')
ORDER BY 1, 3
"""


def ddl_roles(session: Source) -> Roles:
    reasons: dict[tuple[str, bool], list[str]] = {}
    for name, can_login, reason in session.query(_REASONS):
        reasons.setdefault((name, can_login), []).append(reason)
    return Roles([Role(name, can_login, tuple(why)) for (name, can_login), why in reasons.items()])


def has_login(session: Source, login: str) -> bool:
    return bool(session.query("SELECT 1 FROM pg_roles WHERE rolname = ?", [login]))


def app_grants(session: Source, login: str) -> list[str]:
    """Statements that leave `login` the rows of the current schema, and no DDL. The session's role is the owner."""
    [(app, owner, database, schema, is_owner)] = session.query(
        "SELECT quote_ident(?), quote_ident(current_user), quote_ident(current_database()),"
        " quote_ident(coalesce(current_schema(), 'public')), current_user = ?",
        [login, login],
    )
    statements = []
    if is_owner:
        owner = "schema_owner"
        statements.append(f"CREATE ROLE {owner} LOGIN; -- give it a password, and migrate with it from now on")
    # REASSIGN OWNED would also hand over the login's other databases.
    for (change,) in session.query(_OWNED, [login]):
        statements.append(f"ALTER {change} OWNER TO {owner};")
    for (statement,) in session.query(_MEMBERSHIPS, [login]):
        statements.append(statement)
    rows = "SELECT, INSERT, UPDATE, DELETE"
    later = f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA {schema} GRANT"
    return [
        *statements,
        f"GRANT USAGE, CREATE ON SCHEMA {schema} TO {owner};",
        f"REVOKE CREATE ON DATABASE {database} FROM PUBLIC, {app};",
        f"REVOKE CREATE ON SCHEMA {schema} FROM PUBLIC, {app};",
        f"REVOKE TRIGGER ON ALL TABLES IN SCHEMA {schema} FROM PUBLIC, {app};",
        f"GRANT CONNECT ON DATABASE {database} TO {app};",
        f"GRANT USAGE ON SCHEMA {schema} TO {app};",
        f"GRANT {rows} ON ALL TABLES IN SCHEMA {schema} TO {app};",
        f"GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA {schema} TO {app};",
        f"{later} {rows} ON TABLES TO {app};",
        f"{later} USAGE, SELECT ON SEQUENCES TO {app};",
        *(statement for (statement,) in session.query(_ATTRIBUTES, [login])),
    ]


_OWNED = """
SELECT upper(o.type) || ' ' || o.identity
FROM pg_roles r JOIN pg_shdepend s ON s.refobjid = r.oid AND s.deptype = 'o'
JOIN pg_database d ON d.datname = current_database() AND d.oid IN (s.dbid, s.objid),
pg_identify_object(s.classid, s.objid, 0) o
WHERE r.rolname = ? AND coalesce(o.schema, '') !~ '^pg_' AND o.type IN ('database', 'schema', 'table', 'foreign table',
    'view', 'materialized view', 'sequence', 'type', 'function', 'procedure')
ORDER BY o.type = 'sequence', 1
"""
_MEMBERSHIPS = f"""
SELECT 'REVOKE ' || quote_ident(g.rolname) || ' FROM ' || quote_ident(r.rolname) || ';'
FROM pg_auth_members m JOIN pg_roles g ON g.oid = m.roleid JOIN pg_roles r ON r.oid = m.member
WHERE r.rolname = ? AND g.rolname IN (
    SELECT name FROM ({_REASONS}) found (name, login, reason) WHERE reason !~ 'through PUBLIC')
"""
_ATTRIBUTES = """
SELECT 'ALTER ROLE ' || quote_ident(rolname) || ' NOSUPERUSER NOCREATEROLE;' FROM pg_roles
WHERE rolname = ? AND (rolsuper OR rolcreaterole) AND oid <> 10
"""
