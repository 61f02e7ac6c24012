"""Keeps a release from using a column's new name before the rename has filled it.

The release may have no folder, and a login that sees little beyond its own tables. So a rename is known by any of its
signs, and where the runner's tables cannot be read, the rows themselves are asked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

from ...database.session import Session
from ...errors import DatabaseError, Misfit
from ...schema.catalog import Catalog, Column, Table
from ..apps.footprint import Footprint, MappedTable
from ..apps.table import Apps

T = TypeVar("T")


class _Pair(NamedTuple):
    """A column that the release does not map, and a later one that it does."""

    table: Table
    old: Column
    new: Column

    @property
    def names(self) -> tuple[str, str, str]:
        return self.table.name, self.old.name, self.new.name

    def is_marked(self) -> bool:
        from .writer import helper_name

        triggers = {helper_name(purpose, *self.names) for purpose in ("sync", "sync_update")}
        return has_copy_mark(self.new, self.old) or any(each.name in triggers for each in self.table.triggers)

    def looks_alike(self) -> bool:
        return (self.old.type, self.old.collation) == (self.new.type, self.new.collation)


class RenamedColumns:
    """Remembers the pairs that have passed, since a column that is filled stays so."""

    def __init__(self) -> None:
        self._passed: set[_Pair] = set()

    def require_filled(
        self, tables: Iterable[MappedTable], catalog: Catalog, borrow: Callable[[], AbstractContextManager[Session]]
    ) -> None:
        """Raises Misfit. Borrows a session only if some column may be another's copy."""
        pairs = [pair for pair in _pairs(tables, catalog) if pair not in self._passed]
        if not pairs:
            return
        with borrow() as session:
            causes = list(_causes(session, catalog, pairs))
        if causes:
            raise Misfit(
                "this release uses the new name of a column whose rename has not filled it yet",
                details=causes,
                hint="run `backfill run` (after `migrate`, if the backfill is not queued), then start this release",
            )
        self._passed.update(pairs)


def has_copy_mark(new: Column, old: Column) -> bool:
    """Whether a rename keeps the two in step, by a sign that a login sees even if it cannot see triggers."""
    from .writer import copy_mark

    return copy_mark(old.name) in new.rest


def may_be_filling(session: Session) -> bool:
    """False if the runner's tables show that no rename is unfinished."""
    recorded = _recorded(session)
    return recorded is None or not all(recorded.values())


def _pairs(tables: Iterable[MappedTable], catalog: Catalog) -> Iterator[_Pair]:
    for mapped in Footprint.of(tables).tables:
        if table := catalog.table(mapped.name, mapped.schema):
            names = {column.name.lower() for column in mapped.columns}
            for at, old in enumerate(table.columns):
                if old.name.lower() not in names:
                    pairs = (_Pair(table, old, new) for new in table.columns[at + 1 :] if new.name.lower() in names)
                    yield from (pair for pair in pairs if pair.looks_alike() or pair.is_marked())


def _causes(session: Session, catalog: Catalog, pairs: list[_Pair]) -> Iterator[str]:
    from .dialects import rename_class
    from .phases import stem_of

    recorded = _recorded(session) or {}
    announced = _if_allowed(session, Apps(session).renames) or set()
    for pair in pairs:
        table, old, new = pair
        stem = stem_of(*pair.names)
        if stem in recorded:
            if not recorded[stem]:
                yield f"{table.name}.{new.name} has yet to get the values of {old.name}"
        elif stem in announced or pair.is_marked():
            rename = rename_class(session.dialect)(session, catalog, table, old, new.name, default_is_stable=False)
            if _if_allowed(session, rename.has_unfilled_rows) is not False:
                yield (
                    f"{table.name}.{new.name} seems to lack values of {old.name}; if the backfill is complete, "
                    f"let this login read {session.dialect.table} and {session.dialect.table}_backfills"
                )


def _recorded(session: Session) -> dict[str, bool] | None:
    """Whether each rename is filled, by the stem of its files. None if this login cannot tell."""

    def read() -> dict[str, bool]:
        files = session.query(
            f"SELECT version, filename FROM {session.table()} WHERE filename LIKE '%rename%' ORDER BY applied_order"
        )
        if not files:
            return {}
        from .progress import filled_by_stem

        return filled_by_stem(session, ((version, name) for version, name in files))

    return _if_allowed(session, read)


def _if_allowed(session: Session, read: Callable[[], T]) -> T | None:
    """None if the server refuses, which must not spoil a transaction that is open."""
    session.flush()
    in_transaction = session.driver.in_transaction()
    if in_transaction:
        session.query("SAVEPOINT sqlmigrate_look")
    try:
        return read()
    except DatabaseError as error:
        if error.connection_lost:
            raise
        if in_transaction:
            session.query("ROLLBACK TO SAVEPOINT sqlmigrate_look")
        return None
