"""Makes any text fit to show: without passwords, and unable to steer a terminal or to pass for a line of ours.

`sql/secrets.py` does more for SQL, where it can tell what a statement is.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

Span = tuple[int, int]

# The patterns are compiled on first use, since a start with nothing pending shows nothing.
SECRET_NAME = (
    r"passw(?:or)?d|passphrase|pwd|secret(?!ar)|token(?!i[sz])|credential"
    r"|(?:api|access|account|private|master|licen[cs]e|signing)[-_ ]?key"
)
# MySQL's messages close their own quote right after the SQL's, and go on with "at line".
_QUOTED = r"""'+(?:[^'\\]|\\.|''(?! at line \d))*+'?|"(?:[^"\\]|\\.|"")*+"?|\{(?:[^}]|\}\})*+\}?"""
# Without quotes, a value may hold anything. It ends at the next option, or where a message goes on.
_BARE = r"(?:(?![ ;&][\w ]{1,30}=|: )[^\n])++"
_SETTING = (
    rf"(?is)(?:{SECRET_NAME})\w{{0,30}}+(?:(?:\s*+=|\":)\s*+({_QUOTED})|=({_BARE}))"
    rf"|\b(?:password|identified(?:\s++with\s++\w++)?\s++by)(?:\s++|\()[en]?({_QUOTED})"
)
# A path that was made of a URL has lost one of its slashes.
_URL_LOGIN = r":/{1,2}+[^\s:/]{0,100}+:"
_SPACED_PASSWORD = rf"{_URL_LOGIN}(?![0-9]++(?:[/?,\s]|$))([^\n@]{{1,200}}+)@"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]"


def mask_passwords(text: str) -> str:
    """Stars for the passwords in URLs, in connection strings and in SQL that a message quotes."""
    return starred(text, password_spans(text))


def password_spans(text: str) -> Iterator[Span]:
    # Most messages have none of these marks, and the patterns are slow to compile.
    if any(mark in text for mark in "='\"{"):
        yield from _in_settings(text)
    if "@" in text:
        yield from _in_urls(text)


def _in_settings(text: str) -> Iterator[Span]:
    for setting in re.finditer(_SETTING, text):
        start, end = setting.span(setting.lastindex or 0)
        if text[start] in "'\"" and text[start] == text[end - 1]:
            start, end = start + 1, end - 1
        yield start, end


def _in_urls(text: str) -> Iterator[Span]:
    for word in re.finditer(r"(?<!\S)[^\s:]*+:\S++", text):
        login, _, address = word[0].rpartition("@")
        if url := re.search(_URL_LOGIN, login):
            yield word.start() + url.end(), word.start() + len(login)
        elif ":" in login and ":/" not in login and re.match(r"[\w.:()-]++/", address):
            # user:password@host/name, without a scheme.
            yield word.start() + login.index(":") + 1, word.start() + len(login)
    yield from (url.span(1) for url in re.finditer(_SPACED_PASSWORD, text))


def starred(text: str, spans: Iterable[Span]) -> str:
    """One star for each character, so that lines and columns stay put."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            pieces.append(text[done:start])
            pieces.append("\n".join("*" * len(line) for line in text[start:end].split("\n")))
            done = end
    return "".join([*pieces, text[done:]])


def printable(text: str) -> str:
    """With control characters spelled out, except tabs and line breaks."""
    if text.isprintable():
        return text
    return re.sub(_CONTROL, lambda match: repr(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def safe_message(text: str) -> str:
    """A message goes on only in indented lines, and none of its lines can be taken for a command to a CI runner."""
    text = re.sub(r"\n(?!  )", r"\\n", printable(mask_passwords(text)))
    return re.sub(r"(?m)^([^\S\n]*+)::", r"\1\\::", text)
