"""One file's pass over the model: finding tables and other objects by name, noting what changes, and reporting."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..sql.parsing import Cursor, Node, Nodes, walk
from .model import HISTORY, TEMPORARY, Column, Constraint, Key, Schema, SchemaObject, Site, Table
from .traits import Traits
from .verdict import Change, Finding
from .wording import HARMS, RULES, SAFE_WAYS


@dataclass
class Transition:
    """What running applications see happen at once: a transaction, or a statement outside one.

    `tables` and `objects` are as they were before it, and `sites` says which statement did what to which id.
    """

    tables: dict[Key, Table | None] = field(default_factory=dict)
    objects: dict[tuple[str, Key], SchemaObject | None] = field(default_factory=dict)
    touched: dict[int, Table] = field(default_factory=dict)
    sites: dict[tuple[str, object], Site] = field(default_factory=dict)
    locked: set[int] = field(default_factory=set)


class Rules(Traits):
    """The base class of a dialect: its traits, and the hooks that are handed the reading of a file.

    A reading calls these hooks and they call it back, so the two classes share this module.
    """

    def read(self, reading: Reading, cursor: Cursor) -> bool:
        """Reads a statement that is particular to this database, and says whether it was one."""
        return False

    def alter(self, reading: Reading, table: Table, cursor: Cursor) -> bool:
        """The same for an action of ALTER TABLE."""
        return False

    def selects_into_tables(self, reading: Reading) -> bool:
        return False

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        """`on` is the column that the check or foreign key is defined with."""
        return True

    def retyping_rewrites(self, reading: Reading, table: Table, old: Column, new: Column) -> bool:
        return old.type != new.type


class Reading:
    """The state of one file's pass, which every reader of a statement is handed."""

    def __init__(
        self, rules: Rules, schema: Schema, file: str, deployment: int, verified: Collection[tuple[str, str]] = ()
    ) -> None:
        self.rules, self.schema, self.file, self.deployment = rules, schema, file, deployment
        self._verified = {(rules.key(table), rules.key(column)) for table, column in verified}
        self.transition = Transition()
        self.site = Site(0)
        self.path = schema.path
        self.findings: list[Finding] = []
        self.changes: list[Change] = []
        self.settings: dict[str, str] = {}
        self.added_columns: set[int] = set()
        # Tables that the model did not know, and that this file dropped only in case they exist.
        self.dropped_in_case: dict[Key, str] = {}
        self.temporary: list[Table] = []
        self.backfill = False
        # The current statement, and how it is to be read.
        self.text = ""
        self.syntax = rules.syntax
        # What else the current statement may run: the routines that it calls, and SQL that was put in variables.
        self.indirect_sql: list[str] = []
        # Above 0 within a procedural block, where a statement may be under a condition.
        self.depth = 0
        # The words of the current statement, for options that apply to all of it.
        self.options = ""

    def key_of(self, name: Node) -> str:
        return self.rules.key(self.rules.stored(name))

    def mentions(self, nodes: Nodes) -> list[str]:
        return [self.key_of(node) for node in walk(nodes) if node.is_name]

    def namespace(self, name: str) -> str:
        key = self.rules.key(name)
        if key == self.schema.home:
            return ""
        return TEMPORARY if key in self.rules.temporary_schemas else key

    def locate(self, parts: Nodes) -> tuple[Key, str]:
        """The key and the name that something created under this name gets."""
        space = self.namespace(self.rules.stored(parts[-2])) if len(parts) > 1 else self.path[0]
        return self.place(space, self.rules.stored(parts[-1]))

    def place(self, space: str, name: str) -> tuple[Key, str]:
        return (space, self.rules.key(name)), f"{space}.{name}" if space else name

    def candidates(self, parts: Nodes) -> list[Key]:
        key = self.locate(parts)[0]
        return [key] if len(parts) > 1 else [(space, key[1]) for space in (TEMPORARY, *self.path)]

    def find(self, parts: Nodes) -> Table | None:
        return next(filter(None, map(self.schema.tables.get, self.candidates(parts))), None)

    def table(self, parts: Nodes, *, view: bool = False) -> Table:
        """A table that the model lacks was made by another tool, and is in use."""
        table = self.find(parts)
        if not table:
            table = Table(*self.locate(parts), HISTORY, view, complete=False)
            self.schema.tables[table.key] = table
        return table

    def has_read(self, space: str) -> bool:
        """Whether the live catalog told of all in a schema. Only PostgreSQL's goes beyond the default one."""
        return self.schema.live and (space in ("", TEMPORARY) or self.rules.cascades)

    def table_if(self, parts: Nodes, if_exists: object, *, view: bool = False) -> Table | None:
        """Like `table`, but None for one that is known not to exist and need not."""
        key = self.locate(parts)[0]
        absent = self.has_read(key[0]) or key in self.schema.gone
        return self.find(parts) if absent and (if_exists or self.depth) else self.table(parts, view=view)

    def column(self, table: Table, name: Node, **assumed: Any) -> Column:
        """A column that the model lacks was there all along."""
        key = self.key_of(name)
        if key not in table.columns:
            table.columns[key] = Column(self.rules.stored(name), table.created_in, **assumed)
            for before in self.transition.tables.values():
                if before and before.id == table.id:
                    before.columns.setdefault(key, table.columns[key])
        return table.columns[key]

    def column_if(self, table: Table, name: Node, if_exists: object) -> Column | None:
        absent = table.complete and (if_exists or self.depth)
        return table.columns.get(self.key_of(name)) if absent else self.column(table, name)

    def find_object(self, kind: str, parts: Nodes) -> tuple[tuple[str, Key], SchemaObject | None]:
        keys = [(kind, key) for key in self.candidates(parts)]
        key = next((key for key in keys if key in self.schema.objects), (kind, self.locate(parts)[0]))
        return key, self.schema.objects.get(key)

    def function(self, name: Node) -> SchemaObject | None:
        return self.object_anywhere("function", self.key_of(name))

    def object_anywhere(self, kind: str, name: str) -> SchemaObject | None:
        """The object of that name on the search path or, failing that, in any schema."""
        keys = ((kind, (space, name)) for space in (*self.path, *sorted(self.schema.namespaces)))
        return next(filter(None, map(self.schema.objects.get, keys)), None)

    def is_new(self, what: Table | Column | SchemaObject) -> bool:
        """Whether no running release can know of it."""
        return what.created_in == self.deployment

    def is_verified(self, table: Table, column: str) -> bool:
        return (self.rules.key(table.name), self.rules.key(column)) in self._verified

    def touch(self, table: Table, *done: tuple[str, int]) -> None:
        """Call this before changing a table. `done` is what the current statement does, and to which id."""
        if table.key not in self.transition.tables:
            self.transition.tables[table.key] = table.copy()
        self.transition.touched[table.id] = table
        self.transition.sites.update(dict.fromkeys(done, self.site))

    def put(self, table: Table, action: str = "create") -> None:
        self.transition.tables.setdefault(table.key, None)
        self.touch(table, (action, table.id))
        self.schema.tables[table.key] = table
        if table.view:
            self.schema.views[table.id] = table
        if table.key[0] == TEMPORARY:
            self.temporary.append(table)

    def remove(self, table: Table, action: str = "drop") -> None:
        self.touch(table, (action, table.id))
        del self.schema.tables[table.key]
        self.schema.views.pop(table.id, None)
        self.schema.gone.add(table.key)

    def alter(self, table: Table, column: Column, aspect: str, **changes: Any) -> Column:
        self.touch(table, (aspect, column.id))
        key = self.rules.key(column.name)
        table.columns[key] = replace(table.columns[key], **changes)
        return table.columns[key]

    def put_object(self, key: tuple[str, Key], item: SchemaObject | None) -> None:
        """None removes it."""
        before = self.schema.objects.pop(key, None)
        self.transition.objects.setdefault(key, before)
        if item is None or (before and set(before.values) - set(item.values)):
            self.transition.sites["drop", key] = self.site
        if item:
            self.schema.objects[key] = item

    def note(self, kind: str, table: Table, column: Column | None, site: Site | None = None, **more: Any) -> None:
        if table.key[0] != TEMPORARY:
            new = self.is_new(table) or (column is not None and self.is_new(column))
            line = (site or self.site).line
            self.changes.append(Change(kind, table.name, column.name if column else None, line, new=new, **more))

    def report(
        self, case: str, table: Table | None = None, columns: Sequence[str] = (), site: Site | None = None, **facts: str
    ) -> None:
        """`case` is a key of the wording. Nothing on a new table is reported."""
        if self.deployment == HISTORY or (table and self.is_new(table)):
            return
        rule = case.partition("/")[0]
        site = site or self.site
        quote = self.rules.quote
        facts |= {
            "rule": rule,
            "table": ".".join(map(quote, table.name_parts)) if table else "",
            "column": quote(columns[0]) if columns else "",
            "columns": ", ".join(map(quote, columns)),
        }
        own_ways = self.rules.safe_ways
        harm = HARMS.get(case) or HARMS[rule]
        safe = own_ways.get(case) or SAFE_WAYS.get(case) or own_ways.get(rule) or SAFE_WAYS[rule]
        finding = Finding(
            rule,
            RULES[rule],
            self.file,
            site.line,
            harm.format_map(facts),
            safe.format_map(facts),
            table=table.name if table else None,
            columns=tuple(columns),
            waiver=site.allowed.get(rule),
        )
        self.findings.append(finding)

    def report_blocking(self, case: str, table: Table, columns: Sequence[str] = (), **facts: str) -> None:
        """Reports, unless the statement tells the server to fail where it would have to block."""
        if not self.rules.promises_online(self.options):
            self.report(case, table, columns, None, **facts)
