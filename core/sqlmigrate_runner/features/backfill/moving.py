"""Tells a backfill that moves rows from one that copies them and deletes only some."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...sql.parsing import Cursor, Nodes, conjuncts, walk
from ...sql.syntax import unquote
from .template import AFTER_WHERE, Template

# A subquery of one table that only pairs its rows with those outside, in tokens between spaces.
_PAIR = r"\S+ \. \S+ = \S+ \. \S+"
_LOOKS_IN = re.compile(
    rf"(?:.+ in|exists) \( select .+? from (?:\S+ \. )?(\S+)(?: as)?(?: \S+)?(?: where {_PAIR}(?: and {_PAIR})*)?"
)


def moves_rows(templates: Sequence[Template], table: str, targets: set[str]) -> bool:
    """Whether each row that it copies is sure to be deleted, by a later DELETE that asks no more of a row."""
    copies: list[set[tuple[str, ...]]] = []
    for template in templates:
        nodes = template.nodes
        if template.step.table == table and _is_plain_delete(nodes):
            # A row's being among the copies is no condition.
            demand = {test for test in _tests(nodes) if not _finds_copy(test, targets)}
            copies = [tests for tests in copies if not demand <= tests]
        elif _copies(nodes) and not _takes_deleted_rows(nodes):
            copies.append(_tests(nodes))
    return not copies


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
    looks = _LOOKS_IN.fullmatch(" ".join(test))
    return looks is not None and looks[1] in targets and not {"not", "or"} & set(test)
