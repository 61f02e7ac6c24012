"""The SQL that code may put together from strings."""

from __future__ import annotations

from collections.abc import Container, Iterator

from ..parsing import Node, Nodes

# Stands for a value that is known only at run time.
_GAP = "%s"
_ENDS_EXPRESSION = frozenset("; , = := THEN ELSE WHEN END USING INTO FROM LOOP EXEC EXECUTE SET SELECT".split())


def templates(nodes: Nodes, skipped: Container[Node], joiners: Container[str] = ("||", "+")) -> Iterator[str]:
    """Each string, joined to those that it is concatenated with, and with a gap for any other operand."""
    pieces: list[str] = []
    before, follows_string = "", False
    for node in nodes:
        if node.items:
            yield from templates(node.items, skipped, ("||", "+", ",") if before == "CONCAT" else ("||", "+"))
        is_string = node.kind == "string" and node not in skipped
        if is_string:
            if pieces and before not in joiners and not follows_string:
                yield "".join(pieces)
                pieces = []
            pieces.append(node.value)
        elif pieces and before in joiners:
            pieces.append(_GAP)
        elif pieces and node.up in _ENDS_EXPRESSION and node.up not in joiners:
            yield "".join(pieces)
            pieces = []
        before, follows_string = node.up, is_string
    if pieces:
        yield "".join(pieces)
