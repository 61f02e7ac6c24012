"""What makes a backfill's result depend on more than each row as it was: a second run, or where batches divide."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...sql.parsing import END, Cursor, Nodes, separated, walk, words
from ...sql.syntax import unquote
from .template import AFTER_WHERE, Template, aliases, batch_queries, has_mark

_AFTER_SET = frozenset({"FROM", "WHERE", "RETURNING", "WHEN", "ON", "ORDER"})
_SKIPS_REPEATS = (" CONFLICT ", " DUPLICATE KEY ", " IGNORE ", " REPLACE INTO ", " NOT EXISTS ", " NOT IN ")


def reads(templates: Sequence[Template], table: str, column: str) -> bool:
    """Whether a value that is set is computed from this column, or one statement sets it for another to test."""
    if sum(column in _names(template.nodes) for template in templates) > 1:
        return True
    return any(_reads(template.nodes, table, column, frozenset()) for template in templates)


def indivisible(template: Template, table: str, key: set[str], reread: set[tuple[str, str]]) -> tuple[str, str] | None:
    """Why batches would give another result than one statement does, and the cure.

    `key` names the walked table's key, and `reread` the (table, column) pairs that the backfill sets and reads.
    """
    nodes, columns = template.nodes, ", ".join(sorted(key))
    adds_up = any(owner != table for owner, _ in reread)
    grouped = False
    for query in batch_queries(nodes):
        for before, node in zip([END, *query], query, strict=False):
            if before.up == "OVER" and not key <= _names(Cursor(node.items).until({"ORDER"})):
                return "its window would start again in each batch", "compute the values in a table first"
        if (groups := _grouped_by(query)) is not None:
            grouped = True
            if not key <= groups and not adds_up:
                cure = f"walk the table that it groups by, or add {columns} to GROUP BY"
                return "its groups would be split between batches", cure
        distinct = any(listed[0].up == "DISTINCT" and not key <= _names(listed) for listed in _select_lists(query))
        if distinct and nodes[0].up == "INSERT" and not any(phrase in words(nodes) for phrase in _SKIPS_REPEATS):
            return "its DISTINCT would hold only within each batch", "have it skip the rows that are there already"
    for owner, column in sorted(reread):
        if not _reads(nodes, owner, column, frozenset()) or nodes[0].up == "INSERT":
            continue
        if owner != table and not grouped:
            return f"it could change a row of {owner} once for each batch", f"walk {owner} instead"
        if owner == table and _reads_other_rows(nodes, table, column):
            return f"it would read values of {column} that earlier batches have set", "write them to a new column"
    return None


def _names(nodes: Nodes) -> set[str]:
    return {unquote(node.text).lower() for node in walk(nodes) if node.is_name}


def _select_lists(query: Nodes) -> Iterator[Nodes]:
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
            if not (len(value) in (2, 4) and value[-1].is_name and _names(value) == _names(column)):
                yield value


def _reads(query: Nodes, table: str, column: str, outer: frozenset[str]) -> bool:
    """`outer` is what the queries around this one call the table."""
    listed = outer | {unquote(alias).lower() for alias in aliases(query, table)}
    target = {unquote(alias).lower() for alias in aliases(query, table, frozenset({"INTO"}))}
    for values in _select_lists(query):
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


def _grouped_by(query: Nodes) -> set[str] | None:
    cursor = Cursor(query)
    cursor.until({"GROUP"})
    if not cursor.take("GROUP BY"):
        return None
    items = separated(next(_select_lists(query), ()))
    names: set[str] = set()
    for group in separated(cursor.until(AFTER_WHERE)):
        position = int(group[0].text) if group[0].text.isdecimal() else 0
        names |= _names(items[position - 1] if 0 < position <= len(items) else group)
    return names


def _reads_other_rows(query: Nodes, table: str, column: str) -> bool:
    """Whether it joins the table to itself, or computes a value from the column in a query beyond the batch."""
    if len(list(aliases(query, table))) > 1:
        return True
    return any(
        _reads_other_rows(node.items, table, column)
        if has_mark(node.items)
        else _reads(node.items, table, column, frozenset())
        for node in query
        if node.items
    )
