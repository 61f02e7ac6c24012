"""Which tables some SQL may read or write: those that it names, and all that the catalog leads to from there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

from ...schema.catalog import FOREIGN_KEY, Catalog, Constraint
from ...sql.objects import ROUTINES, Beyond, Kind, Objects, Role, objects_in
from ...sql.step import Step
from ...sql.syntax import Syntax, words_in

_CHANGES_ROWS = frozenset({"INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE", "WITH"})
_WHOLE_ROWS = frozenset({"insert", "replace", "delete", "merge", "truncate", "copy", "load"})
_REDEFINES = Role.REPLACED | Role.ALTERED | Role.DROPPED
# What tables use without being named by it.
_SHARED = ROUTINES | {Kind.SEQUENCE, Kind.TYPE}
# The catalog tells of no route from these to the tables that they affect.
_UNTRACED = frozenset({Kind.RULE, Kind.EVENT, Kind.OTHER})


class Reach(NamedTuple):
    """Names are in lower case, without schemas. `words` are all that it and the code behind it say.

    `grown` are the tables that it inserts into, and `redefines` the routines, types and sequences that it changes.
    An `unknown` one may reach anything.
    """

    tables: frozenset[str]
    words: frozenset[str]
    grown: frozenset[str]
    redefines: frozenset[str]
    unknown: bool

    def meets(self, earlier: Reach) -> str | None:
        """What the two have in common, such that their order matters."""
        if shared := (self.words & earlier.tables) | (self.redefines & earlier.words):
            return f"uses {min(shared)}"
        if self.unknown:
            return "may use any table"
        if earlier.unknown and self.tables:
            return f"uses {min(self.tables)}, which code that the backfill runs may use too"
        return None


class Routes:
    """What a name leads to: through views, routines, triggers, partitions and foreign keys."""

    def __init__(self, catalog: Catalog, routines: Iterable[tuple[str, str | None]], syntax: Syntax) -> None:
        self.syntax = syntax
        self.tables = {table.name.lower() for table in catalog.tables}
        # The code behind a name: all that runs when it is used, and the rest that runs when it is written.
        self._on_use: dict[str, list[str | None]] = defaultdict(list)
        self._on_write: dict[str, list[str]] = defaultdict(list)
        self._family: dict[str, set[str]] = defaultdict(set)
        self._owners: dict[str, set[str]] = defaultdict(set)
        self._parents: dict[str, list[tuple[str, Constraint]]] = defaultdict(list)
        self._children: dict[str, list[tuple[str, Constraint]]] = defaultdict(list)
        self._parsed: dict[str, Objects] = {}
        for name, text in routines:
            self._on_use[name.lower()].append(text)
        self.routines = set(self._on_use)
        for table in catalog.tables:
            name = table.name.lower()
            if "view" in table.kind:
                self._on_use[name].append(table.definition or None)
            self._on_write[name] += (trigger.definition for trigger in table.triggers)
            self._on_write[name] += (f"{c.type} {c.default or ''} {c.generated or ''}" for c in table.columns)
            for part in (*(index.name for index in table.indexes), *(trigger.name for trigger in table.triggers)):
                self._owners[part.lower()].add(name)
            if table.parent:
                self._family[name].add(table.parent[1].lower())
                self._family[table.parent[1].lower()].add(name)
            for key in table.constraints:
                if key.kind == FOREIGN_KEY and key.references:
                    self._parents[name].append((key.references[1].lower(), key))
                    self._children[key.references[1].lower()].append((name, key))

    def of_step(self, step: Step) -> Reach:
        reach = self.of([self.code(step)])
        return reach._replace(unknown=True) if Beyond.UNKNOWN in step.objects().beyond else reach

    def code(self, step: Step) -> str:
        """Without comments, and without the strings that are only values."""
        tokens = self.syntax.tokens(step.statement.text)
        if step.verb not in _CHANGES_ROWS:
            return " ".join(token.text for token in tokens)
        # SQLite takes a string for a name, and PostgreSQL names a sequence in one.
        written = {mention.name.text for mention in step.objects().mentions}
        names = written | {text.rpartition(".")[2] for text in written}
        return " ".join(token.text for token in tokens if token.kind != "string" or token.text in names)

    def of(self, own: list[str]) -> Reach:
        """`own` are statements, or pieces of them such as the name of a table."""
        redefines = frozenset(name for text in own for name in self._named(text, _REDEFINES | Role.WRITTEN, _SHARED))
        words: set[str] = set()
        read: set[str | None] = set()
        texts: set[str | None] = set(own)
        while texts:
            read |= texts
            for text in filter(None, texts):
                words |= self._words_of(text)
            texts = self._behind(words) - read
        # A parent is only looked at, so nothing follows from it.
        if words & (_WHOLE_ROWS | {"update"}):
            parents = (each for name in words & self.tables for each in self._parents[name])
            words |= {parent for parent, key in parents if _concerns(words, key.columns)}
        unknown = any(text is None or self._hides(text) for text in read)
        grown = {name for text in filter(None, read) for name in self._named(text, Role.INSERTED, {Kind.TABLE})}
        grown |= {member for name in grown for member in self._family[name]}
        return Reach(frozenset(words & self.tables), frozenset(words), frozenset(grown), redefines, unknown)

    def _objects(self, text: str) -> Objects:
        if text not in self._parsed:
            self._parsed[text] = objects_in(text, self.syntax, is_code=True)
        return self._parsed[text]

    def _named(self, text: str, roles: Role, kinds: Container[Kind]) -> set[str]:
        return {mention.name.lower for mention in self._objects(text).having(roles) if mention.kind in kinds}

    def _words_of(self, text: str) -> set[str]:
        """With the tables of the indexes and triggers that it names."""
        parts = self._named(text, _REDEFINES | Role.MAINTAINED, {Kind.INDEX, Kind.TRIGGER})
        return words_in(text).union(*(self._owners.get(part, ()) for part in parts))

    def _behind(self, words: set[str]) -> set[str | None]:
        """The code that these names may run. A table that they lead to comes as its quoted name."""
        tables = words & self.tables
        texts = {text for word in words & self._on_use.keys() for text in self._on_use[word]}
        others = {member for name in tables for member in self._family[name]}
        if words & (_WHOLE_ROWS | {"update"}):
            texts.update(text for name in tables for text in self._on_write[name])
            for child, key in (each for name in tables for each in self._children[name]):
                follows = _passes_changes_on(key) or "truncate" in words
                if follows and _concerns(words, key.referenced_columns):
                    others.add(child)
        return texts | {f'"{name}"' for name in others - words}

    def _hides(self, text: str) -> bool:
        """Whether it may reach a table that neither its words nor the catalog lead to."""
        objects = self._objects(text)
        beyond = objects.beyond | objects.beyond_later
        # A new extension has no tables yet that a backfill could use.
        changes_contents = Beyond.CONTENTS in beyond and objects.having(_REDEFINES | Role.REVOKED)
        drops_dependents = Beyond.CASCADE in beyond and self._named(text, Role.DROPPED, _SHARED)
        return bool(
            Beyond.DYNAMIC in beyond
            or changes_contents
            or drops_dependents
            or self._named(text, Role.ALTERED | Role.DROPPED, _UNTRACED)
            or self._named(text, Role.CALLED, {Kind.PROCEDURE}) - self.routines
        )


def _passes_changes_on(key: Constraint) -> bool:
    return any(action in key.definition for action in ("CASCADE", "SET NULL", "SET DEFAULT"))


def _concerns(words: set[str], columns: tuple[str, ...]) -> bool:
    """Whether a change with these words can matter to a foreign key on these columns."""
    return bool(words & _WHOLE_ROWS or not columns or words.intersection(map(str.lower, columns)))
