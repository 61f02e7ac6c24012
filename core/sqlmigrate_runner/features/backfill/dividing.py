"""Whether a backfill gives the same result in batches as in one go.

It does if each row of a batch counts by itself, and no batch reads what another one writes. Only forms that are known
to do both pass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from ...sql.parsing import END, Cursor, Node, Nodes, separated, walk, words
from ...sql.syntax import unquote
from .reach import Reach
from .rereading import names_in, select_lists
from .template import AFTER_WHERE, Template, aliases, has_mark, is_query, is_source

_OTHER_AGGREGATES = ("AVG", "GROUP_CONCAT", "STDDEV", "VARIANCE", "MODE", "PERCENTILE_CONT", "PERCENTILE_DISC")
_ADD_UP = ("COUNT", "SUM", "TOTAL", "MIN", "MAX", "EVERY", "BOOL_AND", "BOOL_OR")
_SKIPS_REPEATS = (" CONFLICT ", " DUPLICATE KEY ", " IGNORE ", " REPLACE INTO ", " NOT EXISTS ", " NOT IN ")
_FIRST = "compute that in a table of its own first"


class Obstacle(NamedTuple):
    cause: str
    cure: str


class Writes(NamedTuple):
    """What a backfill writes, by lower-case table name.

    `columns` are those that it sets, or None where it inserts or deletes rows. `reread` are the tables in which it
    sets a column from its own value.
    """

    columns: Mapping[str, set[str] | None]
    inserted: set[str]
    reread: set[str]


class Division:
    """`key` names the walked table's key columns, and `behind` tells what a view or routine of that name reaches."""

    def __init__(
        self, template: Template, table: str, key: set[str], writes: Writes, behind: Callable[[str], Reach]
    ) -> None:
        self.statement, self.table, self.key, self.writes, self.behind = template.nodes, table, key, writes, behind
        self.batch_aliases = {unquote(alias).lower() for _, _, alias in template.marks}
        said = words(self.statement)
        self.inserts = " INSERT " in said or self.statement[0].up == "REPLACE"
        self.skips_repeats = any(phrase in said for phrase in _SKIPS_REPEATS)

    def obstacles(self) -> Iterator[Obstacle]:
        yield from self._across_the_batch(self.statement)
        yield from self._beyond_the_batch(self.statement, ())
        yield from self._through_other_objects()
        totals = self.writes.reread - {self.table}
        if totals and not self.inserts and not any(map(_aggregates, _queries(self.statement))):
            yield Obstacle(
                f"nothing keeps a row of {min(totals)} from being changed twice", f"walk {min(totals)} instead"
            )
        if " := " in words(self.statement):
            yield Obstacle("its variable would start again in each batch", _FIRST)

    def _across_the_batch(self, query: Nodes) -> Iterator[Obstacle]:
        """What makes a row's part in the result depend on which other rows are in its batch."""
        if not has_mark(query):
            return
        yield from self._combining(query)
        for at, node in enumerate(query):
            before = [END, END, *query[:at]]
            if is_query(node) and has_mark(node.items):
                if before[-1].up in ("IN", "EXISTS"):
                    yield from self._finding_rows(node.items, before[-1].up)
                elif (
                    not is_source(before)
                    and before[-1].up not in ("", "UNION", "ALL")
                    and not self._adds_up(node.items)
                ):
                    yield Obstacle("a value would be computed from one batch alone", _FIRST)
            if node.items and before[-1].up != "EXISTS":
                yield from self._across_the_batch(node.items)

    def _combining(self, query: Nodes) -> Iterator[Obstacle]:
        key = ", ".join(sorted(self.key))
        for before, node in zip([END, *query], query, strict=False):
            if before.up == "OVER" and not self.key <= names_in(Cursor(node.items).until({"ORDER"})):
                yield Obstacle("its window would start again in each batch", _FIRST)
            if before.up == "ON" and " DISTINCT ON ( " in words(query) and node.items and not self._has_key(node.items):
                yield Obstacle("its DISTINCT ON would choose a row in each batch", _FIRST)
        if _aggregates(query) and not self.key <= _grouped_by(query) and not self._adds_up(query):
            cure = f"walk the table that it groups by, or group by {key}"
            yield Obstacle("its groups would be split between batches", cure)
        if self.inserts and not self.skips_repeats and self._drops_repeats(query):
            cause = "its DISTINCT or UNION would hold only within each batch"
            yield Obstacle(cause, "have it skip the rows that are there already")
        order = _clause(query, "ORDER")
        if order and not names_in(separated(order)[0]) & self.key:
            yield Obstacle("its ORDER BY would hold only within each batch", _FIRST)
        if any(node.up in ("INTERSECT", "EXCEPT") for node in query):
            yield Obstacle("its INTERSECT or EXCEPT would see only one batch", _FIRST)

    def _adds_up(self, query: Nodes) -> bool:
        """Whether its aggregates go into totals that are there, and are of a kind that can be taken in parts."""
        parts = all(call.up in _ADD_UP and " DISTINCT " not in words(given.items) for call, given in _calls(query))
        return parts and bool(self.writes.reread - {self.table})

    def _drops_repeats(self, query: Nodes) -> bool:
        lists = list(select_lists(query))
        unites = any(node.up == "UNION" and after.up != "ALL" for node, after in pairwise(query))
        if unites or any(listed[0].up == "DISTINCT" for listed in lists):
            return not all(map(self._has_key, lists))
        return False

    def _finding_rows(self, query: Nodes, operator: str) -> Iterator[Obstacle]:
        """Unless it finds them by the key, several batches can find one row, which must then be harmless."""
        by_key = self._has_key(next(select_lists(query), ())) if operator == "IN" else self._is_tied(query)
        if self.inserts and not self.skips_repeats and not by_key:
            yield Obstacle("it could insert a row once for each batch", "have it skip the rows that are there already")

    def _beyond_the_batch(self, query: Nodes, before: Nodes) -> Iterator[Obstacle]:
        """Where it reads rows that other batches write. `before` is what leads up to this query."""
        for table, columns in self.writes.columns.items():
            listed = len(list(aliases(query, table)))
            is_target = query is self.statement and not self.inserts
            if listed and (is_target or (table == self.table and _holds_the_mark(query))):
                listed -= 1
            takes_all = any(item[-1].up == "*" for each in select_lists(query) for item in separated(each))
            affected = columns is None or takes_all or bool(columns & _columns_read(query))
            if listed and affected and not self._reads_its_own_rows(query, table, before):
                yield Obstacle(f"it would read rows of {table} that earlier batches have changed", _FIRST)
        for at, node in enumerate(query):
            if node.items:
                yield from self._beyond_the_batch(node.items, query[:at])

    def _reads_its_own_rows(self, query: Nodes, table: str, before: Nodes) -> bool:
        if table == self.table:
            return self._is_tied(query, to_the_key=True) or self._takes_rows_of_the_batch(query)
        looks_up_the_key = [node.up for node in before[-1:]] == ["IN"] and self._has_key(before[-3:])
        if looks_up_the_key or self._is_tied(query):
            return True
        if table in self.writes.inserted:
            # Each value is inserted by the first batch that has it.
            return any(listed[0].up == "DISTINCT" for listed in select_lists(self.statement))
        return has_mark(query)

    def _takes_rows_of_the_batch(self, query: Nodes) -> bool:
        """As in `FROM t WHERE id IN (SELECT id FROM t WHERE {batch})`."""
        return len(list(aliases(query, self.table))) == 1 and any(
            before.up == "IN" and has_mark(node.items) and self._has_key(query[max(0, at - 2) : at])
            for at, (before, node) in enumerate(zip([END, *query], query, strict=False))
        )

    def _is_tied(self, query: Nodes, *, to_the_key: bool = False) -> bool:
        """Whether each key column of the batch's row is set equal to something, or to another row's same column."""
        said = [_word(node) for node in (END, END, END, *walk(query), END, END, END)]
        tied = set()
        for at in (at for at, word in enumerate(said) if word == "="):
            left, right = said[at - 3 : at], said[at + 1 : at + 4]
            for (alias, dot, column), other in ((left, right), (right, left)):
                if dot == "." and alias in self.batch_aliases and (not to_the_key or other[1:] == [".", column]):
                    tied.add(column)
        return self.key <= tied

    def _through_other_objects(self) -> Iterator[Obstacle]:
        for name in sorted(names_in(self.statement) - self.writes.columns.keys() - {self.table}):
            reach = self.behind(name)
            for table, columns in self.writes.columns.items():
                if table in reach.tables and (columns is None or columns & reach.words):
                    yield Obstacle(f"{name} would read rows of {table} that earlier batches have changed", _FIRST)

    def _has_key(self, nodes: Nodes) -> bool:
        return self.key <= names_in(nodes)


