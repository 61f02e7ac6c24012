"""Collects mentions while a text is read, and reads the names in them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..parsing import Cursor, Node, spell
from ..syntax import Syntax, unquote
from .values import Beyond, Kind, Mention, Name, Objects, Role, When

# Where a name is expected, one of these shows that there is none.
_NO_NAME = frozenset("AS END FOR FROM GRANT IN IS ON REVOKE SELECT SET THEN TO USING VALUES WHEN WHERE WITH".split())
# These mark a gap in a format string, as in %I or {table}.
_GAPS = frozenset("%{}?")
_NAME_SYMBOLS = _GAPS | {"#", "@"}


class Findings:
    """`is_template` says that the text is a string with gaps, which may then stand within quotes too."""

    def __init__(self, syntax: Syntax, when: When = When.NOW, *, is_template: bool = False) -> None:
        self.syntax, self.when, self.is_template = syntax, when, is_template
        # In Transact-SQL, one statement follows another without a semicolon.
        self.is_batch = syntax.batch_separator is not None
        self.mentions: list[Mention] = []
        self._beyond = dict.fromkeys(When, Beyond.NOTHING)

    def add(self, kind: Kind, name: Name, role: Role, on: Name | None = None, *, conditional: bool = False) -> None:
        self.mentions.append(Mention(kind, name, role, on, self.when, conditional))

    def add_rename(self, kind: Kind, old: Name, new: Name, on: Name | None = None) -> None:
        self.add(kind, old, Role.RENAMED_FROM, on)
        self.add(kind, new, Role.RENAMED_TO, on)

    def reaches(self, beyond: Beyond) -> None:
        self._beyond[self.when] |= beyond

    @contextmanager
    def in_body(self) -> Iterator[None]:
        outer, self.when = self.when, When.LATER
        yield
        self.when = outer

    def result(self) -> Objects:
        return Objects(tuple(self.mentions), self._beyond[When.NOW], self._beyond[When.LATER])

    def optional_name(self, cursor: Cursor) -> Name | None:
        """Passes over the name that comes next, if one does."""
        if cursor.peek().up in _NO_NAME or not _starts_name(cursor.peek()):
            return None
        start, parts = cursor.at, [self._part(cursor)]
        while cursor.take_all(".") and _starts_name(cursor.peek()):
            parts.append(self._part(cursor))
        schema = parts[-2] if len(parts) > 1 else None
        return Name(parts[-1], schema, spell(cursor.nodes[start : cursor.at]))

    def name(self, cursor: Cursor) -> Name:
        """The same, where the statement makes no sense without one."""
        name = self.optional_name(cursor)
        if name is None:
            self.reaches(Beyond.UNKNOWN)
        return name or Name()

    def names(self, cursor: Cursor) -> Iterator[Name]:
        """A list of names, each of which may have arguments or columns in brackets."""
        while True:
            cursor.take("ONLY")
            yield self.name(cursor)
            cursor.take("*")
            cursor.bracket()
            if not cursor.take(","):
                return

    def _part(self, cursor: Cursor) -> str:
        nodes = [cursor.next()]
        while _continues_name(nodes[-1], cursor.peek()):
            nodes.append(cursor.next())
        part = "".join(unquote(node.text) for node in nodes)
        if any(node.up in _GAPS for node in nodes) or (self.is_template and not _GAPS.isdisjoint(part)):
            self.reaches(Beyond.DYNAMIC)
            return ""
        return part


def take_condition(cursor: Cursor) -> bool:
    return cursor.take("IF EXISTS", "IF NOT EXISTS") is not None


def _starts_name(node: Node) -> bool:
    # SQLite takes a string for a name, as does MySQL with ANSI_QUOTES.
    return node.is_name or node.up in _NAME_SYMBOLS or (node.kind == "string" and node.text[0] in "'\"")


def _continues_name(last: Node, following: Node) -> bool:
    if following.start != last.end:
        return False
    return following.up in _NAME_SYMBOLS or (last.up in _NAME_SYMBOLS and following.kind in ("word", "number"))
