"""A live schema, as values. Each dialect's `catalog.read(session, only)` makes one.

Types, defaults and definitions are SQL, spelled as the server spells them. Everything but columns is sorted by name,
so that two reads of the same schema are equal.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

PRIMARY_KEY, UNIQUE, FOREIGN_KEY, CHECK, EXCLUDE = "primary key", "unique", "foreign key", "check", "exclude"


class Column(NamedTuple):
    """`identity` says that the server numbers the column itself, and `generated` is a computed column's expression.

    `rest` is what else its definition says, such as `GENERATED ALWAYS AS IDENTITY`, `STORED` or `ON UPDATE ...`.
    `utc_default` is the default in UTC, where the server shows it in the session's time zone.
    """

    name: str
    type: str
    nullable: bool = True
    default: str | None = None
    generated: str | None = None
    identity: bool = False
    collation: str | None = None
    rest: str = ""
    utc_default: str | None = None

    @property
    def required(self) -> bool:
        """Whether an INSERT that leaves it out fails."""
        return not (self.nullable or self.identity) and self.default is None and self.generated is None


class Index(NamedTuple):
    """`columns` are the key's, with None for an expression. `where` is a partial index's condition."""

    name: str
    columns: tuple[str | None, ...]
    unique: bool = False
    valid: bool = True
    definition: str = ""
    where: str | None = None


class Constraint(NamedTuple):
    """A primary key or unique constraint has an index of the same name. `references` is (schema, table).

    For a foreign key that refers `to_partitions`, the server keeps an `internal` copy for each partition.
    """

    name: str
    kind: str
    columns: tuple[str, ...]
    valid: bool = True
    definition: str = ""
    references: tuple[str, str] | None = None
    referenced_columns: tuple[str, ...] = ()
    on_delete: str | None = None
    to_partitions: bool = False
    internal: bool = False


class Trigger(NamedTuple):
    """`definition` includes the body, or the source of the function that it calls."""

    name: str
    definition: str
    enabled: bool = True


class Table(NamedTuple):
    """`kind` is table, partitioned table, foreign table, view or materialized view.

    `parent` is what it is a partition of, or inherits from. A view has its query as `definition` and, where the server
    keeps track, the (schema, table, column or None) that it `uses`.
    """

    schema: str
    name: str
    kind: str = "table"
    columns: tuple[Column, ...] = ()
    indexes: tuple[Index, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    definition: str = ""
    collation: str | None = None
    parent: tuple[str, str] | None = None
    uses: tuple[tuple[str, str, str | None], ...] = ()

    def column(self, name: str) -> Column | None:
        """The column of exactly that name or, failing that, of that name in any case."""
        exact = (column for column in self.columns if column.name == name)
        return next(exact, None) or next((c for c in self.columns if c.name.lower() == name.lower()), None)

    @property
    def is_view(self) -> bool:
        return self.kind in ("view", "materialized view")

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((c.columns for c in self.constraints if c.kind == PRIMARY_KEY), ())


class Enum(NamedTuple):
    schema: str
    name: str
    values: tuple[str, ...]


class Domain(NamedTuple):
    """`checked` says that it has a check or is NOT NULL, and `required` that it is NOT NULL and has no default."""

    schema: str
    name: str
    checked: bool = False
    required: bool = False


class Function(NamedTuple):
    """A function or procedure. `source` is its body where that is SQL, and `trigger` that only triggers call it."""

    schema: str
    name: str
    volatile: bool = True
    source: str | None = None
    trigger: bool = False


class _Contents(NamedTuple):
    schema: str
    tables: tuple[Table, ...] = ()
    enums: tuple[Enum, ...] = ()
    functions: tuple[Function, ...] = ()
    search_path: tuple[str, ...] = ()
    domains: tuple[Domain, ...] = ()
    # The (schema, name) of those that belong to no column.
    sequences: tuple[tuple[str, str], ...] = ()


class Catalog(_Contents):
    """`schema` is where the session creates a table whose name has none. `tables` includes views."""

    def table(self, name: str, schema: str | None = None) -> Table | None:
        """The table of exactly that name or, failing that, of that name in any case."""
        places = (schema,) if schema else self.search_path
        for place in places or (self.schema,):
            if found := self._by_name.get((place, name)) or self._by_name.get((place.lower(), name.lower())):
                return found
        return None

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Table]:
        folded = {(table.schema.lower(), table.name.lower()): table for table in self.tables}
        return folded | {(table.schema, table.name): table for table in self.tables}


class Source(Protocol):
    """What a reader needs of a session."""

    def query(self, sql: str, params: Sequence[Any] = ..., /) -> list[tuple[Any, ...]]: ...

    def owns(self, schema: str, name: str, /) -> bool: ...


def named(column: str, only: Collection[str] | None) -> tuple[str, list[str]]:
    """A condition that keeps the tables with these names (without a schema, in any case), and its parameters."""
    if only is None:
        return "1 = 1", []
    marks = ", ".join("lower(?)" for _ in only)
    return f"lower({column}) IN ({marks or 'NULL'})", list(only)


def grouped(rows: Iterable[Sequence[Any]]) -> defaultdict[Any, list[Sequence[Any]]]:
    """The rest of each row, by its first value."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[0]].append(row[1:])
    return groups
