"""A backfill's statement, with the places where `{batch}` stands."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from ...errors import FileError
from ...sql.parsing import END, Cursor, Node, Nodes, Unreadable, bare, parse, separated, words
from ...sql.step import Step
from ...sql.syntax import Syntax, unquote

_QUERIES = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE")
AFTER_WHERE = frozenset("GROUP HAVING WINDOW ORDER LIMIT FETCH FOR ON RETURNING".split())
_MODIFIERS = frozenset(("IGNORE", "LOW_PRIORITY", "REPLACE"))
_BEFORE_TABLE = _MODIFIERS | frozenset("UPDATE FROM JOIN STRAIGHT_JOIN USING ONLY ,".split())
_NO_ALIAS = AFTER_WHERE | frozenset(
    "SET WHERE JOIN LEFT RIGHT FULL INNER CROSS NATURAL STRAIGHT_JOIN USING USE FORCE IGNORE INDEXED NOT SELECT".split()
)
_FORM = "write `WHERE (a OR b) AND {batch}`"


@dataclass(frozen=True)
class Template:
    """`marks` are the start and end of each `{batch}`, with what the statement calls the table there."""

    step: Step
    nodes: Nodes
    marks: tuple[tuple[int, int, str], ...]

    @classmethod
    def read(cls, step: Step, syntax: Syntax, table: str) -> Template:
        """Refuses a statement that could change a row outside its batch, or leave one out."""

        def refusal(message: str, hint: str) -> FileError:
            return FileError(message, place=step.place(), hint=hint)

        try:
            nodes = parse(step.statement.text, syntax)
        except Unreadable as error:
            raise refusal(f"this statement cannot be read: {error}", "correct it") from None
        if any("\xa0" in token.text for token in syntax.tokens(step.statement.text) if token.kind == "word"):
            raise refusal("this statement has a no-break space, which SQL takes for a letter", "use plain spaces")
        marks = tuple(_marks(nodes, table.lower(), ""))
        if not marks:
            raise refusal("a backfill's statement needs {batch} in its WHERE", "add `AND {batch}`")
        if not _is_confined(nodes, {"OR", "XOR", "||"} if syntax.mysql_comments else {"OR"}):
            raise refusal("{batch} does not confine this statement, so each batch could change other rows too", _FORM)
        if not all(name for _, _, name in marks):
            raise refusal(f"{{batch}} stands for rows of {table}, which this query does not read", "correct table=")
        if any(node.up in ("LIMIT", "FETCH") for query in _batch_queries(nodes) for node in query):
            hint = "take it out, since batches are sized for you; if the file is recorded, `repair` it afterwards"
            raise refusal("LIMIT would leave rows of a batch out", hint)
        return cls(step, nodes, marks)

    @property
    def keeps_to_each_row(self) -> bool:
        """Whether it is an UPDATE or DELETE of one table that reads nothing but the row being changed."""
        cursor = Cursor(self.nodes)
        head = cursor.until({"SET", "WHERE"})
        cursor.until({"FROM", "WHERE"})
        joins = cursor.peek().up == "FROM" or any(node.up in ("USING", "JOIN", "STRAIGHT_JOIN", ",") for node in head)
        return head[0].up in ("UPDATE", "DELETE") and not joins and " SELECT " not in words(self.nodes)

    def fill(self, condition: Callable[[str], str]) -> str:
        """`condition` is given the prefix for the table's columns."""
        text = self.step.statement.text
        for start, end, name in reversed(self.marks):
            text = text[:start] + condition(f"{name}.") + text[end:]
        return text


def _is_mark(nodes: Nodes) -> bool:
    return [node.up for node in nodes] == ["{", "BATCH", "}"]


def _marks(nodes: Nodes, table: str, outer: str) -> Iterator[tuple[int, int, str]]:
    for query in separated(nodes, "UNION"):
        name = next(aliases(query, table), outer)
        for at, node in enumerate(query):
            if node.up == "{" and _is_mark(query[at : at + 3]):
                yield node.start, query[at + 2].end, name
            yield from _marks(node.items, table, name)


def aliases(query: Nodes, table: str, after: frozenset[str] = _BEFORE_TABLE) -> Iterator[str]:
    """The table's alias, or its own name, each time that this query lists it `after` one of these words."""
    padded = [END, END, END, *query, END, END]
    if padded[3].up in ("INSERT", "REPLACE"):
        # MySQL lets INTO be left out, and the table that gets the rows is not one that the query lists.
        after -= _MODIFIERS
    for at, node in enumerate(query, 3):
        before = padded[at - 3 if padded[at - 1].up == "." else at - 1]
        if node.is_name and unquote(node.text).lower() == table and before.up in after:
            alias = padded[at + 2 if padded[at + 1].up == "AS" else at + 1]
            if alias.up not in (".", "="):
                yield alias.text if alias.is_name and alias.up not in _NO_ALIAS else node.text


def has_mark(nodes: Nodes) -> bool:
    return " { BATCH } " in words(nodes)


def _batch_queries(query: Nodes) -> Iterator[Nodes]:
    """The queries whose rows `{batch}` has chosen, other than those within EXISTS, where only one row counts."""
    if has_mark(query):
        yield query
        for before, node in pairwise([END, *query]):
            if before.up != "EXISTS":
                yield from _batch_queries(node.items)


def _is_confined(nodes: Nodes, ors: set[str]) -> bool:
    """Whether `{batch}` must hold for every row, in the query itself or in one that it takes its rows from."""

    def is_confined(query: Nodes) -> bool:
        cursor = Cursor(query)
        head = [END, END, *cursor.until({"WHERE"})]
        sources = (node for at, node in enumerate(head) if is_query(node) and is_source(head[:at]))
        if cursor.take("WHERE") and _must_hold(cursor.until(AFTER_WHERE), ors):
            return True
        return any(_is_confined(node.items, ors) for node in sources)

    return all(map(is_confined, separated(nodes, "UNION")))


def is_query(node: Node) -> bool:
    return bool(node.items) and node.items[0].up in _QUERIES


def is_source(before: Nodes) -> bool:
    """Whether a subquery after these words supplies rows, and is not just one side of an outer join."""
    if before[-1].up == "JOIN":
        return before[-2].up not in ("LEFT", "RIGHT", "FULL", "OUTER")
    if before[-1].up == ",":
        clauses = [node.up for node in before if node.up in ("SELECT", "SET", "FROM", "USING", "UPDATE")]
        return clauses[-1:] not in (["SELECT"], ["SET"])
    return before[-1].up in ("FROM", "USING", "AS", "MATERIALIZED") and before[-2].up != "DISTINCT"


def _must_hold(condition: Nodes, ors: set[str]) -> bool:
    cursor, terms = Cursor(bare(condition)), []
    while cursor:
        terms.append(cursor.until({"AND", *ors}))
        if cursor and cursor.next().up != "AND":
            return False
    for term in filter(None, terms):
        if _is_mark(term) or (len(term) == 1 and term[0].up == "(" and _must_hold(term, ors)):
            return True
        selects = len(term) > 1 and term[-2].up in ("IN", "EXISTS") and all(node.up != "NOT" for node in term)
        if selects and is_query(term[-1]) and _is_confined(term[-1].items, ors):
            return True
    return False
