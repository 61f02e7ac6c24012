"""The schema as the guard pictures it. An `id` stays with its table or column through renames."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from ..schema.catalog import PRIMARY_KEY, UNIQUE
from ..sql.parsing import Nodes
from .types import Type

INDEX = "index"
TEMPORARY = "pg_temp"
# Deployments are numbered. This one stands for all that ran before the guard began to judge.
HISTORY = 0

new_id = count(1).__next__
# A schema (empty for the default one) and a name, both as the dialect compares them.
Key = tuple[str, str]


@dataclass(frozen=True)
class Site:
    """A statement, with the reason for each rule that it waives."""

    line: int
    allowed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """`type` is None where it is not known. `sources` are the columns whose values were copied into this one."""

    name: str
    created_in: int
    type: Type | None = None
    nullable: bool = True
    default: Nodes | None = None
    identity: bool = False
    generated: Nodes | None = None
    stored: bool = False
    charset: str | None = None
    collation: str | None = None
    sources: frozenset[int] = frozenset()
    id: int = field(default_factory=new_id)

    @property
    def filled(self) -> bool:
        """Whether it gets a value when an INSERT leaves it out."""
        return self.identity or self.default is not None or self.generated is not None

    @property
    def required(self) -> bool:
        return not self.nullable and not self.filled


@dataclass(frozen=True)
class Constraint:
    """A constraint or an index. `columns` are ids.

    `shape` is whatever else decides what it demands: the words of a check, an expression or a condition, with ids for
    columns. `not_null` are the columns that a check proves to hold no NULL, and `excused` those whose being NULL
    satisfies it. A unique key is `lenient` if it allows any number of NULLs.
    """

    name: str
    kind: str
    columns: tuple[int, ...]
    valid: bool = True
    shape: tuple[int | str, ...] = ()
    not_null: frozenset[int] = frozenset()
    lenient: bool = True
    text: str = ""
    clustered: bool = False
    excused: frozenset[int] = frozenset()
    id: int = field(default_factory=new_id)

    @property
    def unique(self) -> bool:
        return self.kind in (PRIMARY_KEY, UNIQUE)

    def moved(self, ids: Mapping[int, int]) -> Constraint:
        """The same, on the columns that `ids` puts in the place of its own."""
        return replace(
            self,
            columns=tuple(ids.get(id, id) for id in self.columns),
            shape=tuple(ids.get(part, part) if isinstance(part, int) else part for part in self.shape),
            not_null=frozenset(ids.get(id, id) for id in self.not_null),
        )


@dataclass(eq=False)
class Table:
    """A table or view. One that is not `complete` has further columns, which the files do not tell of.

    `sources` are the tables whose rows were copied into it, and `uses` the tables and columns that a view needs.
    """

    key: Key
    name: str
    created_in: int
    view: bool = False
    complete: bool = True
    columns: dict[str, Column] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    charset: str | None = None
    sources: frozenset[int] = frozenset()
    uses: frozenset[int] = frozenset()
    mentions: frozenset[str] = frozenset()
    query: Nodes = ()
    children: tuple[Table, ...] = ()
    id: int = field(default_factory=new_id)

    def copy(self) -> Table:
        return replace(self, columns=dict(self.columns), constraints=list(self.constraints))

    def names(self, ids: Iterable[int]) -> tuple[str, ...]:
        names = {column.id: column.name for column in self.columns.values()}
        return tuple(names[id] for id in ids if id in names)

    @property
    def name_parts(self) -> list[str]:
        """Its schema, unless that is the default one, and its own name."""
        return self.name.split(".", 1) if self.key[0] else [self.name]

    @property
    def primary_key(self) -> Constraint | None:
        return next((constraint for constraint in self.constraints if constraint.kind == PRIMARY_KEY), None)

    def proves_not_null(self, column: Column) -> bool:
        return any(constraint.valid and column.id in constraint.not_null for constraint in self.constraints)


@dataclass(frozen=True)
class SchemaObject:
    """A function, type or sequence. One that is `internal` is used by the server, and not by applications.

    A domain is `checked` if it has any constraint, and `required` if it is NOT NULL and has no default.
    """

    name: str
    created_in: int
    values: tuple[str, ...] = ()
    volatile: bool = True
    source: str | None = None
    internal: bool = False
    checked: bool = False
    required: bool = False


@dataclass
class Schema:
    """`live` says that it began as a catalog, so that what it lacks does not exist. `gone` is what was dropped."""

    live: bool = False
    home: str = ""
    path: tuple[str, ...] = ("",)
    tables: dict[Key, Table] = field(default_factory=dict)
    views: dict[int, Table] = field(default_factory=dict)
    objects: dict[tuple[str, Key], SchemaObject] = field(default_factory=dict)
    indexes: dict[Key, Table] = field(default_factory=dict)
    namespaces: set[str] = field(default_factory=set)
    gone: set[Key] = field(default_factory=set)

    def holds(self, table: Table) -> bool:
        return self.tables.get(table.key) is table

    def family(self, table: Table) -> list[Table]:
        """The table, its partitions and what inherits from it."""
        return [table, *(member for child in table.children if self.holds(child) for member in self.family(child))]
