"""What a query returns and where that comes from, for views and for rows that are copied."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..sql.parsing import Cursor, Node, Nodes, bare, separated, walk
from .model import Table
from .reading import Reading

_AFTER_FROM = frozenset(
    "WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR UNION INTERSECT EXCEPT RETURNING WITH SET SELECT".split()
)
_AFTER_LIST = _AFTER_FROM - {"GROUP", "WITH"} | {"FROM", "INTO"}
_NO_ALIAS = frozenset("ON USING JOIN LEFT RIGHT FULL INNER CROSS NATURAL STRAIGHT_JOIN USE FORCE IGNORE".split())
_JOINS = frozenset({",", "JOIN", "STRAIGHT_JOIN"})
_BEFORE_TABLE = _JOINS | {"FROM"}
_KEYWORDS = _BEFORE_TABLE | {"AS"}


class Output(NamedTuple):
    """`sources` are the ids of the columns that it is computed from."""

    name: str
    sources: frozenset[int] = frozenset()


# None where a `*` stands for columns that are not known.
Outputs = list[Output] | None
_Scope = Mapping[str, Outputs]


def common_tables(cursor: Cursor) -> Iterator[tuple[Node, Nodes | None, Nodes]]:
    """Passes over a WITH clause, and yields each name, its columns and its query."""
    more = cursor.take("WITH RECURSIVE", "WITH")
    while more:
        name = cursor.name()
        columns = cursor.bracket()
        cursor.until({"("})
        yield name, columns, cursor.next().items
        cursor.until({",", "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "VALUES", "TABLE", "("})
        more = cursor.take(",")


def outputs(reading: Reading, query: Nodes, outer: _Scope | None = None) -> Outputs:
    cursor = Cursor(query)
    scope = dict(outer or {})
    for name, columns, inner in common_tables(cursor):
        scope[reading.key_of(name)] = renamed(reading, outputs(reading, inner, scope), columns)
    if (nested := cursor.bracket()) is not None:
        return outputs(reading, nested, scope)
    if cursor.take("TABLE"):
        return _columns(reading.find(cursor.qualified()))
    if not cursor.take("SELECT"):
        return None
    if cursor.take("DISTINCT ON", "TOP", "DISTINCT", "ALL") in ("DISTINCT ON", "TOP"):
        cursor.next()
    items = cursor.until(_AFTER_LIST)
    cursor.until(_AFTER_FROM | {"FROM"})
    relations = dict(_relations(reading, cursor.until(_AFTER_FROM), scope)) if cursor.take("FROM") else {}
    sources: dict[str, frozenset[int]] = {}
    for output in (output for relation in relations.values() for output in relation or ()):
        key = reading.rules.key(output.name)
        sources[key] = sources.get(key, frozenset()) | output.sources
    found: list[Output] = []
    for item in separated(items):
        if item[-1].up != "*":
            used = [sources[key] for key in reading.mentions(item) if key in sources]
            found.append(Output(_name(reading, item), frozenset().union(*used)))
            continue
        starred = list(relations.values())
        if len(item) > 2:
            # As in `users.*`.
            starred = [relations.get(reading.key_of(item[-3]))]
        for relation in starred:
            if relation is None:
                return None
            found += relation
    return found


def renamed(reading: Reading, found: Outputs, columns: Nodes | None) -> Outputs:
    """Under the names of a column list."""
    names = [reading.rules.stored(part[0]) for part in separated(columns or ())]
    if found is None:
        return [Output(name) for name in names] or None
    return [Output(name, old.sources) for name, old in zip(names, found, strict=False)] + found[len(names) :]


def tables_read(reading: Reading, query: Nodes, in_from: bool = False) -> Iterator[Table]:
    """The known tables after any FROM or JOIN, at any depth."""
    cursor = Cursor(query)
    expected = in_from
    while cursor:
        node = cursor.peek()
        if expected and node.is_name and node.up not in ("SELECT", "WITH", "ONLY", "LATERAL"):
            if table := reading.find(cursor.qualified()):
                yield table
            expected = False
            continue
        if cursor.next().items:
            yield from tables_read(reading, node.items, expected)
        in_from = node.up in ("FROM", "TABLE") or (in_from and node.up not in _AFTER_FROM)
        expected = in_from and (node.up in _JOINS or node.up in ("FROM", "TABLE", "ONLY"))


def uses(reading: Reading, query: Nodes, found: Outputs) -> frozenset[int]:
    """The tables that a view reads, and those of their columns that it names or returns."""
    mentioned = set(reading.mentions(query))
    ids = {id for output in found or () for id in output.sources}
    for table in tables_read(reading, query):
        ids |= {table.id, *(column.id for key, column in table.columns.items() if key in mentioned)}
    return frozenset(ids)


def reads(reading: Reading, view: Table, table: Table, column: str | None) -> bool:
    """Whether the view names the table, and that column of it. Both may be gone from the model."""
    if table.key[1] not in view.mentions:
        return False
    nodes = [node for node in walk(view.query) if node.up != "("]
    said = [reading.key_of(node) if node.is_name and node.up not in _KEYWORDS else node.up for node in nodes]
    names = _names_for(reading, table, said)
    if not names or column is None:
        return bool(names)
    places = (at for at, word in enumerate(said) if word == reading.rules.key(column) and said[at - 1] != "AS")
    return any(said[at - 1] != "." or said[at - 2] in names for at in places)


def _names_for(reading: Reading, table: Table, said: list[str]) -> set[str]:
    """What a query's words call the table: its name and its aliases. Empty if it is not read."""
    space, name = table.key
    names = set()
    for at, word in enumerate(said):
        if word != name or said[at + 1 : at + 2] == ["."]:
            continue
        qualified = said[at - 1] == "."
        start = at - 2 if qualified else at
        if start < 1 or said[start - 1] not in _BEFORE_TABLE:
            continue
        if qualified and reading.namespace(said[start]) != space:
            continue
        following = [each for each in said[at + 1 : at + 3] if each != "AS"]
        names |= {name, *following[:1]}
    return names


