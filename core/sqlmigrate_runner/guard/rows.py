"""Statements that change rows."""

from __future__ import annotations

import re
from itertools import pairwise
from math import inf

from ..sql.parsing import Cursor, Node, Nodes, bare, conjuncts, separated, walk, words
from . import queries
from .dropping import empty
from .model import Column, Table
from .reading import Reading

_MODIFIERS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "ONLY", "INTO", "FROM")
_CONFLICT = tuple(f"OR {word}" for word in ("REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK"))
_AFTER_WHERE = frozenset({"ORDER", "LIMIT", "RETURNING"})
# The widest range of a key that counts as naming its rows.
_FEW = 1000
_INTEGER = r"(-?[0-9]{1,20})"


def insert(reading: Reading, cursor: Cursor, common: Nodes = ()) -> None:
    """Notes where copied rows come from, by which a rebuilt table is told from an emptied one."""
    cursor.take_all(*_MODIFIERS, *_CONFLICT)
    parts = cursor.qualified()
    table = reading.find(parts)
    if reading.backfill:
        reading.note("insert", reading.table(parts), None)
        _upsert(reading, parts, Cursor(cursor.nodes[cursor.at :]))
    if cursor.take("AS"):
        cursor.name()
    inner = cursor.peek().items
    listed = cursor.bracket() if inner and inner[0].up not in ("SELECT", "WITH") else None
    cursor.until({"SELECT", "WITH", "VALUES", "(", "TABLE"})
    if not table or cursor.peek().up in ("VALUES", ""):
        return
    query = [*common, *cursor.rest()]
    for source in queries.tables_read(reading, query):
        table.sources |= source.sources | {source.id}
    upserts = any(phrase in words(query) for phrase in (" DO UPDATE ", " DUPLICATE KEY UPDATE "))
    if upserts and table.id in table.sources and not _is_batched(reading, query):
        reading.report("unbatched-change", table, verb="INSERT")
    keys = [reading.key_of(part[0]) for part in separated(listed)] if listed else list(table.columns)
    found = queries.outputs(reading, query)
    for at, key in enumerate(keys):
        if column := table.columns.get(key):
            if found is None:
                # Where the query's columns are not known, the rows are taken to be copied whole.
                sources = table.sources
            elif at < len(found):
                sources = found[at].sources
            else:
                sources = frozenset()
            reading.alter(table, column, "fill", sources=column.sources | sources)


def _upsert(reading: Reading, parts: Nodes, cursor: Cursor) -> None:
    """Notes what an INSERT sets in the rows that are there already."""
    own = rf"(?:{re.escape(reading.key_of(parts[-1]))} \. )?"
    while cursor:
        if not cursor.take("DO UPDATE SET", "DUPLICATE KEY UPDATE"):
            cursor.next()
            continue
        for assignment in separated(cursor.until({"WHERE", "RETURNING", "ON"})):
            # `id = id` is the usual way to leave a row alone.
            said = " ".join(reading.key_of(node) if node.is_name else node.up for node in assignment)
            if not re.fullmatch(rf"{own}(\w+) = {own}\1", said):
                _assign(reading, reading.table(parts), assignment, parts)


def update(reading: Reading, cursor: Cursor) -> None:
    limited = _modifiers(cursor)
    targets = cursor.until({"SET"})
    cursor.next()
    assignments = cursor.until({"FROM", "WHERE", *_AFTER_WHERE})
    joined = [*targets, *cursor.until({"WHERE", *_AFTER_WHERE})]
    first = _target(reading, Cursor(targets).qualified(), joined)
    filled = _assign(reading, first, assignments, joined)
    condition = cursor.rest()
    for table, added in filled.items():
        if limited or _is_bounded(reading, table, condition, joined):
            continue
        if added:
            reading.report("add-and-fill", table, added)
        elif not _is_batched(reading, condition):
            reading.report("unbatched-change", table, verb="UPDATE")


def delete(reading: Reading, cursor: Cursor) -> None:
    limited = _modifiers(cursor)
    parts = cursor.qualified()
    joined = cursor.until({"WHERE", *_AFTER_WHERE})
    table = _target(reading, parts, joined)
    condition = cursor.rest()
    if reading.backfill:
        reading.note("delete", table, None)
    if limited or _is_bounded(reading, table, condition, [*parts, *joined]) or _is_batched(reading, condition):
        return
    # Up to two words after the table are only its alias.
    has_join = len(joined) > 2
    if not has_join and (not condition or condition[0].up == "RETURNING"):
        empty(reading, table)
    else:
        reading.report("unbatched-change", table, verb="DELETE")


def merge(reading: Reading, cursor: Cursor) -> None:
    _modifiers(cursor)
    parts = cursor.qualified()
    table = reading.table(parts)
    target = [*parts, *cursor.until({"USING"})]
    source = cursor.until({"ON"})
    while cursor:
        if cursor.take("UPDATE SET"):
            _assign(reading, table, cursor.until({"WHEN", "RETURNING", "OUTPUT"}), target)
        elif action := cursor.take("THEN INSERT", "THEN DELETE"):
            if reading.backfill:
                reading.note("insert" if action == "THEN INSERT" else "delete", table, None)
        else:
            cursor.next()
    few = " VALUES " in words(source) and " BY SOURCE " not in words(cursor.nodes)
    if not few and not _is_batched(reading, cursor.nodes):
        reading.report("unbatched-change", table, verb="MERGE")


