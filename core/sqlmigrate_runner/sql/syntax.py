"""How a database spells quotes and comments, and the tokens that follow from that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

# Letters, digits, _, $ and everything beyond ASCII. Written as a negation, which compiles far faster.
WORD_CHAR = r"[^\x00-\x23\x25-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f]"
_PART = rf'(?:"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[[^\]]+\]|{WORD_CHAR}++)'
# A possibly qualified name, for patterns that are matched against `Syntax.code`.
NAME = rf"{_PART}(?: ?\. ?{_PART}){{0,3}}"


class Token(NamedTuple):
    """`kind` is word, name (a quoted one), string, number, symbol or comment."""

    kind: str
    text: str
    offset: int


@dataclass(frozen=True)
class Syntax:
    """The defaults are standard SQL. Patterns are matched without regard to case."""

    name_quotes: str = '"'
    string_quotes: str = "'"
    backslash_escapes: bool = False
    # $tag$...$tag$ and E'...'.
    dollar_quotes: bool = False
    nested_comments: bool = False
    # `#` comments, `--` only before a space, and /*!...*/ as code.
    mysql_comments: bool = False
    delimiter_command: bool = False
    # A line that ends a batch. Where it is set, semicolons end nothing.
    batch_separator: str | None = None
    # The start of a statement that can hold semicolons, and the kinds of block that its body can be: what opens one,
    # and what closes it, in the tokens between two semicolons.
    compound: str | None = None
    blocks: tuple[tuple[str, str], ...] = ((r"\bBEGIN\b", r"^END\b|\bBEGIN END\b"),)
    # A statement that is followed by rows, up to a line `\.`.
    inline_data: str | None = None
    # Whether one-row INSERTs of plain values may be joined into one, where a file is too large to go one by one.
    joins_inserts: bool = False
    # Between statements: what the server's own client would act on, and what of that is harmless to pass over.
    client_command: str | None = None
    ignored: str | None = None
    # A statement that turns backslash escapes on (group `on`) or off.
    escape_switch: str | None = None

    def after(self, code: str) -> Syntax:
        """The syntax that holds once this statement has run."""
        switch = self.escape_switch and re.match(self.escape_switch, code, re.IGNORECASE)
        return replace(self, backslash_escapes=switch["on"] is not None) if switch else self

    @cached_property
    def string_pattern(self) -> str:
        forms = [_quoted(quote, self.backslash_escapes) for quote in self.string_quotes]
        if self.dollar_quotes and not self.backslash_escapes:
            after_e = rf"(?<=[eE])(?<!{WORD_CHAR}[eE])"
            forms = [after_e + _quoted("'", True), f"(?!{after_e}){forms[0]}"]
        return "|".join(forms)

    @cached_property
    def name_pattern(self) -> str:
        return "|".join(_quoted(quote, False) for quote in self.name_quotes)

    @property
    def line_comment_pattern(self) -> str:
        return r"(?:#|--(?=[\x00-\x20]|\Z))[^\n]*+" if self.mysql_comments else r"--[^\n]*+"

    @property
    def opener_pattern(self) -> str:
        """The start of a block comment or a dollar quote. `closing` finds its end."""
        comment = r"/\*(?!M?!)" if self.mysql_comments else r"/\*"
        tag = rf"(?<!{WORD_CHAR})\$(?![0-9])(?:(?!\$){WORD_CHAR})*\$"
        return f"{comment}|{tag}" if self.dollar_quotes else comment

    def closing(self, text: str, opener: str, start: int) -> int:
        """Where the construct ends whose opener ends at `start`; -1 if it never does."""
        closer = "*/" if opener == "/*" else opener
        end = text.find(closer, start)
        if opener == "/*" and self.nested_comments:
            depth = 1
            for mark in re.compile(r"/\*|\*/").finditer(text, start):
                depth += 1 if mark[0] == "/*" else -1
                if not depth:
                    return mark.end()
            return -1
        return end if end < 0 else end + len(closer)

    @cached_property
    def _token(self) -> re.Pattern[str]:
        markers = r"|/\*M?![0-9]*|\*/(?!\*)" if self.mysql_comments else ""
        prefix = "[eEnNbBxX]?"
        return re.compile(
            rf"\s*+(?:(?P<comment>{self.line_comment_pattern}{markers})|(?P<open>{self.opener_pattern})"
            rf"|(?P<string>{prefix}(?:{self.string_pattern}))|(?P<name>{self.name_pattern})"
            rf"|(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?(?!{WORD_CHAR}))"
            rf"|(?P<word>{WORD_CHAR}++)|(?P<symbol>::|<=>|<>|!=|<=|>=|:=|\|\||.))",
            re.DOTALL,
        )

    def tokens(self, text: str, *, comments: bool = False) -> Iterator[Token]:
        match_at, position = self._token.match, 0
        while match := match_at(text, position):
            kind = match.lastgroup or ""
            start, position = match.span(kind)
            if kind == "open":
                end = self.closing(text, match[kind], position)
                position = len(text) if end < 0 else end
                kind = "comment" if text[start] == "/" else "string"
            if comments or kind != "comment":
                yield Token(kind, text[start:position], start)

    def code(self, text: str) -> str:
        """The text on one line, without comments, for matching patterns against."""
        if "--" in text or "/*" in text or "#" in text or "//" in text:
            pieces, position = [], 0
            for kind, comment, offset in self.tokens(text, comments=True):
                if kind == "comment":
                    pieces.append(text[position:offset])
                    position = offset + len(comment)
            text = " ".join([*pieces, text[position:]])
        return " ".join(text.split())


def name_parts(name: str) -> list[str]:
    """The parts of a qualified name, without their quotes."""
    return [name] if name.isidentifier() else [unquote(part) for part in re.findall(_PART, name)]


def words_in(text: str) -> set[str]:
    """In lower case, whatever could be a name, in strings and comments too. For callers that must miss none."""
    text = text.lower()
    quoted = re.findall(r'"([^"\n]+)"|`([^`\n]+)`|\[([^\]\n]+)\]', text)
    if "$" in text:
        # A dollar quote may touch a name, and a name may hold dollars.
        text += " " + re.sub(r"\$\w*+\$", " ", text)
    return {*re.findall(f"{WORD_CHAR}+", text), *map("".join, quoted)}


def unquote(part: str) -> str:
    return part[1:-1].replace(part[-1] * 2, part[-1]) if part[:1] in ('"', "`", "[", "'") else part


def _quoted(opener: str, escapes: bool) -> str:
    start, end = re.escape(opener), re.escape("]" if opener == "[" else opener)
    if escapes:
        return rf"{start}[^{end}\\]*+(?:(?:\\.|(?={end}{end})..)[^{end}\\]*+)*+{end}"
    return rf"{start}[^{end}]*+(?:(?={end}{end})..[^{end}]*+)*+{end}"
