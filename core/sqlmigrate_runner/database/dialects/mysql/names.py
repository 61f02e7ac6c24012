"""Tells in one round trip whether `catalog.read` can find anything of these names."""

from collections.abc import Collection

from ...catalog import Source, named


def any_taken(session: Source, names: Collection[str]) -> bool:
    condition, params = named("table_name", names)
    sql = f"SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND {condition} LIMIT 1"
    return bool(session.query(sql, params))