def _assign(reading: Reading, first: Table, assignments: Nodes, joined: Nodes) -> dict[Table, list[str]]:
    """Notes what a SET fills. Returns each table that it writes, with the columns among those that this file added."""
    filled: dict[Table, list[str]] = {}
    for assignment in map(Cursor, separated(assignments)):
        left = assignment.until({"="})
        right = assignment.rest()
        qualified = len(left) == 3 and left[1].up == "." and reading.key_of(left[0]) not in first.columns
        table = _target(reading, left[:1], joined) if qualified else first
        mentioned = dict.fromkeys(reading.mentions(right))
        # The left side is `(a, b)`, `table.a` or `a`.
        names = [part[0] for part in separated(left[0].items)]
        if not names:
            names = [left[2] if qualified else left[0]]
        for name in names:
            column = reading.column(table, name)
            read = [table.columns[key] for key in mentioned if key in table.columns]
            sources = column.sources.union(*(other.sources | {other.id} for other in read))
            reading.alter(table, column, "fill", sources=sources)
            reading.note("fill", table, column)
            added = filled.setdefault(table, [])
            if column.id in reading.added_columns:
                added.append(column.name)
    return filled


def _modifiers(cursor: Cursor) -> bool:
    """Passes over them, and says whether TOP limits the statement."""
    limited = cursor.peek().up == "TOP" and cursor.peek(1).up == "("
    if limited:
        cursor.at += 2
    cursor.take_all(*_MODIFIERS, *_CONFLICT)
    return limited


def _target(reading: Reading, parts: Nodes, joined: Nodes) -> Table:
    """The table of that name, or the one that has it as an alias in the joins."""
    if len(parts) > 1:
        return reading.table(parts)
    names = [node for node in joined if node.up != "AS"]
    for at in range(1, len(names)):
        before = names[at - 1]
        is_alias = names[at].is_name and reading.key_of(names[at]) == reading.key_of(parts[0])
        if is_alias and before.is_name and before.up not in ("FROM", "JOIN", "ON", "AND", "OR", "USING", "ONLY"):
            has_schema = at > 2 and names[at - 2].up == "."
            return reading.table([names[at - 3], before] if has_schema else [before])
    return reading.table(parts)


def _is_batched(reading: Reading, condition: Nodes) -> bool:
    return reading.backfill and " { BATCH } " in words(condition)


def _is_bounded(reading: Reading, table: Table, condition: Nodes, joined: Nodes) -> bool:
    """Whether it has a LIMIT, or names the rows by a key."""
    cursor = Cursor(condition)
    where = cursor.until(_AFTER_WHERE)[1:]
    if any(node.up == "LIMIT" for node in cursor.rest()):
        return True
    names = [reading.key_of(node) for node in joined if node.up != "AS"]
    own = {table.key[1], *(alias for name, alias in pairwise(names) if name == table.key[1])}
    return bool(where) and all(_has_key(reading, table, choice, own) for choice in separated(bare(where), "OR"))


def _has_key(reading: Reading, table: Table, condition: Nodes, own: set[str]) -> bool:
    """Whether each column of some key is held to a few values. `own` is what the statement calls the table."""
    tests: dict[str, list[Nodes]] = {}
    for part in conjuncts(condition):
        if len(part) > 3 and part[1].up == "." and reading.key_of(part[0]) in own:
            part = part[2:]
        if len(part) > 2 and part[0].is_name:
            tests.setdefault(reading.key_of(part[0]), []).append(part[1:])
    pinned = {
        key
        for key, found in tests.items()
        if any(_is_few(test[0], test[1:]) for test in found) or _is_short_range(table.columns.get(key), found)
    }
    ids = {table.columns[key].id for key in pinned if key in table.columns}
    keys = (constraint for constraint in table.constraints if constraint.unique and constraint.columns)
    if "ctid" in pinned or ("id" in pinned and not table.complete):
        return True
    return any(ids.issuperset(key.columns) for key in keys)


def _is_few(operator: Node, values: Nodes) -> bool:
    if operator.up not in ("=", "IN"):
        return False
    inner = values[0].items
    if len(values) == 1 and inner and inner[0].up == "SELECT":
        return operator.up == "=" or any(node.up in ("LIMIT", "TOP") for node in inner)
    named = (node for node in walk(Cursor(values).until({"::"})) if node.is_name and node.up not in ("ANY", "ARRAY"))
    return not any(named) and " OR " not in words(values)


def _is_short_range(column: Column | None, tests: list[Nodes]) -> bool:
    """Whether the tests hold an integer column between two numbers that are close together."""
    if column and column.type and column.type.family != "integer":
        return False
    low, high = -inf, inf
    for test in tests:
        said = " ".join(node.up or node.text for node in test).replace("- ", "-")
        if match := re.fullmatch(rf"BETWEEN {_INTEGER} AND {_INTEGER}", said):
            low = max(low, int(match[1]))
            high = min(high, int(match[2]))
        elif match := re.fullmatch(rf"(>=?) {_INTEGER}", said):
            bound = int(match[2])
            low = max(low, bound + 1 if match[1] == ">" else bound)
        elif match := re.fullmatch(rf"(<=?) {_INTEGER}", said):
            bound = int(match[2])
            high = min(high, bound - 1 if match[1] == "<" else bound)
    return high - low < _FEW
