"""Whether two definitions say the same, however the server spelled them, and even if one has its secrets hidden."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from typing import TypeAlias

from ..sql.syntax import Syntax, unquote

# A token's text, or the contents of a pair of brackets, with the opening one first.
_Node: TypeAlias = "str | list[_Node]"

_CLOSERS = {"(": ")", "[": "]"}
_SEAL = " /* sealed pbkdf2:"
# About 3 ms for each guess at a secret, and for each sealed definition that `drift` compares.
_ROUNDS = 10_000


def same_text(first: str, second: str, syntax: Syntax) -> bool:
    if first == second:
        return True
    if _is_sealed(second):
        first, second = second, first
    if _is_sealed(first):
        salt, _, digest = first.rpartition(_SEAL)[2].removesuffix(" */").partition(":")
        return _digest(second, salt, syntax) == digest
    return canonical(first, syntax) == canonical(second, syntax)


def sealed(text: str, masked: str, syntax: Syntax) -> str:
    """The masked text, with a salted digest of the whole by which `same_text` can still compare it."""
    if masked == text or _is_sealed(text):
        return text
    salt = os.urandom(8).hex()
    return f"{masked}{_SEAL}{salt}:{_digest(text, salt, syntax)} */"


def without_seal(text: str) -> str:
    return text.rpartition(_SEAL)[0] if _is_sealed(text) else text


def _is_sealed(text: str) -> bool:
    return _SEAL in text and text.endswith(" */")


def _digest(text: str, salt: str, syntax: Syntax) -> str:
    return hashlib.pbkdf2_hmac("sha256", canonical(text, syntax).encode(), salt.encode(), _ROUNDS, 16).hex()


def canonical(text: str, syntax: Syntax) -> str:
    """One spelling for all that a session's settings, or a dump and a restore, make of a definition.

    Stored digests are taken of this, so a change here must not alter what it returns for them.
    """
    tokens = (_plain(token.text) for token in syntax.tokens(text, comments=True))
    return " ".join(_flattened(_nested(tokens)))


def _plain(token: str) -> str:
    """MariaDB quotes names as the session's sql_mode and sql_quote_show_create say."""
    if token[0] not in '"`':
        return token
    name = unquote(token)
    return name if name.isidentifier() else f"`{name}`"


def _nested(tokens: Iterator[str]) -> list[_Node]:
    groups: list[list[_Node]] = [[""]]
    for token in tokens:
        if token in _CLOSERS:
            groups.append([token])
        elif token == _CLOSERS.get(str(groups[-1][0])):
            inner = _without_made_up_aliases(_joined_conditions(groups.pop()))
            groups[-1].append(inner)
            _cast_each_element(groups[-1])
        elif token == "." and groups[-1][-1] == "mariadb_schema":
            # MariaDB puts this before some functions and types when the session is in Oracle mode.
            groups[-1].pop()
        else:
            groups[-1].append(token)
    return [*groups]


def _flattened(nodes: list[_Node]) -> Iterator[str]:
    # A stack, since a long chain of operators is nested deeper than Python may recurse.
    stack = nodes[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += [_CLOSERS.get(str(node[0]), ""), *reversed(node)]
        elif node:
            yield node


def _operator(group: list[_Node]) -> str | None:
    """AND or OR, for brackets that hold nothing but conditions joined by one of them."""
    operators = {node for node in group if isinstance(node, str) and node in ("AND", "OR")}
    return operators.pop() if len(operators) == 1 and "SELECT" not in group else None


def _joined_conditions(group: list[_Node]) -> list[_Node]:
    """PostgreSQL writes BETWEEN as `((a AND b) AND c)`, and reads that back as `(a AND b AND c)`."""
    first = group[1] if len(group) > 2 else ""
    if isinstance(first, list) and _operator(first) == group[2] == _operator(group):
        return [*first, *group[2:]]
    return group


def _cast_each_element(group: list[_Node]) -> None:
    """PostgreSQL writes IN as `(ARRAY[a, b])::text[]`, and reads that back as `ARRAY[(a)::text, (b)::text]`."""
    if group[-1] != ["["] or "::" not in group:
        return
    cast_at = len(group) - 1 - group[::-1].index("::")
    operand, cast = group[cast_at - 1], group[cast_at:-1]
    if isinstance(operand, list) and len(operand) == 3 and operand[1] == "ARRAY" and isinstance(operand[2], list):
        elements: list[_Node] = ["["]
        for element in _between_commas(operand[2][1:]):
            elements += [["(", *element], *cast, ","]
        group[cast_at - 1 :] = ["ARRAY", elements[:-1]]


def _between_commas(nodes: list[_Node]) -> list[list[_Node]]:
    items: list[list[_Node]] = [[]]
    for node in nodes:
        if node == ",":
            items.append([])
        else:
            items[-1].append(node)
    return items


def _without_made_up_aliases(group: list[_Node]) -> list[_Node]:
    """PostgreSQL writes a subquery's `'x'` as `'x'::text`, and reads that back as `'x'::text AS text`."""
    kept: list[_Node] = []
    for node in group:
        if node == "text" and kept[-3:] == ["::", "text", "AS"]:
            kept.pop()
        else:
            kept.append(node)
    return kept
