"""Whether a release's models can work with the live schema."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..errors import Misfit
from ..features.apps.footprint import Footprint, MappedTable
from ..features.rename.unfilled import has_copy_mark
from ..plural import listed
from ..schema.catalog import Catalog, Column, Table
from ..schema.diff import TableName, lacking, say_missing
from ..schema.triggers import assigns, fires


def require_fit(tables: Iterable[MappedTable], catalog: Catalog, *, inserts: bool = True) -> None:
    """Without `inserts`, only what is missing counts."""
    causes = [cause for table in tables if table.certain for cause in _causes(table, catalog, inserts)]
    if causes:
        raise Misfit(
            "this release's models do not fit the database's schema",
            details=listed(causes),
            hint="apply the migrations that it needs, or start a release that fits this schema",
        )


def located(footprint: Footprint, catalog: Catalog) -> Footprint:
    """With the schema in which this session finds each table."""
    found = ((table, catalog.table(table.name, table.schema)) for table in footprint.tables)
    return footprint._replace(tables=tuple(own._replace(schema=live.schema) if live else own for own, live in found))


def _causes(mapped: MappedTable, catalog: Catalog, inserts: bool) -> Iterator[str]:
    columns = tuple(Column(column.name, column.type) for column in mapped.columns)
    wanted = Table(mapped.schema or "", mapped.name, columns=columns)
    table = catalog.table(mapped.name, mapped.schema)
    yield from map(say_missing, lacking(wanted, table))
    if table and inserts and mapped.writes and not table.is_view:
        name = TableName(wanted.schema, wanted.name)
        filled = {own.name.lower() for own in mapped.columns if own.filled}
        for column in table.columns:
            if column.required and column.name.lower() not in filled and not _set_by_trigger(table, column, filled):
                yield f"the column {name}.{column.name} is required and has no default, and no model fills it"


def _set_by_trigger(table: Table, column: Column, filled: set[str]) -> bool:
    """As both names are while a column is renamed."""
    on_insert = (trigger for trigger in table.triggers if trigger.enabled and fires(trigger, "INSERT"))
    if any(assigns(trigger.definition, column.name) for trigger in on_insert):
        return True
    return any(has_copy_mark(other, column) for other in table.columns if other.name.lower() in filled)
