"""Tells a backfill that moves rows from one that copies them and deletes only some."""

from __future__ import annotations

from collections.abc import Sequence

from ...guard.parsing import Cursor, Nodes, conjuncts, parse, walk
from ...scripts.syntax import Syntax, unquote
from .template import AFTER_WHERE, Template


def moves_rows(templates: Sequence[Template], syntax: Syntax, table: str, targets: set[str]) -> bool:
    """Whether each row that it copies is sure to be deleted: some DELETE asks no more of a row than each copy does."""
    statements = [(template.step, parse(template.step.statement.text, syntax)) for template in templates]
    deletes = [nodes for step, nodes in statements if step.table == table and _is_plain_delete(nodes)]
    # A row's being among the copies is no condition.
    demands = [{test for test in _tests(nodes) if not _finds_copy(test, targets)} for nodes in deletes]
    copies = (nodes for _, nodes in statements if _copies(nodes) and not _takes_deleted_rows(nodes))
    return all(any(demand <= _tests(nodes) for demand in demands) for nodes in copies)


def _is_plain_delete(statement: Nodes) -> bool:
    """A join could spare rows that its WHERE does not."""
    head = {node.up for node in Cursor(statement).until({"WHERE"})}
    return statement[0].up == "DELETE" and not head & {"USING", "JOIN", ","}


def _copies(statement: Nodes) -> bool:
    return statement[0].up == "REPLACE" or any(node.up == "INSERT" for node in walk(statement))


def _takes_deleted_rows(statement: Nodes) -> bool:
    """As in `WITH gone AS (DELETE ... RETURNING *) INSERT`, where no other query reads the batch."""
    others = [node for node in statement if not (node.items and node.items[0].up == "DELETE")]
    return len(others) < len(statement) and all(node.up != "{" for node in walk(others))


def _tests(statement: Nodes) -> set[tuple[str, ...]]:
    """What its WHERE asks of a row of the batch."""
    cursor = Cursor(statement)
    cursor.until({"WHERE"})
    tests = conjuncts(cursor.until(AFTER_WHERE)[1:])
    said = {tuple(unquote(node.text).lower() if node.is_name else node.text for node in walk(test)) for test in tests}
    return said - {("{", "batch", "}")}


def _finds_copy(test: tuple[str, ...], targets: set[str]) -> bool:
    return bool({"in", "exists"} & set(test) and targets & set(test)) and not {"not", "or"} & set(test)
