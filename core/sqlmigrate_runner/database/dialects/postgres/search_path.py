"""Which schema holds a version table whose name has none, given that the search path can change."""

from __future__ import annotations

from ....errors import UsageError
from ...session import Session

# Each schema that has such a table, whether it is within reach, and whether the connection's own path
# starts at the current schema, rather than falling back to it.
_OTHERS = """
SELECT nspname::text, has_schema_privilege(relnamespace, 'USAGE'),
       (SELECT source IN ('client', 'session')
           AND lower(btrim(split_part(setting, ',', 1), ' "')) IN (lower(current_schema()), '$user')
        FROM pg_catalog.pg_settings WHERE name = 'search_path')
FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname = ? AND relkind = 'r' AND relpersistence <> 't'
ORDER BY nspname <> 'public', nspname
"""
_SHOWN = 3


def choose(session: Session, table: str, user: str, current: str | None, found_in: str | None) -> str:
    """`current` is the first schema of the search path, and `found_in` the first on it that has the table."""
    if current is None:
        names = [f"{schema}.{table}" for schema, *_ in session.query(_OTHERS, [table])[:_SHOWN]]
        hint = f"set `table` to {' or '.join(names) or 'SCHEMA.NAME'}"
        raise UsageError("the search_path names no schema that exists", hint=hint)
    # A schema named after the user jumps to the front of the default path as soon as it is created.
    if found_in not in (None, current) and current != user:
        raise _ambiguous(table, current, [str(found_in)])
    return found_in or current


def refuse_second_history(session: Session, table: str, schema: str, *, switches_role: bool) -> None:
    """Raises if the table, which `schema` lacks, may have been left behind by a change of the search path.

    Another schema's history is a neighbour's only if neither is `public`, and the connection chose its path itself
    or has no rights there. A default path can be changed by a file, or by anyone, without the caller's knowledge.
    """
    lost = []
    for other, reachable, path_is_chosen in session.query(_OTHERS, [table]):
        is_neighbour = "public" not in (schema, other) and (path_is_chosen or not (reachable or switches_role))
        if other != schema and not is_neighbour:
            lost.append(other)
    if lost:
        raise _ambiguous(table, schema, lost)


def tell_of_neighbours(session: Session, table: str, schema: str) -> None:
    if others := session.query(_OTHERS, [table]):
        session.reporter.notice(f"Starting a history in the schema {schema}, apart from the one in {others[0][0]}")


def _ambiguous(table: str, current: str, others: list[str]) -> UsageError:
    shown = others[:_SHOWN]
    more = f" and {len(others) - _SHOWN} more" if len(others) > _SHOWN else ""
    return UsageError(
        f"the search_path starts at the schema {current}, but {table} is in {', '.join(shown)}{more}",
        hint=f"set `table` to {' or '.join(f'{other}.{table}' for other in shown)} to go on with that history, "
        f"or to {current}.{table} to start another",
    )
