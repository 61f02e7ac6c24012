"""Finds the tables that a statement changes, wherever in it they are named, so that the runner's own can be spared."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from .syntax import Syntax, Token, unquote


class _Clause(Enum):
    # Columns, values and queries.
    OTHER = auto()
    # The tables that are changed.
    TARGETS = auto()
    # An index, trigger or the like, up to the ON before its table.
    ATTACHMENT = auto()
    # A list of privileges, or what SHOW is to show. Their verbs do nothing.
    MENTION = auto()


_STARTS = {
    _Clause.TARGETS: "TABLE TABLES TRUNCATE INSERT REPLACE MERGE UPDATE DELETE COPY INHERIT INHERITS",
    _Clause.ATTACHMENT: "INDEX TRIGGER POLICY RULE",
    _Clause.MENTION: "GRANT REVOKE DENY SHOW",
    _Clause.OTHER: "; SELECT SET WHERE VALUES RETURNING OUTPUT WHEN FOR BEGIN ADD DROP ALTER MODIFY CHANGE COLUMN "
    "LIKE REFERENCES CASCADE RESTRICT ACTION CURRENT_TIMESTAMP VIEW FUNCTION PROCEDURE",
}
_STARTED_BY = {word: clause for clause, words in _STARTS.items() for word in words.split()}
# After these, the word TABLE introduces one that is only read or looked after.
_ONLY_READ = frozenset("; ( AS ON FOR ADD LOCK FLUSH ANALYZE CHECK CHECKSUM OPTIMIZE REINDEX".split())
# After these, a string holds code.
_RUNS_TEXT = frozenset("DO EXEC EXECUTE PREPARE CALL FUNCTION PROCEDURE @".split())
_EDGE = Token("symbol", ";", 0)
_DEEPEST_STRING = 5


def changed_names(syntax: Syntax, text: str, depth: int = 0) -> Iterator[str]:
    """In lower case, the words that stand where a statement names what it changes, in the code that it holds too."""
    tokens = [_EDGE, *syntax.tokens(text), _EDGE]
    words = [token.text.upper() for token in tokens]
    clauses, holds_code = [_Clause.OTHER], depth > 0
    for token, before, word, after in zip(tokens[1:], words, words[1:], words[2:], strict=False):
        is_target = clauses[-1] is _Clause.TARGETS
        holds_code |= word in _RUNS_TEXT
        if word == "(":
            joins = is_target and before in ("UPDATE", "FROM", "JOIN", "USING", "INHERITS", ",", "(")
            clauses.append(_Clause.TARGETS if joins else _Clause.OTHER)
        elif word == ")":
            clauses = clauses[:-1] or [_Clause.OTHER]
        elif token.kind == "string" and holds_code and depth < _DEEPEST_STRING:
            yield from changed_names(syntax, _content(token.text), depth + 1)
        elif is_target and token.kind != "symbol" and after not in (".", "="):
            # SQLite takes a string for a name.
            yield unquote(token.text).lower()
        if word not in ("(", ")") and before != ".":
            clauses[-1] = _next_clause(clauses[-1], before, word, after)


def _next_clause(clause: _Clause, before: str, word: str, after: str) -> _Clause:
    started = _STARTED_BY.get(word, clause)
    if clause is _Clause.MENTION:
        return _Clause.OTHER if word in (";", "TO", "FROM") else clause
    if clause is _Clause.ATTACHMENT:
        return _Clause.TARGETS if word == "ON" else _Clause.OTHER if word in (";", "(", "ADD", "AS") else clause
    if word == "RENAME":
        return _Clause.TARGETS if after in ("TO", "AS") else _Clause.OTHER
    if started is _Clause.ATTACHMENT and before in ("USE", "FORCE", "IGNORE"):
        return clause
    is_function = word in ("INSERT", "REPLACE", "TRUNCATE") and after == "("
    if is_function or (word == "UPDATE" and before in ("FOR", "KEY")):
        return clause
    if word in ("TABLE", "TABLES") and before in _ONLY_READ:
        return _Clause.OTHER
    return started


def _content(string: str) -> str:
    if string.startswith("$"):
        tag = string.index("$", 1) + 1
        return string[tag:-tag]
    return unquote(string.lstrip("eEnNbBxX"))
