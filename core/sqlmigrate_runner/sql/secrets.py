"""Which parts of SQL must not be shown.

A statement that concerns a login, a credential, a connection or anything with a secret's name has all its literals
hidden, since there is no telling which of them is the secret.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol

from ..masking import SECRET_NAME, Span, mask_passwords, password_spans, starred
from .syntax import Syntax, Token

_LOGIN = (
    r"\b(?:create|alter)\s++(?:or\s++replace\s++)?(?:user|role|login|group|server|subscription|certificate)\b"
    r"|\bidentified\b|\bchange\s++(?:master|replication)\b|\bsp_add(?:linked|login|approle)"
)
_CONNECTION = r"\bconnection\b|conn(?:ection)?_?(?:info|str)|dblink|\bopen(?:rowset|datasource)\b|(?:from|to) program\b"
_KEY = r"crypt|authenticat|bearer|(?:@|\b(?:set|pragma)\s++)[\w.]{0,60}key\b|\battach\b(?!\s++partition)"
# For text in lower case, which is matched much faster than text in any case.
_SENSITIVE = re.compile(rf"{SECRET_NAME}|(?<![a-z])(?:pass|pw|dsn)(?![a-z])|{_LOGIN}|{_CONNECTION}|{_KEY}")
# Whatever that matches holds one of these. Looking for them first cuts a dry run of 200,000 rows from 4.5 s to 0.7 s.
_CLUES = (
    "pass pw secret token credential key dsn create alter identified change sp_add conn dblink openrowset "
    "opendatasource program crypt authenticat bearer attach"
).split()
_QUOTE = re.compile(r"['\"`‘’“”]|\$\w*+\$")
# Beside these words, `password` is a column or a variable, and what follows it is no value.
_OF_COLUMNS = frozenset("TABLE TYPE COLUMN INDEX VIEW FUNCTION PROCEDURE TRIGGER DECLARE SELECT INSERT UPDATE".split())
_BEFORE_VALUE = frozenset("PASSWORD SECRET BY TO = :=".split())
_NO_VALUE = _BEFORE_VALUE | set("( ) , ; @ NULL DEFAULT ON OFF TRUE FALSE FOR EXPIRE RANDOM HISTORY REQUIRE".split())
# The text of an error that the file raises is there to be read.
_BEFORE_MESSAGE = frozenset("RAISE EXCEPTION WARNING NOTICE".split())
_NESTED_BODIES = 3
_LONGEST_MESSAGE = 2000


def is_sensitive(text: str) -> bool:
    return _SENSITIVE.search(text.lower()) is not None


def may_hold_secret(text: str) -> bool:
    """A quick test for any number of statements. Where it fails, there is nothing to hide."""
    lower = text.lower()
    may_hold_url_login = "@" in text and ":" in text and "/" in text
    return may_hold_url_login or any(clue in lower for clue in _CLUES)


def mask_sql(text: str, syntax: Syntax) -> str:
    """One statement, with a star for each character that is hidden."""
    if not may_hold_secret(text):
        return text
    return starred(text, _spans(text, syntax))


def mask_rows(statement: str, chunks: Iterable[str]) -> Iterator[str]:
    """The rows after COPY, which are its literals. Chunks may end anywhere."""
    if is_sensitive(statement):
        yield from (re.sub(r"[^\t\n]", "*", chunk) for chunk in chunks)
        return
    unfinished: list[str] = []
    for chunk in chunks:
        lines, newline, rest = chunk.rpartition("\n")
        if newline:
            yield mask_passwords("".join([*unfinished, lines, newline]))
            unfinished.clear()
        unfinished.append(rest)


def mask_loosely(text: str) -> str:
    """For a comment, or SQL whose quotes cannot be trusted."""
    return starred(text, _loose_spans(text))


class Sql(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def syntax(self) -> Syntax: ...


class Secrets:
    """What some statements hide, to be found again in a message about them, where it may be unquoted or cut short."""

    def __init__(self, statements: Iterable[Sql]) -> None:
        self.values: set[str] = set()
        # The words that the statements show anyway, such as the names of tables.
        self.open_words: set[str] = set()
        for statement in statements:
            text = statement.text
            spans = list(_spans(text, statement.syntax, comments=False))
            self.open_words.update(_words(starred(text, spans)))
            for start, end in spans:
                value = text[start:end].lower()
                unescaped = re.sub(r"\\(.)|(['\"])\2", r"\1\2", value)
                self.values.update((value, unescaped, re.sub(r"\\.", " ", value)))
        self.values.discard("")
        self.words = sorted({word for value in self.values for word in _words(value)} - self.open_words)

    def hide_in(self, message: str) -> str:
        if self.values:
            message = message[:_LONGEST_MESSAGE]
            message = starred(message, [*self._whole_values(message), *self._fragments(message)])
        return mask_passwords(message)

    def _whole_values(self, message: str) -> Iterator[Span]:
        lower = message.lower()
        for value in (value for value in self.values if value in lower):
            # As a plain word, this could be a name or a part of the sentence.
            edge = "'" if value in self.open_words or len(value) < 4 else r"\W"
            found = re.finditer(rf"(?i)(?<={edge}){re.escape(value)}(?={edge})", f" {message} ")
            yield from ((match.start() - 1, match.end() - 1) for match in found)

    def _fragments(self, message: str) -> Iterator[Span]:
        """A server's own words come first, and what it quotes comes after a quote or a bracket."""
        opening = re.search(r"['\"`(]|$", message)
        assert opening
        for piece in re.compile(r"[^\s'\"`(),]++").finditer(message, opening.start()):
            may_be_cut = piece[0].endswith("...") or message[piece.end() : piece.end() + 1] in "'\"`)"
            if any(self._holds(word, may_be_cut) for word in _words(piece[0])):
                yield piece.span()

    def _holds(self, word: str, may_be_cut: bool) -> bool:
        index = bisect_left(self.words, word)
        if index == len(self.words) or word in self.open_words:
            return False
        return self.words[index].startswith(word) if may_be_cut else self.words[index] == word


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _loose_spans(text: str) -> Iterator[Span]:
    yield from password_spans(text)
    if is_sensitive(text):
        quote = _QUOTE.search(text)
        name = re.compile(rf"(?i)(?:{SECRET_NAME}|identified|\bpass\b|\bpw\b)\w*+\s*+").search(text)
        yield min((match.end() for match in (quote, name) if match), default=len(text)), len(text)


