"""Who owns the runner's tables: the role that `session_sql` switches to, so that they outlast any one login."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....errors import Unsupported
from ...homes import Home
from ...session import Session

_BECOME = "SELECT pg_catalog.set_config('role', ?, ?)"
# The version table's owner or, before there is one, the files' role, if that may create the next table.
_OWNER = """
SELECT rolname::text, pg_has_role(pg_roles.oid, 'USAGE'), current_setting('role') FROM pg_catalog.pg_roles
WHERE rolname = coalesce(
        (SELECT pg_get_userbyid(relowner) FROM pg_catalog.pg_class
         WHERE relnamespace = to_regnamespace(?) AND relname = ?), ?)
  AND rolname <> current_user AND pg_has_role(session_user, pg_roles.oid, ?)
  AND coalesce(has_schema_privilege(pg_roles.oid, to_regnamespace(?), 'CREATE'),
               has_database_privilege(pg_roles.oid, current_database(), 'CREATE'))
"""
# Whether the current role owns the version table, and whether it may write it or, where it finds none, create one.
_RIGHTS = """
SELECT pg_has_role(relowner, 'USAGE'), coalesce(
    has_table_privilege(pg_class.oid, 'INSERT'),
    has_schema_privilege(to_regnamespace(quote_ident(coalesce(place, current_schema()))), 'CREATE'),
    has_database_privilege(current_database(), 'CREATE'))
FROM (VALUES (?::text, ?::text)) AS wanted (place, name) LEFT JOIN pg_catalog.pg_class ON relname = name
    AND CASE WHEN place IS NULL THEN pg_table_is_visible(pg_class.oid)
        ELSE relnamespace = to_regnamespace(quote_ident(place)) END
"""


@contextmanager
def as_owner(session: Session, home: Home, files_role: str | None) -> Iterator[None]:
    """What the block sends, without a flush, is created by the role that should own it."""
    dialect = session.dialect
    schema, right = dialect.quote(home.schema or ""), "SET" if dialect.version >= (16,) else "MEMBER"
    rows = session.query(_OWNER, [schema, home.table, files_role, right, schema])
    role, inherits, former = rows[0] if rows else (None, False, None)
    if inherits:
        session.send(_BECOME, [role, True])
        yield
        session.send(_BECOME, [former, True])
    elif role and role == files_role:
        raise Unsupported(
            f"the runner's tables should belong to {role}, whose rights this login has only after SET ROLE",
            hint=f"let the login inherit from {role}, or connect to PostgreSQL without the pooler",
        )
    else:
        yield


def stand_in(session: Session, role: str, schema: str | None, table: str) -> None:
    """A login that does not inherit the role's rights becomes the role, until the connection is handed back.

    It stays itself where it has a version table of its own, or the role could not keep one.
    """
    [(inherits, former)] = session.query("SELECT pg_has_role(?, 'USAGE'), current_setting('role')", [role])
    if inherits or session.value(_RIGHTS, [schema, table]):
        return
    _become(session, role)
    session.on_hand_back(lambda: _become(session, former))
    [(_, may_keep)] = session.query(_RIGHTS, [schema, table])
    if not may_keep:
        _become(session, former)


def _become(session: Session, role: str) -> None:
    session.query(_BECOME, [role, False])