def _word(node: Node) -> str:
    return unquote(node.text).lower() if node.is_name else node.up


def _columns_read(query: Nodes) -> set[str]:
    """Whatever could be a column, except one that is being assigned."""
    said = [_word(node) for node in (END, *walk(query), END)]
    triples = zip(said, said[1:], said[2:], strict=False)
    return {word for before, word, after in triples if not (before in ("set", ",") and after == "=")}


def _queries(query: Nodes) -> Iterator[Nodes]:
    yield query
    for node in query:
        if node.items:
            yield from _queries(node.items)


def _own_nodes(query: Nodes) -> Iterator[Node]:
    """Those within brackets too, but not those of a subquery."""
    for node in query:
        yield node
        if not is_query(node):
            yield from _own_nodes(node.items)


def _holds_the_mark(query: Nodes) -> bool:
    return any(node.up == "{" for node in _own_nodes(query))


def _clause(query: Nodes, word: str) -> Nodes:
    """What follows GROUP BY or ORDER BY."""
    cursor = Cursor(query)
    cursor.until({word})
    return cursor.until(AFTER_WHERE | {"UNION"}) if cursor.take(f"{word} BY") else ()


def _calls(query: Nodes) -> Iterator[tuple[Node, Node]]:
    """The name and the bracket of each aggregate that it selects."""
    for listed in select_lists(query):
        nodes = list(_own_nodes(listed))
        if any(node.up == "OVER" for node in nodes):
            continue
        for name, bracket in pairwise(nodes):
            # With several arguments, SQLite's min and max work within a row.
            within_a_row = name.up in ("MIN", "MAX") and len(separated(bracket.items)) > 1
            is_aggregate = name.up in (*_ADD_UP, *_OTHER_AGGREGATES) or name.up.endswith("AGG")
            if bracket.up == "(" and is_aggregate and not within_a_row:
                yield name, bracket


def _aggregates(query: Nodes) -> bool:
    return bool(next(_calls(query), None) or _clause(query, "GROUP"))


def _grouped_by(query: Nodes) -> set[str]:
    items = separated(next(select_lists(query), ()))
    names: set[str] = set()
    for group in separated(_clause(query, "GROUP")):
        position = int(group[0].text) if group[0].text.isdecimal() else 0
        names |= names_in(items[position - 1] if 0 < position <= len(items) else group)
    return names
