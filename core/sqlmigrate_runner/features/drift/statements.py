"""What the text of some files says that they change.

It tells which tables to look at beforehand, and whether a change is the files' own where the server cannot.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from ...errors import FileError
from ...migrations.migration import Migration
from ...migrations.reader import Reader
from ...schema.catalog import Column, Constraint, Function, Index
from ...schema.diff import Difference, TableName
from ...schema.parts import TABLE, Kind, Value, definition_of
from ...sql import objects
from ...sql.effects import Effect
from ...sql.objects import CHANGES_DEFINITION, RELATIONS, Beyond, Mention, Role, When, objects_in
from ...sql.syntax import unquote

_UNTOLD = Beyond.DYNAMIC | Beyond.PROCEDURE | Beyond.CONTENTS | Beyond.UNKNOWN
_RENAMED = Role.RENAMED_FROM | Role.RENAMED_TO
# With one of these, a new table takes its parts from somewhere else.
_COPYING = {"like", "select", "inherits", "partition", "execute"}
# Besides the name of its table or of a column, what the name that a server makes up for a key can begin with.
_MADE_UP = ("sqlite_autoindex", "constraint_", "functional_index", "primary", *"0123456789")
# For each clause of a column on PostgreSQL, the words of which a statement that changes it has at least one.
_CHANGING_A_CLAUSE = (
    {"type"},
    {"type"},
    {"null", "primary", "identity"},
    {"type", "default", "expression"},
    {"type", "identity", "generated"},
)
# PostgreSQL cuts longer names short.
_NAME_BYTES = 63


class Author(Enum):
    RUNNER = auto()
    SOMEONE_ELSE = auto()
    UNKNOWN = auto()


def fold(name: str) -> str:
    return name.lower().encode()[:_NAME_BYTES].decode(errors="ignore")


class Statements:
    """Except in `names` and `schemas`, names are folded and have no schema."""

    def __init__(self, migrations: Iterable[Migration], reader: Reader) -> None:
        self.syntax = reader.syntax
        # Of everything that they define, change or drop, as it is written.
        self.names: set[str] = set()
        self.schemas: set[str] = set()
        # For each table that they change, the statements that do.
        self.tables: defaultdict[str, list[str]] = defaultdict(list)
        self.created: set[str] = set()
        # The name that each renamed table had at first.
        self.origins: dict[str, str] = {}
        # What they rename or drop, and so change in the definitions that refer to it.
        self.moved: set[str] = set()
        self.renames = False
        # Whether they may change what they do not name, and whether they may drop it by way of something else.
        self.is_open_ended = self.cascades_indirectly = False
        # The triggers that they name without a table.
        self.loose_triggers: set[str] = set()
        self._functions: set[str] = set()
        self._objects: set[str] = set()
        self._replaced: set[str] = set()
        self._loosely_changed: set[str] = set()
        self._renamed_schemas: set[str] = set()
        self._called: set[str] = set()
        self._code: list[str] = []
        self._said: dict[str | None, set[str]] = {}
        for migration in migrations:
            try:
                for step in migration.steps(reader, join=True):
                    if step.effects & (Effect.SCHEMA | Effect.SESSION) and not reader.is_about_own_table(step):
                        self._add(step.statement.text, step.effects)
            except FileError:
                self.is_open_ended = True

    def follow_calls(self, routines: Iterable[Function]) -> None:
        """Adds the bodies of the procedures that they call."""
        bodies = {fold(routine.name): routine.source for routine in routines if routine.source}
        while called := self._called & bodies.keys():
            self._add(bodies.pop(called.pop()), Effect.SCHEMA | Effect.SESSION, is_code=True)

    def _add(self, text: str, effects: Effect, *, is_code: bool = False) -> None:
        found = objects_in(text, self.syntax, is_code=is_code)
        changed = found.having(CHANGES_DEFINITION, until=When.PERHAPS)
        if Effect.SESSION in effects:
            self._code.append(text)
        if Effect.SESSION | Effect.DATA in effects and not changed and not self.syntax.mysql_comments:
            # Except on MySQL, a function can run DDL too, as PostGIS's AddGeometryColumn does.
            self.is_open_ended |= bool(found.having(Role.CALLED, until=When.NOW))
        if not found.having(Role.GRANTED | Role.REVOKED, until=When.NOW) or changed:
            self.is_open_ended |= bool(found.beyond & _UNTOLD)
        self._called.update(fold(call.name.name) for call in found.having(Role.CALLED, until=When.PERHAPS))
        if any(mention.kind is objects.Kind.PROCEDURE for mention in changed):
            # A file often defines a procedure, calls it and drops it again.
            changed = found.having(CHANGES_DEFINITION)
        for before, mention in zip([None, *changed], changed, strict=False):
            self._add_mention(mention, text, found.beyond)
            if before and mention.role is Role.RENAMED_TO and mention.kind in RELATIONS:
                old = fold(before.name.name)
                self._add_rename(old, fold(mention.name.name))

    def _add_rename(self, old: str, new: str) -> None:
        self.origins[new] = self.origins.get(old, old)
        self.tables[new] = [*self.tables[new], *self.tables[old]]
        for names in (self.created, self._replaced, self._loosely_changed):
            if old in names:
                names.add(new)

    def _add_mention(self, mention: Mention, text: str, beyond: Beyond) -> None:
        name = fold(mention.name.name)
        table = mention.name if mention.kind in RELATIONS else mention.on
        if mention.kind is not objects.Kind.COLUMN:
            self._objects.add(name)
            self.names.update(each.name for each in (mention.name, table) if each and each.name)
            self.schemas.update(each.schema for each in (mention.name, table) if each and each.schema)
        if mention.kind is objects.Kind.TRIGGER and table is None:
            self.loose_triggers.add(mention.name.name)
        if mention.kind is objects.Kind.FUNCTION:
            self._functions.add(name)
        if mention.role & (_RENAMED | Role.DROPPED):
            self.moved.add(name)
        if mention.role & _RENAMED:
            self.renames = True
            if mention.kind is objects.Kind.SCHEMA:
                self._renamed_schemas.add(name)
        if Beyond.CASCADE in beyond and table is None:
            self.cascades_indirectly = True
        if mention.kind in RELATIONS and mention.role is Role.CREATED:
            self.created.add(name)
        if table:
            self.tables[fold(table.name)].append(text)
            if mention.kind in RELATIONS and mention.role in Role.DROPPED | Role.REPLACED:
                self._replaced.add(fold(table.name))
            elif Beyond.OTHER_PARTS in beyond:
                self._loosely_changed.add(fold(table.name))

    def change(self, table: TableName) -> bool:
        """Whether one of them is about this very table."""
        return fold(table.name) in self.tables or self.rename_schema_of(table)

    def rename_schema_of(self, table: TableName) -> bool:
        return fold(table.schema) in self._renamed_schemas

    def author(self, difference: Difference) -> Author:
        if self.account_for(difference):
            return Author.RUNNER
        return Author.UNKNOWN if self.is_open_ended or self.change(difference.table) else Author.SOMEONE_ELSE

    def account_for(self, difference: Difference) -> bool:
        """Whether the change is one that they ask for, or that follows from one."""
        table, part, old, new = difference
        name = fold(table.name)
        if self.rename_schema_of(table) or (name in self.origins and part.kind is not Kind.COLUMN):
            return True
        if part.kind in (Kind.INDEX, Kind.TRIGGER, Kind.TYPE) and fold(part.name.rpartition(".")[2]) in self._objects:
            return True
        if self._follows(difference):
            return True
        said = self._said_of(name)
        is_copy = name in self.created and not said.isdisjoint(_COPYING)
        if self.is_open_ended:
            said = said | self._said_of(None)
        if name not in self.tables and name not in said:
            return False
        if is_copy or part == TABLE or part.kind is Kind.TYPE or fold(part.name) in said:
            return True
        if part.kind is Kind.CONSTRAINT and "detach" in said:
            # A partition that is detached concurrently keeps its bounds as a check.
            return True
        if not old:
            return _is_on(said, new) and _has_made_up_name(new, table)
        # Only the columns of a system-versioned table go without being named.
        loses_a_column = part.kind is Kind.COLUMN and new is None and "versioning" not in said
        return name in self._replaced or (name in self._loosely_changed and not loses_a_column) or _is_on(said, old)

    def only_rewrite(self, difference: Difference) -> bool:
        """On PostgreSQL, whether they write this part's rows in the catalog again without asking for this change."""
        table, part, old, new = difference
        name = fold(table.name)
        if self.is_open_ended or name not in self.tables or name in self.created:
            return False
        said = self._said_of(name)
        if part.kind in (Kind.INDEX, Kind.CONSTRAINT):
            # Whatever is on a column is built again when its type changes.
            asks_for_one = not said.isdisjoint({"add", "create", "attach"})
            return not old and "type" in said and not (asks_for_one and self.account_for(difference))
        if not isinstance(old, Column) or not isinstance(new, Column) or name in self.origins:
            return False
        if fold(part.name) in self.moved or self._follows(difference):
            return False
        clauses = zip(definition_of(old).clauses, definition_of(new).clauses, _CHANGING_A_CLAUSE, strict=True)
        return any(before != after and said.isdisjoint(words) for before, after, words in clauses)

    def _follows(self, difference: Difference) -> bool:
        """A definition that refers to something changes when that is renamed, and may go when that is dropped."""
        _, part, old, new = difference
        # On SQLite, a foreign key without a name goes by its definition, and so seems new.
        value = old or (new if isinstance(new, Constraint) and not new.name else None)
        referred = self._names_in(str(definition_of(value))) if value else set()
        # A trigger's definition includes its function's body.
        if part.kind is Kind.TRIGGER and not referred.isdisjoint(self._functions):
            return True
        return (self.renames or new is None) and not referred.isdisjoint(self.moved)

    def _said_of(self, table: str | None) -> set[str]:
        """The names in the statements about a table or, with None, in those that run code."""
        if table not in self._said:
            texts = self._code if table is None else self.tables.get(table, [])
            self._said[table] = self._names_in(*dict.fromkeys(texts))
        return self._said[table]

    def _names_in(self, *texts: str) -> set[str]:
        """Strings are read too, since they hold dynamic SQL and the names of sequences."""
        names: set[str] = set()
        for text in texts:
            for token in self.syntax.tokens(text):
                if token.kind == "string":
                    names |= self._names_in(token.text[1:-1])
                elif token.kind in ("word", "name"):
                    names.add(fold(unquote(token.text)))
        return names


def _is_on(columns: set[str], value: Value | None) -> bool:
    """Whether it is a key, check or index on one of these columns, or on none."""
    if not isinstance(value, Index | Constraint):
        return False
    own = {fold(column) for column in value.columns if column}
    return not own or not own.isdisjoint(columns)


def _has_made_up_name(value: Value | None, table: TableName) -> bool:
    assert isinstance(value, Index | Constraint)
    # A long table name is cut short to leave room for the rest.
    beginnings = (table.name[:20], *filter(None, value.columns), *_MADE_UP)
    return not value.name or value.name.lower().startswith(tuple(map(str.lower, beginnings)))