def _spans(text: str, syntax: Syntax, *, comments: bool = True, depth: int = 0) -> Iterator[Span]:
    """Above a `depth` of 0, the text is the body of a statement that is sensitive."""
    has_comments = any(mark in text for mark in ("--", "/*", "#"))
    if not (depth or has_comments or is_sensitive(text) or ("@" in text and any(password_spans(text)))):
        return
    code: list[Token] = []
    for token in syntax.tokens(text, comments=True):
        if token.kind == "comment":
            if comments:
                yield from _shifted(_loose_spans(token.text), token.offset)
        elif token.kind == "symbol" and token.text in syntax.string_quotes + syntax.name_quotes:
            # It is never closed, so any quote before it may be the wrong way round.
            yield from _loose_spans(text)
            yield token.offset + 1, len(text) if depth else token.offset
            break
        else:
            code.append(token)
            if token.kind in ("string", "name"):
                yield from _shifted(password_spans(token.text), token.offset)
    parts = _parts(code)
    for part in parts:
        if depth or is_sensitive(_joined(part)):
            yield from _bare_values(part, in_table=len(parts) > 1)
            for index, token in enumerate(part):
                if _is_body(part, index) and depth < _NESTED_BODIES:
                    start, end = _inside(token)
                    yield from _shifted(_spans(text[start:end], syntax, comments=comments, depth=depth + 1), start)
                elif _is_misquoted(part, index):
                    yield token.offset, len(text)
                elif _is_literal(part, index):
                    yield _inside(token)


