"""What some files can have changed. A change outside their claims is certainly not theirs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from ...migrations.program import Program
from ...sql.effects import IF_EXISTS, Effect
from ...sql.step import Step
from ...sql.syntax import NAME, name_parts, unquote
from .items import TABLE, text, words
from .table import Items, Key, Stored

# Servers cut longer names short, the earliest at this many bytes.
_NAME_BYTES = 63
# These are compiled when first used, which most runs never need.
_HARMLESS = (
    r"(?i)(?:COMMENT|GRANT|REVOKE|ANALYZE|VACUUM|TRUNCATE|REFRESH|CLUSTER|OPTIMIZE|FLUSH|WITH|NOTIFY|PRAGMA)\b"
    r"|CREATE (?:SEQUENCE|TYPE|DOMAIN|EXTENSION|COLLATION|STATISTICS)\b|CREATE SCHEMA\b(?!.*\bCREATE\b)"
    r"|(?:CREATE|ALTER|DROP) (?:ROLE|USER|POLICY|DEFAULT PRIVILEGES)\b|SELECT (?:\w+\.)?setval\b"
)
_BEYOND_ITS_WORDS = r"(?i)\b(?:RENAME|CHANGE|CONVERT|PARTITION|INHERIT|USING INDEX|VERSIONING|PERIOD|ENABLE|DISABLE|SET SCHEMA|DROP (?:CONSTRAINT|PRIMARY|INDEX|KEY))\b"  # noqa: E501
_CASCADES = r"(?is)(?:DROP|ALTER)\b.*(?<!ON DELETE )(?<!ON UPDATE )\bCASCADE\b"
_OBJECT = (
    r"(?is)(?:CREATE|ALTER|DROP|REINDEX|RENAME) (?:[^(]*? )??"
    r"(TABLES?|VIEW|INDEX|TRIGGER|FUNCTION|PROCEDURE|TYPE|DOMAIN|SEQUENCE)\b ?"
    rf"(?:CONCURRENTLY )?{IF_EXISTS}(?:ONLY )?(.*)"
)
_QUOTED = rf"{NAME}|'[^']+'"
_LIST = rf"(?i)(?:^|, ?| TO )({_QUOTED})"
_OTHER_TABLE = rf"(?i)\b(?:RENAME(?: TO| AS|(?! COLUMN| CONSTRAINT| INDEX| KEY| {NAME} TO\b))|(?:AT|DE)TACH PARTITION|(?:WITH|TO) TABLE) ?({_QUOTED})"  # noqa: E501


def fold(name: str) -> str:
    name = name.lower()
    return name if len(name) <= _NAME_BYTES // 4 else name.encode()[:_NAME_BYTES].decode(errors="ignore")


class Claims:
    def __init__(self) -> None:
        # By folded name: the statements that change only parts that they name, or None for the whole table.
        self.tables: dict[str, list[str] | None] = {}
        # Those names as the files spell them.
        self.spelled: set[str] = set()
        # Words from the names of changed things that other tables' definitions may refer to.
        self.subjects: set[str] = set()
        # The name that each renamed table had at first.
        self.origins: dict[str, str] = {}
        self.renames = False
        # Whether any of them runs code that could change anything.
        self.anything = False

    def add(self, program: Program) -> None:
        if program.kept is None:
            # Too large to be worth reading once more.
            self.anything |= bool(program.effects & (Effect.SCHEMA | Effect.SESSION))
            return
        self.anything |= "writable_schema" in program.variables
        for step in program.kept:
            if step.effects is not Effect.DATA:
                self._add(step)

    def _add(self, step: Step) -> None:
        effects, code = step.effects, step.code
        if Effect.SCHEMA not in effects:
            calls = Effect.DATA in effects and code[:6].upper() == "SELECT"
            self.anything |= calls and not re.match(_HARMLESS, code)
        elif step.target and Effect.CREATES_TABLE in effects and Effect.DROPS_TABLE not in effects:
            self._claim(step.target)
            if "PARTITION OF" in code.upper():
                self._refer(*re.findall(rf"(?i)\bPARTITION OF ({NAME})", code))
        elif step.target and _is_plain(step):
            self._claim(step.target, code)
        elif not re.match(_HARMLESS, code):
            self.renames |= bool(re.search(r"(?i)\b(?:RENAME|CHANGE)\b", code))
            found = re.match(_OBJECT, code) if Effect.DATA not in effects and not re.match(_CASCADES, code) else None
            if found and (first := re.match(_QUOTED, found[2])):
                self._add_object(code, found[1].upper(), first[0], found[2])
            else:
                self.anything = True

    def _add_object(self, code: str, kind: str, first: str, rest: str) -> None:
        verb = code.partition(" ")[0].upper()
        names = re.findall(_LIST, rest) if verb in ("DROP", "RENAME") else [first]
        self._refer(*names)
        if kind in ("INDEX", "TRIGGER") and (on := re.search(rf"(?i)\bON ?(?:ONLY )?({_QUOTED})", rest[len(first) :])):
            self._claim(on[1], code if verb == "CREATE" else None)
        elif kind.startswith(("TABLE", "VIEW")):
            others = re.findall(_OTHER_TABLE, rest) if verb == "ALTER" else []
            for name in (*names, *others):
                self._claim(name)
            self._refer(*others)
            pairs = names if verb == "RENAME" else [first, *others] if "RENAME" in code.upper() else []
            for old, new in zip(pairs[::2], pairs[1::2], strict=False):
                self.origins[fold(_bare(new))] = self.origins.get(fold(_bare(old)), fold(_bare(old)))

    def _claim(self, target: str, statement: str | None = None) -> None:
        name = _bare(target)
        folded = fold(name)
        self.spelled.update((name, folded))
        if statement is None:
            self.tables[folded] = None
        elif (statements := self.tables.setdefault(folded, [])) is not None:
            statements.append(statement)

    def _refer(self, *targets: str) -> None:
        for name in map(_bare, targets):
            self.subjects.update(_telling_words(name))

    def names(self, key: Key) -> bool:
        """Whether a statement is about this very table."""
        return fold(key[1]) in self.tables

    def search_words(self) -> set[str]:
        """A table that they reach in one step has one of these in its name or definition."""
        return self.subjects.union(*map(_telling_words, self.spelled))

    def spread(self, stored: Mapping[Key, Stored]) -> set[Key]:
        """Those of the tables that can have changed through something that they refer to."""
        if self.anything:
            return set(stored)
        # A part whose removal is in doubt still counts, since these may be the files that removed it.
        tables = {key: table.expected | table.assumed for key, table in stored.items()}
        reached = {key for key, items in tables.items() if self.subjects and self.subjects & _mentions(items)}
        built_on = {key: words(items[TABLE]) for key, items in tables.items() if " " in items.get(TABLE, "")}
        bases = (
            set[str]().union(*map(_telling_words, (*self.spelled, *(key[1] for key in reached)))) if built_on else ()
        )
        while more := {key for key, used in built_on.items() if key not in reached and not used.isdisjoint(bases)}:
            reached |= more
            bases = set[str]().union(*(_telling_words(key[1]) for key in more))
        return reached

    def covering(self, key: Key, reached: bool, *states: Items) -> Callable[[str], bool]:
        """Tells which parts of a table they can have changed, given what it has looked like."""
        statements = self.tables.get(fold(key[1]), ())
        if reached or statements is None or not statements:
            return lambda _: reached or statements is None
        said = words(*statements)
        columns = set[str]().union(*(words(item[7:]) for state in states for item in state if item[:7] == "column "))

        def covers(item: str) -> bool:
            kind, _, name = item.partition(" ")
            used = words(*(text(state.get(item)) for state in states))
            if kind == "type" or len(name.encode()) > _NAME_BYTES - 4 or (name and words(name) <= said):
                return True
            # The server makes up the names of indexes and constraints, so their columns have to tell.
            unnamed = kind in ("index", "constraint") and (not used & columns or bool(used & columns & said))
            return unnamed or not used.isdisjoint(self.subjects)

        return covers


def _is_plain(step: Step) -> bool:
    """CREATE INDEX, or an ALTER TABLE that changes only the columns and constraints that it names."""
    verb = step.code[:6].upper()
    if verb == "CREATE":
        return Effect.DROPS_TABLE not in step.effects
    if verb != "ALTER " or re.search(_BEYOND_ITS_WORDS, step.code):
        return False
    return "CASCADE" not in step.code.upper() or not re.match(_CASCADES, step.code)


def _bare(target: str) -> str:
    return unquote(target) if target[0] == "'" else name_parts(target)[-1]


def _telling_words(name: str) -> Iterable[str]:
    return {max(sorted(words(form)), key=len, default="") for form in (name, fold(name))}


def _mentions(items: Items) -> set[str]:
    # A column's own name refers to nothing.
    return words(*(item for item in items if item[:7] != "column "), *map(text, items.values()))
