"""Collects mentions while a text is read, and reads the names in them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..parsing import Cursor, Node, Nodes, spell
from ..syntax import Syntax, name_parts, unquote
from .values import Beyond, Kind, Mention, Name, Objects, Role, When

# Where a name is expected, one of these shows that there is none.
_NO_NAME = frozenset("AS FOR FROM GRANT IN IS ON REVOKE SELECT SET THEN TO USING VALUES WHEN WHERE WITH".split())
# These mark a gap in a format string, as in %I or {table}.
_GAPS = frozenset("%{}?")
# Transact-SQL's temporary tables and table variables begin with these.
_SIGILS = frozenset("#@")
_USES_SEQUENCE = {"nextval": Role.READ, "currval": Role.READ, "setval": Role.WRITTEN}


class Findings:
    """`is_template` says that the text is a string with gaps, as for `format`."""

    def __init__(self, syntax: Syntax, when: When = When.NOW, *, is_template: bool = False) -> None:
        self.syntax, self.when, self.is_template = syntax, when, is_template
        # In Transact-SQL, one statement follows another without a semicolon.
        self.is_batch = syntax.batch_separator is not None
        self._name_symbols = _SIGILS | _GAPS if is_template else _SIGILS
        self.mentions: list[Mention] = []
        self._beyond = dict.fromkeys(When, Beyond.NOTHING)

    def add(self, kind: Kind, name: Name, role: Role, on: Name | None = None, *, conditional: bool = False) -> None:
        self.mentions.append(Mention(kind, name, role, on, self.when, conditional))

    def add_rename(self, kind: Kind, old: Name, new: Name, on: Name | None = None) -> None:
        self.add(kind, old, Role.RENAMED_FROM, on)
        self.add(kind, new, Role.RENAMED_TO, on)

    def add_call(self, function: Name, arguments: Nodes = ()) -> None:
        self.add(Kind.FUNCTION, function, Role.CALLED)
        if function.lower.startswith("dblink"):
            self.reaches(Beyond.DYNAMIC)
        if function.lower in _USES_SEQUENCE and arguments and arguments[0].kind == "string":
            *schemas, name = name_parts(unquote(arguments[0].text)) or [""]
            sequence = Name(name, schemas[-1] if schemas else None, arguments[0].text)
            self.add(Kind.SEQUENCE, sequence, _USES_SEQUENCE[function.lower])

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
        if cursor.peek().up in _NO_NAME or not self._starts_name(cursor.peek()):
            return None
        return self.name(cursor)

    def name(self, cursor: Cursor) -> Name:
        """The same, where the statement makes no sense without one."""
        if not self._starts_name(cursor.peek()):
            self.reaches(Beyond.UNKNOWN)
            return Name()
        start, parts = cursor.at, [self._part(cursor)]
        while cursor.take_all(".") and self._starts_name(cursor.peek()):
            parts.append(self._part(cursor))
        schema = parts[-2] if len(parts) > 1 else None
        return Name(parts[-1], schema, spell(cursor.nodes[start : cursor.at]))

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
        while self._continues_name(nodes[-1], cursor.peek()):
            nodes.append(cursor.next())
        part = "".join(unquote(node.text) for node in nodes)
        if self.is_template and not _GAPS.isdisjoint(part):
            self.reaches(Beyond.DYNAMIC)
            return ""
        return part

    def _starts_name(self, node: Node) -> bool:
        # SQLite takes a string for a name, as does MySQL with ANSI_QUOTES.
        return node.is_name or node.up in self._name_symbols or (node.kind == "string" and node.text[0] in "'\"")

    def _continues_name(self, last: Node, following: Node) -> bool:
        if following.start != last.end:
            return False
        symbols = self._name_symbols
        return following.up in symbols or (last.up in symbols and following.kind in ("word", "number"))


def take_condition(cursor: Cursor) -> bool:
    return cursor.take("IF EXISTS", "IF NOT EXISTS") is not None
