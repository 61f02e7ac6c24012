"""The comments that speak to the runner."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import FileError, Place

# Each directive, with the pattern and the description of what must follow it.
_FORMS = {
    "no-transaction": ("", "nothing"),
    "allow": (r"\S+\s+\S.*", "a rule and a reason"),
    "backfill": (r"table\s*=\s*\S.*", "table=NAME"),
    "verify": (r"\S.*", "a query that returns 0"),
    "after-backfill": (r"\S+", "a version"),
}
_DIRECTIVE = re.compile(r"(?:-{2,}|#+|/\*+)\s*sqlmigrate\s*:\s*(\S*)\s*(.*)", re.IGNORECASE | re.DOTALL)
_UNDO = re.compile(
    r"--\s*(?:migrate:down\b|\+(?:goose|migrate)\s+down\b|//\s*@undo\b|-- create above / drop below)", re.IGNORECASE
)


class Directive(NamedTuple):
    name: str
    argument: str
    line: int


def parse_comment(comment: str, file: str, line: int) -> Directive | None:
    """The directive in a comment, if it is one. Refuses unknown ones, and other tools' undo sections."""

    def refusal(message: str, hint: str) -> FileError:
        from .secrets import mask_loosely

        return FileError(message, place=Place(file, line, source=mask_loosely(comment).partition("\n")[0]), hint=hint)

    if comment[0] != "/" and "\r" in comment.rstrip():
        raise refusal(
            "lines end in a bare carriage return, so this comment swallows the SQL after it",
            "save the file with LF or CRLF line ends",
        )
    if _UNDO.match(comment):
        raise refusal(
            "this is another tool's undo section, which would run right after the change",
            "remove the section, or convert the folder with `sqlmigrate-runner import`",
        )
    match = _DIRECTIVE.fullmatch(comment.removesuffix("*/").rstrip() if comment[0] == "/" else comment.rstrip())
    if not match:
        return None
    name, argument = match[1].lower(), match[2]
    if name not in _FORMS:
        raise refusal(f"unknown directive {match[1]!r}", f"use one of: {', '.join(_FORMS)}")
    pattern, expected = _FORMS[name]
    if not re.fullmatch(pattern, argument, re.IGNORECASE | re.DOTALL):
        raise refusal(f"the directive {name} must be followed by {expected}", "correct the comment")
    return Directive(name, argument, line)