def _columns(table: Table | None) -> Outputs:
    if not table or not table.complete:
        return None
    return [Output(column.name, column.sources | {column.id}) for column in table.columns.values()]


def _relations(reading: Reading, nodes: Nodes, scope: _Scope) -> Iterator[tuple[str, Outputs]]:
    cursor = Cursor(nodes)
    while cursor:
        cursor.take_all("LATERAL", "ONLY")
        # A subquery without an alias goes by its position.
        alias = str(cursor.peek().start)
        found = None
        inner = cursor.bracket()
        if inner is None:
            parts = cursor.qualified()
            alias = reading.key_of(parts[-1])
            if cursor.bracket() is None:
                found = scope[alias] if alias in scope and len(parts) == 1 else _columns(reading.find(parts))
        elif any(node.up in ("SELECT", "VALUES", "UNION") for node in bare(inner)):
            found = outputs(reading, inner, scope)
        else:
            yield from _relations(reading, inner, scope)
            found = []
        if cursor.take("AS") or (cursor.peek().is_name and cursor.peek().up not in _NO_ALIAS):
            alias = reading.key_of(cursor.name())
            found = renamed(reading, found, cursor.bracket())
        yield alias, found
        cursor.until(_JOINS)
        cursor.take(*_JOINS)


def _name(reading: Reading, item: Nodes) -> str:
    """The alias, or the name that the server derives from a column, a function or a subquery."""
    if len(item) > 1 and item[-2].up == "AS":
        return reading.rules.stored(item[-1])
    item = Cursor(item).until({"::", "OVER", "FILTER"})
    names = [node for node in item if node.is_name] or [node for node in walk(item) if node.is_name][1:2]
    return reading.rules.stored(names[-1]) if names and item[-1].up != "END" else "?column?"
