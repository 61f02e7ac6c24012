"""Tells in one round trip whether `catalog.read` can find anything of these names."""

from collections.abc import Collection

from ...catalog import Source, named


def any_taken(session: Source, names: Collection[str]) -> bool:
    condition, params = named("relname", names)
    return bool(session.query(f"SELECT 1 FROM pg_class WHERE {condition} LIMIT 1", params))