def _parts(tokens: list[Token]) -> list[list[Token]]:
    """What is judged as a whole: a statement, except that each column of a new table stands for itself."""
    words = [token.text.upper() for token in tokens]
    if words[:2] != ["CREATE", "TABLE"] or {"SELECT", "VALUES"}.intersection(words):
        return [tokens]
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        if token.text == ")":
            depth -= 1
        (parts[-1] if depth > 0 else parts[0]).append(token)
        if token.text == "(":
            depth += 1
        if depth == 1 and token.text in ("(", ","):
            parts.append([])
    return parts


def _is_body(tokens: Sequence[Token], index: int) -> bool:
    if not index or tokens[index].kind != "string" or tokens[index].text[0] != "$":
        return False
    holds_code = any(token.text.upper() in ("DO", "FUNCTION", "PROCEDURE") for token in tokens[:4])
    return holds_code and tokens[index - 1].text.upper() in ("AS", "DO", "PLPGSQL")


def _is_misquoted(tokens: Sequence[Token], index: int) -> bool:
    """As after the apostrophe in 'it's', or within an editor's curly quotes."""
    token, before = tokens[index], tokens[index - 1]
    if token.kind not in ("word", "number"):
        return False
    return (before.kind == "string" and _end(before) == token.offset) or _QUOTE.search(token.text) is not None


def _is_literal(tokens: Sequence[Token], index: int) -> bool:
    token, before = tokens[index], tokens[index - 1].text.upper()
    if token.kind == "string":
        return before not in _BEFORE_MESSAGE
    # A short number is a length or a count.
    return (token.kind == "number" and len(token.text) > 3) or token.text[:2].lower() == "0x"


def _bare_values(tokens: Sequence[Token], *, in_table: bool) -> Iterator[Span]:
    """Values that are written like names: without quotes, or in the wrong ones."""
    for _, group in groupby(tokens, key=lambda token: token.text == ";"):
        clause = list(group)
        words = [token.text.upper() for token in clause]
        sets_secret = not in_table and _sets_secret(clause, words)
        in_rows, value_end = False, -1
        for token, before, word, after in zip(clause, ["", *words], words, [*words[1:], ""], strict=False):
            in_rows |= word == "VALUES"
            if token.kind == "string":
                continue
            starts = sets_secret and before in _BEFORE_VALUE and word not in _NO_VALUE and after not in ("(", ".")
            if starts or (token.offset == value_end and word not in (",", ")")):
                value_end = _end(token)
                yield _inside(token)
            elif token.kind == "name" and (in_rows or before in ("=", ":=", "DEFAULT")) and after != ".":
                yield _inside(token)


def _sets_secret(clause: Sequence[Token], words: Sequence[str]) -> bool:
    """Whether a bare word in the place of a value is a value, and not a column or a variable."""
    if re.search(_LOGIN, _joined(clause), re.IGNORECASE):
        return True
    if words[0] == "ALTER" and "SET" in words and "TABLE" not in words:
        return True
    misspelt_login = words[0] in ("CREATE", "ALTER") and "PASSWORD" in words
    return _OF_COLUMNS.isdisjoint(words) and (words[0] in ("SET", "PRAGMA") or misspelt_login)


def _inside(token: Token) -> Span:
    """Without its quotes."""
    text, end = token.text, _end(token)
    if token.kind not in ("string", "name"):
        return token.offset, end
    if text[0] == "$":
        tag = text[: text.index("$", 1) + 1]
        return token.offset + len(tag), end - len(tag) if text.endswith(tag) else end
    return token.offset + (2 if text[0].isalpha() else 1), end - 1


def _end(token: Token) -> int:
    return token.offset + len(token.text)


def _joined(tokens: Iterable[Token]) -> str:
    return " ".join(token.text for token in tokens).replace("@ ", "@").replace(" . ", ".")


def _shifted(spans: Iterable[Span], offset: int) -> Iterator[Span]:
    return ((start + offset, end + offset) for start, end in spans)
