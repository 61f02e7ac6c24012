"""Which tables some SQL may read or write: those that it names, and all that the catalog leads to from there."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...schema.catalog import FOREIGN_KEY, Catalog, Constraint
from ...sql.step import Step
from ...sql.syntax import NAME, WORD_CHAR, Syntax, name_parts

_CHANGES_ROWS = re.compile(r"(?i)(?:INSERT|REPLACE|UPDATE|DELETE|MERGE|WITH)\b")
_WHOLE_ROWS = frozenset({"insert", "replace", "delete", "merge", "truncate", "copy", "load"})
# The statements that act on what they name, and on nothing else.
_BY_NAME = re.compile(
    r"(?i)(?:INSERT|REPLACE|UPDATE|DELETE|MERGE|WITH|SELECT|VALUES|COPY|LOAD DATA|TRUNCATE|CREATE|RENAME|REVOKE|REFRESH"
    r"|ANALYZE|VACUUM|REINDEX|OPTIMIZE|SET|RESET|SHOW|PRAGMA|LOCK|UNLOCK|BEGIN|START|COMMIT|END|ROLLBACK|SAVEPOINT"
    r"|RELEASE|DO|CALL|(?:ALTER|DROP) (?:TEMPORARY |MATERIALIZED )?"
    r"(?:TABLE|VIEW|INDEX|TRIGGER|FUNCTION|PROCEDURE|POLICY|SEQUENCE|TYPE|DOMAIN))\b"
)
_BEYOND_NAMES = re.compile(
    r"(?i)\b(?:EXECUTE\b(?!\s+(?:FUNCTION|PROCEDURE|ON)\b)|(?:ALTER|DROP)\s+(?:SCHEMA|DATABASE|EXTENSION|OWNED)\b"
    r"|DROP\s+(?:TYPE|DOMAIN|FUNCTION|SEQUENCE)\b[^;]{0,500}\bCASCADE\b|ALL\s+TABLES\b|writable_schema\b|dblink)"
)
_CALLS = re.compile(rf"(?i)\bCALL\s+({NAME})")
_INSERTS = re.compile(rf"(?i)\bINTO\s+({NAME})")
_NAMES_A_PART = re.compile(r"(?i)\b(?:DROP|ALTER|REINDEX)\s+(?:INDEX|TRIGGER)\b")
_REDEFINES = re.compile(
    r"(?i)\b(?:CREATE\s+OR\s+REPLACE|ALTER|DROP)\s+(?:FUNCTION|PROCEDURE|SEQUENCE|TYPE|DOMAIN)\s+"
    rf"(?:IF\s+EXISTS\s+)?((?:{NAME}\s*(?:\([^()]*\)\s*)?,\s*)*{NAME})"
)
_QUOTED = re.compile(r'"([^"\n]+)"|`([^`\n]+)`|\[([^\]\n]+)\]')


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
        return reach if _BY_NAME.match(step.code) else reach._replace(unknown=True)

    def code(self, step: Step) -> str:
        """Without comments, and without the strings that are only values."""
        skipped = "string" if _CHANGES_ROWS.match(step.code) else None
        return " ".join(text for kind, text, _ in self.syntax.tokens(step.statement.text) if kind != skipped)

    def of(self, own: list[str]) -> Reach:
        redefines = frozenset(name for text in own for name in _named_by(_REDEFINES, text))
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
        grown = {name for text in filter(None, read) for name in _named_by(_INSERTS, text)}
        grown |= {member for name in grown for member in self._family[name]}
        return Reach(frozenset(words & self.tables), frozenset(words), frozenset(grown), redefines, unknown)

    def _words_of(self, text: str) -> set[str]:
        words = _words_in(text)
        if _NAMES_A_PART.search(text):
            words |= {table for word in words for table in self._owners.get(word, ())}
        return words

    def _behind(self, words: set[str]) -> set[str | None]:
        """The code that these names may run. A table that they lead to comes as its quoted name."""
        tables = words & self.tables
        texts = {text for word in words & self._on_use.keys() for text in self._on_use[word]}
        others = {member for name in tables for member in self._family[name]}
        if words & (_WHOLE_ROWS | {"update"}):
            texts.update(text for name in tables for text in self._on_write[name])
            for child, key in (each for name in tables for each in self._children[name]):
                follows = re.search(r"\b(?:CASCADE|SET NULL|SET DEFAULT)\b", key.definition) or "truncate" in words
                if follows and _concerns(words, key.referenced_columns):
                    others.add(child)
        return texts | {f'"{name}"' for name in others - words}

    def _hides(self, text: str) -> bool:
        return bool(_named_by(_CALLS, text) - self.routines or _BEYOND_NAMES.search(text))


def _named_by(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name_parts(name)[-1].lower() for names in pattern.findall(text) for name in re.findall(NAME, names)}


def _words_in(text: str) -> set[str]:
    """Whatever could be a name, in strings too."""
    text = text.lower()
    return {*re.findall(f"{WORD_CHAR}+", text), *map("".join, _QUOTED.findall(text))}


def _concerns(words: set[str], columns: tuple[str, ...]) -> bool:
    """Whether a change with these words can matter to a foreign key on these columns."""
    return bool(words & _WHOLE_ROWS or not columns or words.intersection(map(str.lower, columns)))
