"""Splits a file into statements as the server's own client would, holding one statement at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ..errors import ELIDED, FileError, Place
from .directives import Directive, parse_comment
from .syntax import Syntax

# Characters in one statement. Rows after COPY are streamed and do not count.
STATEMENT_LIMIT = 64 * 1024 * 1024
_HEAD = 2000
_LOOKAHEAD = 64
_LONG = 10_000
_PLAIN = r"[0-9,.()+ ]*+"
_ROW = rf"\({_PLAIN}(?:(?:'[^'\n]*+'|NULL|[Xe]|-(?=[0-9])|replace|char|unistr){_PLAIN})*;\n"
_INSERTS = rf"(INSERT INTO [^\n';/-]{{1,2000}}? VALUES ?){_ROW}(?:\1{_ROW}){{1,2000}}"


class Statement(NamedTuple):
    """`text` has no delimiter, and is empty for directives that no statement follows.

    `lead` is what stands before it on its first line. `data`, the rows after COPY, can be read only until the next
    statement is asked for. `end` counts the file's characters up to here. Where `shared` is set, this stands for many
    statements, one on each line, that all begin with it.
    """

    text: str
    line: int
    lead: str = ""
    directives: tuple[Directive, ...] = ()
    data: Iterable[str] | None = None
    end: int = 0
    shared: str = ""
    syntax: Syntax = Syntax()

    def joined(self) -> str:
        return self.text.replace(f";\n{self.shared}", ",\n")

    def singly(self) -> Iterator[Statement]:
        texts = self.text.split(";\n")
        return (Statement(text, self.line + number, syntax=self.syntax) for number, text in enumerate(texts))

    def masked(self) -> str:
        """The text as it may be shown, with every character in its place."""
        from .secrets import mask_sql, may_hold_secret

        if self.shared and may_hold_secret(self.text):
            return ";\n".join(single.masked() for single in self.singly())
        return mask_sql(self.text, self.syntax)

    def place(self, file: str, offset: int | None = None) -> Place:
        """Where the character at `offset` is, or the statement as a whole."""
        # What stands before it may be the end of another statement's secret.
        lead = ELIDED.rjust(len(self.lead))[-len(self.lead) :] if self.lead.strip() else self.lead
        text = lead + self.masked()
        at = min(len(self.lead) + (offset or 0), len(text))
        start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at)
        source = text[start : end if end >= 0 else None]
        if offset is None:
            return Place(file, self.line, source=source[len(self.lead) :] if len(self.lead) > 40 else source)
        return Place(file, self.line + text.count("\n", 0, at), at - start + 1, source)


def split(
    chunks: Iterable[str], syntax: Syntax, file: str, *, join: bool = False, lengths: dict[int, int] | None = None
) -> Iterator[Statement]:
    """The statements of a text given in pieces. `file` is what errors call it.

    `join` allows statements that stand for many. `lengths` remembers long statements, for a second pass to skip.
    """
    return _Lexer(iter(chunks), syntax, file, join, {} if lengths is None else lengths).statements()


class _Patterns:
    def __init__(self, syntax: Syntax, delimiter: str) -> None:
        def optional(pattern: str | None) -> re.Pattern[str]:
            return re.compile(pattern or "(?!)", re.IGNORECASE)

        end = re.escape(delimiter) + "|;"
        marks = delimiter[0] + ";"
        if syntax.batch_separator:
            end, marks = rf"\n(?i:{syntax.batch_separator})(?=\n|\Z)", "\n"
        quotes = re.escape(syntax.string_quotes + syntax.name_quotes)
        # Outside quotes, a backslash can only be meant for the client.
        stray = r"\\(?!N\b)" if syntax.client_command else "(?!)"
        stop = rf"(?P<end>{end})|(?P<open>{syntax.opener_pattern})|(?P<quote>[{quotes}])|(?P<stray>{stray})"
        # Most strings have no quote after two backslashes, and without those the matcher can leap from quote to quote.
        leaping = (
            r"'[^']*+(?:(?<=[^\\]\\)'[^']*+){0,99}(?<!\\)'|"
            if syntax.mysql_comments and syntax.backslash_escapes
            else ""
        )
        # The repeat is bounded because the matcher keeps some memory for each round.
        self.body = re.compile(
            rf"(?:[^{quotes}{re.escape(marks)}$/#\\-]++|{leaping}{syntax.string_pattern}|{syntax.name_pattern}"
            rf"|(?!{end}){syntax.line_comment_pattern}"
            rf"|(?!{end}|{syntax.opener_pattern}|{stray})[^{quotes}]){{0,500}}(?:{stop})?",
            re.DOTALL,
        )
        line_comment = r"(?:#|--)[^\n]*+" if syntax.mysql_comments else syntax.line_comment_pattern
        command = r"delimiter(?!\S)[^\n]*+" if syntax.delimiter_command else "(?!)"
        self.between = re.compile(
            rf"(?P<separator>\s*?(?:{end}))|[\s\ufeff]*+(?:(?P<ignored>{syntax.ignored or '(?!)'})"
            rf"|(?P<comment>{line_comment})|(?P<block>(?=/\*)(?:{syntax.opener_pattern}))"
            rf"|(?P<delimiter>(?i:{command}))"
            rf"|(?P<client>(?i:{syntax.client_command or '(?!)'})))?"
        )
        self.compound = optional(syntax.compound)
        self.blocks = [(optional(opener), optional(closer)) for opener, closer in syntax.blocks]
        self.inline_data = optional(syntax.inline_data)


_patterns = lru_cache(maxsize=32)(_Patterns)
_MENTIONS_DIRECTIVE = re.compile(r"(?i:sqlmigrate)\s*:|migrate:down|\+goose|\r")


class _NeedMore(Exception):
    """The buffer ends before the statement does."""


class _Lexer:
    def __init__(self, chunks: Iterator[str], syntax: Syntax, file: str, join: bool, lengths: dict[int, int]) -> None:
        self.chunks, self.syntax, self.file = chunks, syntax, file
        self.join, self.lengths = join and syntax.joins_inserts, lengths
        # How far into the current statement no delimiter was found, before the buffer ran out.
        self.scanned = 0
        self.delimiter = ";"
        self.patterns = _patterns(syntax, ";")
        # A leading newline lets the first line be matched like any other.
        self.buffer, self.position, self.line, self.dropped = "\n", 0, 0, -1
        self.exhausted = False

    def statements(self) -> Iterator[Statement]:
        directives: list[Directive] = []
        while True:
            try:
                if not self._pass_trivia(directives):
                    break
                statement = self._statement(tuple(directives))
            except _NeedMore:
                self._refill()
                continue
            directives.clear()
            yield statement
            for _ in statement.data or ():
                pass
        if directives:
            yield Statement("", directives[0].line, directives=tuple(directives))

    def _pass_trivia(self, directives: list[Directive]) -> bool:
        """Moves to the start of the next statement. False at the end of the file."""
        while True:
            match = self.patterns.between.match(self.buffer, self.position)
            assert match
            kind, end = match.lastgroup, match.end()
            if kind == "block":
                end = self._closing("/*", end)
            if end + _LOOKAHEAD > len(self.buffer) and not self.exhausted:
                raise _NeedMore
            if kind is None:
                self._advance(end)
                return end < len(self.buffer)
            start = match.start(kind)
            self._advance(start)
            if kind == "client":
                raise self._client_command(start)
            if kind == "delimiter":
                self._set_delimiter(match[kind])
            elif kind in ("comment", "block") and (
                found := parse_comment(self.buffer[start:end], self.file, self.line)
            ):
                directives.append(found)
            self._advance(end)

    def _statement(self, directives: tuple[Directive, ...]) -> Statement:
        start, line = self.position, self.line
        if self.join and (many := re.compile(_INSERTS).match(self.buffer, start)):
            self.scanned = 0
            self._advance(many.end())
            return Statement(many[0][:-2], line, "", directives, None, self.dropped + many.end(), many[1], self.syntax)
        stop, after = self._next_end(start + self.lengths.get(self.dropped + start, self.scanned))
        self.scanned = 0
        head = "" if self.buffer.startswith("INSERT ", start) else self._head(start, stop)
        if not head and stop - start > _LONG:
            self.lengths[self.dropped + start] = stop - start
        if head and self.patterns.compound.match(head):
            stop, after = self._compound_end(start, stop, after)
        if stop - start > STATEMENT_LIMIT:
            raise self._too_long()
        # Space before a semicolon stays, as SQLite stores it with the schema.
        text = self.buffer[start:stop] if self.buffer.startswith(";", stop) else self.buffer[start:stop].rstrip()
        lead = self.buffer[max(start - _HEAD, self.buffer.rfind("\n", max(0, start - _HEAD), start) + 1) : start]
        data, read_as = None, self.syntax
        if head:
            directives += self._directives_within(text)
            if self.patterns.inline_data.match(head if len(text) <= _HEAD else self.syntax.code(text)):
                after = self._end_of_line(after)
                data = self._rows(line)
            elif (syntax := self.syntax.after(head)) is not self.syntax:
                self.syntax, self.patterns = syntax, _patterns(syntax, self.delimiter)
        self._advance(after)
        return Statement(text, line, lead, directives, data, self.dropped + after, "", read_as)

    def _head(self, start: int, stop: int) -> str:
        head = self.syntax.code(self.buffer[start : min(stop, start + _HEAD)])
        return head if len(head) > 100 or stop - start <= _HEAD else self.syntax.code(self.buffer[start:stop])

    def _next_end(self, position: int) -> tuple[int, int]:
        """The span of the next delimiter outside quotes and comments; empty at the end of the file."""
        size, first = len(self.buffer), position == self.position + self.scanned
        while position < size:
            if first and position + _LOOKAHEAD < size:
                self.scanned = position - self.position
            match = self.patterns.body.match(self.buffer, position)
            assert match
            kind, position = match.lastgroup, match.end()
            if kind == "end" and (position + len(self.delimiter) <= size or self.exhausted):
                return match.span(kind)
            if kind == "end":
                break
            if kind == "open":
                position = self._closing(match[kind], position)
            elif kind == "quote" and match.start(kind) > match.start():
                # The repeat may only have reached its bound.
                position = match.start(kind)
            elif kind == "quote":
                raise self._unclosed(match[kind], match.start(kind))
            elif kind == "stray" and (position < size or self.exhausted):
                raise self._client_command(match.start(kind))
        if not self.exhausted:
            raise _NeedMore
        return size, size

    def _compound_end(self, start: int, stop: int, after: int) -> tuple[int, int]:
        """The end of a statement whose body has semicolons. Only blocks of its outermost kind need counting."""
        depth, piece = 0, start
        opener, closer = self.patterns.blocks[0]
        while True:
            if self.delimiter == ";":
                tokens = self.syntax.tokens(self.buffer[piece:stop])
                code = " ".join("?" if kind in ("string", "name") else text for kind, text, _ in tokens)
                if piece == start:
                    found = ((match.start(), kind) for kind in self.patterns.blocks if (match := kind[0].search(code)))
                    _, (opener, closer) = min(found, key=lambda each: each[0], default=(0, (opener, closer)))
                depth += len(opener.findall(code)) + code.count("(") - len(closer.findall(code)) - code.count(")")
                if depth <= 0:
                    return stop, after
            elif self.buffer[stop:after] != ";":
                return stop, after
            if stop == after:
                if self.delimiter == ";":
                    raise self._refusal("a block or bracket of this statement is never closed", start, "close it")
                return stop, after
            piece = after
            stop, after = self._next_end(after)

    def _directives_within(self, text: str) -> tuple[Directive, ...]:
        if not _MENTIONS_DIRECTIVE.search(text):
            return ()
        found, line, counted = [], self.line, 0
        for kind, comment, offset in self.syntax.tokens(text, comments=True):
            if kind == "comment":
                line, counted = line + text.count("\n", counted, offset), offset
                found.append(parse_comment(comment, self.file, line))
        return tuple(filter(None, found))

    def _end_of_line(self, position: int) -> int:
        end = self.buffer.find("\n", position)
        if end < 0 and not self.exhausted:
            raise _NeedMore
        end = len(self.buffer) if end < 0 else end
        if self.syntax.code(self.buffer[position:end]):
            raise self._refusal(
                "nothing may follow COPY ... FROM stdin on its line", position, "move it after the rows"
            )
        return end

    def _rows(self, line: int) -> Iterator[str]:
        """Starts on the newline before the first row, and stays one newline behind, so as to see the end marker."""
        while True:
            buffer, start = self.buffer, self.position
            end = buffer.find("\n\\.\n", start)
            if end < 0 and self.exhausted and buffer.endswith("\n\\."):
                end = len(buffer) - 3
            if end < 0 and self.exhausted:
                raise FileError(
                    "the rows of this COPY have no closing line `\\.`, so the file may have been cut short",
                    place=Place(self.file, line),
                    hint="take the dump again, or end the rows with a line `\\.`",
                )
            upto = end if end >= 0 else max(start, len(buffer) - 4)
            self._advance(end + 3 if end >= 0 else upto)
            if upto > start:
                yield buffer[start + 1 : upto + 1]
            if end >= 0:
                return
            self._refill()

    def _set_delimiter(self, command: str) -> None:
        words = command.split()
        if len(words) < 2 or "\\" in words[1] or not words[1].strip("'\"`"):
            raise self._refusal("DELIMITER needs a delimiter without a backslash", self.position, "try DELIMITER //")
        self.delimiter = words[1].strip("'\"`")
        self.patterns = _patterns(self.syntax, self.delimiter)

    def _closing(self, opener: str, position: int) -> int:
        end = self.syntax.closing(self.buffer, opener, position)
        if end < 0:
            raise self._unclosed(opener, position - len(opener))
        return end

    def _advance(self, position: int) -> None:
        self.line += self.buffer.count("\n", self.position, position)
        self.position = position

    def _refill(self) -> None:
        """At least doubles what is unread, so that scanning a long statement again stays linear."""
        unread = len(self.buffer) - self.position
        if unread > STATEMENT_LIMIT + _HEAD:
            raise self._too_long()
        keep = max(0, self.position - _HEAD)
        pieces, added = [self.buffer[keep:]], 0
        while added <= min(unread, STATEMENT_LIMIT + _HEAD - unread) and not self.exhausted:
            pieces.append(next(self.chunks, ""))
            added += len(pieces[-1])
            self.exhausted = not pieces[-1]
        self.buffer, self.position, self.dropped = "".join(pieces), self.position - keep, self.dropped + keep
        if (nul := self.buffer.find("\0", len(pieces[0]))) >= 0:
            raise self._refusal(
                "the file holds a NUL character, where drivers would cut the statement short",
                nul,
                "remove it. If the file is UTF-16, save it as UTF-8; if it is a dump, take it again with --hex-blob.",
            )

    def _unclosed(self, opener: str, position: int) -> Exception:
        if not self.exhausted:
            return _NeedMore()
        return self._refusal(
            f"the {opener} that opens here is never closed", position, "close it, or look just before it"
        )

    def _client_command(self, position: int) -> FileError:
        return self._refusal("this is a command for the database's own client, not SQL", position, "take it out")

    def _too_long(self) -> FileError:
        return self._refusal(
            f"this statement is longer than the limit of {STATEMENT_LIMIT:,} characters",
            self.position,
            "split it into several, or close the quote that it leaves open",
        )

    def _refusal(self, message: str, position: int, hint: str) -> FileError:
        from .secrets import mask_loosely

        start = self.buffer.rfind("\n", 0, position) + 1
        # What the statement is may show only in its earlier lines.
        before = self.buffer[min(start, self.position) : start]
        source = mask_loosely(before + self.buffer[start : position + _HEAD].partition("\n")[0])[len(before) :]
        line = self.line + self.buffer.count("\n", self.position, position)
        return FileError(message, place=Place(self.file, line, position - start + 1, source), hint=hint)
