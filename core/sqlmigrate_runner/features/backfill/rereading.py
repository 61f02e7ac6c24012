"""Whether a backfill reads what it sets, so that a row must be changed only once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...sql.parsing import END, Cursor, Nodes, separated, walk
from ...sql.syntax import unquote
from .template import Template, aliases

_AFTER_SET = frozenset({"FROM", "WHERE", "RETURNING", "WHEN", "ON", "ORDER"})


def reads(templates: Sequence[Template], table: str, column: str) -> bool:
    """Whether a value that is set is computed from this column, or one statement sets it for another to test."""
    if sum(column in names_in(template.nodes) for template in templates) > 1:
        return True
    return any(_reads(template.nodes, table, column, frozenset()) for template in templates)


def names_in(nodes: Nodes) -> set[str]:
    return {unquote(node.text).lower() for node in walk(nodes) if node.is_name}


def select_lists(query: Nodes) -> Iterator[Nodes]:
    cursor = Cursor(query)
    while cursor:
        if cursor.next().up == "SELECT" and (listed := cursor.until({"FROM", "WHERE", "UNION"})):
            yield listed


def _assigned(query: Nodes) -> Iterator[Nodes]:
    """The right side of each assignment, in an UPDATE, a MERGE or an upsert."""
    cursor = Cursor(query)
    while cursor:
        if not cursor.take("SET", "KEY UPDATE"):
            cursor.next()
            continue
        for assignment in map(Cursor, separated(cursor.until(_AFTER_SET))):
            column, value = assignment.until({"="}), assignment.rest()
            # `updated = updated` only keeps a column as it is.
            if not (len(value) in (2, 4) and value[-1].is_name and names_in(value) == names_in(column)):
                yield value


def _reads(query: Nodes, table: str, column: str, outer: frozenset[str]) -> bool:
    """`outer` is what the queries around this one call the table."""
    listed = outer | {unquote(alias).lower() for alias in aliases(query, table)}
    target = {unquote(alias).lower() for alias in aliases(query, table, frozenset({"INTO"}))}
    for values in select_lists(query):
        takes_all = listed != outer and any(item[-1].up == "*" for item in separated(values))
        if takes_all or _uses(values, column, listed):
            return True
    if any(_uses(value, column, listed | target) for value in _assigned(query)):
        return True
    return any(_reads(node.items, table, column, listed) for node in query if node.items)


def _uses(expression: Nodes, column: str, owners: frozenset[str]) -> bool:
    """Whether it names the column, bare or after one of these names of its table. VALUES(column) is the new row's."""
    nodes = [END, END, *walk(expression)]
    for at, node in enumerate(nodes):
        if not node.is_name or unquote(node.text).lower() != column:
            continue
        if nodes[at - 1].up == ".":
            if unquote(nodes[at - 2].text).lower() in owners:
                return True
        elif owners and nodes[at - 1].up != "AS" and nodes[at - 2].up != "VALUES":
            return True
    return False
