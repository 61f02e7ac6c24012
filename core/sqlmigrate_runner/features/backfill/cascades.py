"""A batch's DELETE can cascade to rows that a later batch has yet to read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set

from ...schema.catalog import Catalog

_ACTIONS = ("cascade", "set null", "set default")


def reached_from_other_batches(catalog: Catalog, walked: str, deleted: Set[str]) -> set[str]:
    """The tables with rows that the deletes of more than one batch can remove or change, by lower-case name.

    A child that hangs from one row goes with that row's batch. One that refers to its own table or to the walked
    one twice does not, and neither does a row of the walked table itself.
    """
    keys = [
        (key.references[1].lower(), table.name.lower(), key.on_delete)
        for table in catalog.tables
        for key in table.constraints
        if key.references and key.on_delete in _ACTIONS
    ]
    losing_rows = set(deleted)
    cascading = [(parent, child) for parent, child, action in keys if action == "cascade"]
    while more := {child for parent, child in cascading if parent in losing_rows} - losing_rows:
        losing_rows |= more
    routes = [(parent, child) for parent, child, _ in keys if parent in losing_rows]
    arrivals = Counter(child for _, child in routes)
    shared = {child for parent, child in routes if child in (parent, walked) or arrivals[child] > 1}
    while more := {child for parent, child in routes if parent in shared & losing_rows} - shared:
        shared |= more
    return shared
