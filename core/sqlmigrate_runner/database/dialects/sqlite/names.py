"""Tells in one round trip whether `catalog.read` can find anything of these names."""

from collections.abc import Collection

from ...catalog import Source, named


def any_taken(session: Source, names: Collection[str]) -> bool:
    condition, params = named("name", names)
    return bool(session.query(f"SELECT 1 FROM sqlite_master WHERE {condition} LIMIT 1", params))
