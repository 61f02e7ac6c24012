"""Tokens nested by their brackets, and a cursor over them."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache

from .syntax import Syntax, unquote

_CLOSERS = {"(": ")", "[": "]"}
_DEPTH = 100


class Unreadable(Exception):
    """The statement cannot be analysed. The argument says why."""


class Node:
    """A token, or a bracket with its `items`. `up` is a word in capitals or a symbol, and empty for what is quoted."""

    __slots__ = ("end", "items", "kind", "start", "text", "up")

    def __init__(self, kind: str, text: str, start: int) -> None:
        self.kind, self.text, self.start, self.end = kind, text, start, start + len(text)
        self.up = text.upper() if kind in ("word", "symbol") else ""
        self.items: Sequence[Node] = ()

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "name")

    @property
    def value(self) -> str:
        """A string's content."""
        if self.text[0] == "$":
            size = self.text.index("$", 1) + 1
            return self.text[size:-size]
        if self.text[0] in "eE":
            return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), unquote(self.text[1:]))
        return unquote(self.text.lstrip("nNbBxX"))


END = Node("end", "", 0)
Nodes = Sequence[Node]


def parse(text: str, syntax: Syntax, *, single: bool = False, lenient: bool = False) -> list[Node]:
    """In a `single` statement, stops at the rows of an INSERT, which can be huge and say nothing of the schema.

    A `lenient` reading raises nothing: a bracket that is never closed ends with the text, and one too deep is empty.
    """
    top: list[Node] = []
    current = top
    open_: list[tuple[Node, list[Node]]] = []
    for token in syntax.tokens(text):
        node = Node(*token)
        if node.up in _CLOSERS and not (lenient and len(open_) == _DEPTH):
            if len(open_) == _DEPTH:
                raise Unreadable(f"its brackets are more than {_DEPTH} deep")
            current.append(node)
            open_.append((node, current))
            node.items = current = []
        elif open_ and node.up == _CLOSERS[open_[-1][0].up]:
            bracket, current = open_.pop()
            bracket.end = node.end
        else:
            current.append(node)
            if node.up == "VALUES" and top[0].up in ("INSERT", "REPLACE") and single and not open_:
                break
    if open_ and not lenient:
        raise Unreadable("a bracket is never closed")
    return top


def walk(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.items:
            yield from walk(node.items)


def words(nodes: Nodes) -> str:
    """The words and symbols in capitals, between spaces, for `" LOCK = NONE " in words(...)`."""
    return f" {' '.join(node.up or '?' for node in walk(nodes))} "


def outer_words(nodes: Nodes) -> str:
    """The same without what is in brackets."""
    return words([node for node in nodes if not node.items])


def calls(nodes: Nodes) -> Iterator[Node]:
    """The names that a bracket follows, other than the types in casts."""
    for at, node in enumerate(nodes):
        if node.up == "(" and at and nodes[at - 1].is_name and (at < 2 or nodes[at - 2].up not in ("::", "AS")):
            yield nodes[at - 1]
        if node.items:
            yield from calls(node.items)


def spell(nodes: Nodes) -> str:
    """The text again, on one line and without comments."""
    pieces = []
    for at, node in enumerate(nodes):
        gap = " " if at > 0 and node.start > nodes[at - 1].end else ""
        pieces.append(gap + (f"{node.up}{spell(node.items)}{_CLOSERS[node.up]}" if node.up in _CLOSERS else node.text))
    return "".join(pieces)


def separated(nodes: Nodes, separator: str = ",") -> list[list[Node]]:
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if node.up == separator:
            parts.append([])
        else:
            parts[-1].append(node)
    return [part for part in parts if part]


def bare(nodes: Nodes) -> Nodes:
    """Without brackets around the whole."""
    while len(nodes) == 1 and nodes[0].up == "(":
        nodes = nodes[0].items
    return nodes


def conjuncts(nodes: Nodes) -> list[Nodes]:
    """The conditions that must all hold."""
    nodes = bare(nodes)
    parts: list[list[Node]] = [[]]
    in_between = False
    for node in nodes:
        if node.up == "AND" and not in_between:
            parts.append([])
        else:
            parts[-1].append(node)
        in_between = node.up == "BETWEEN" or (in_between and node.up != "AND")
    if len(parts) < 2 or any(node.up in ("OR", "CASE") for node in nodes):
        return [nodes] if nodes else []
    return [inner for part in parts for inner in conjuncts(part)]


@cache
def _by_first_word(phrases: tuple[str, ...]) -> dict[str, list[tuple[str, list[str]]]]:
    """Most calls of `Cursor.take` find nothing, which this tells by one look-up."""
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for phrase in phrases:
        found.setdefault(phrase.split()[0], []).append((phrase, phrase.split()))
    return found


class Cursor:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.at = nodes, 0

    def __bool__(self) -> bool:
        return self.at < len(self.nodes)

    def peek(self, ahead: int = 0) -> Node:
        return self.nodes[self.at + ahead] if self.at + ahead < len(self.nodes) else END

    def previous(self, back: int = 1) -> Node:
        return self.nodes[self.at - back] if self.at >= back else END

    def next(self) -> Node:
        if self.at >= len(self.nodes):
            raise Unreadable("it ends too early")
        self.at += 1
        return self.nodes[self.at - 1]

    def take(self, *phrases: str) -> str | None:
        """Passes over the first of the phrases that comes next, and returns it."""
        for phrase, parts in _by_first_word(phrases).get(self.peek().up, ()):
            if [node.up for node in self.nodes[self.at : self.at + len(parts)]] == parts:
                self.at += len(parts)
                return phrase
        return None

    def take_all(self, *phrases: str) -> set[str]:
        taken = set()
        while phrase := self.take(*phrases):
            taken.add(phrase)
        return taken

    def name(self) -> Node:
        # SQLite takes a string where it expects a name.
        if self.peek().kind not in ("word", "name", "string"):
            raise self.unknown()
        return self.next()

    def qualified(self) -> list[Node]:
        parts = [self.name()]
        while self.peek().up == "." and self.peek(1).up != "*":
            self.take_all(".")
            parts.append(self.name())
        return parts

    def bracket(self) -> Nodes | None:
        """What is inside the bracket that comes next, if one does."""
        return self.next().items if self.peek().up == "(" else None

    def until(self, stops: Container[str]) -> Nodes:
        """Everything before the first of these words that is not within CASE ... END or IS DISTINCT FROM."""
        start, depth = self.at, 0
        while self.at < len(self.nodes):
            up = self.nodes[self.at].up
            if not depth and up in stops and not (up == "FROM" and self.nodes[self.at - 1].up == "DISTINCT"):
                break
            depth += (up == "CASE") - (up == "END" and depth > 0)
            self.at += 1
        return self.nodes[start : self.at]

    def ahead(self) -> Nodes:
        """The rest, without passing over it."""
        return self.nodes[self.at :]

    def rest(self) -> Nodes:
        start, self.at = self.at, len(self.nodes)
        return self.nodes[start:]

    def unknown(self) -> Unreadable:
        found = spell(self.nodes[self.at : self.at + 3])[:60]
        if hidden := next((char for char in found if not (char.isprintable() or char in "\n\t")), None):
            return Unreadable(f"it holds the invisible character U+{ord(hidden):04X}")
        return Unreadable(f"`{found}` is not understood here" if found else "it ends too early")
