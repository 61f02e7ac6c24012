"""Which objects a statement names, and what it does to each, as far as its text tells.

The reading never fails. What it cannot follow it reports as `Beyond`, and a caller must then assume the worst.
"""

from __future__ import annotations

import re
from itertools import islice

from ..syntax import Syntax
from .findings import Findings
from .statements import TextReader
from .values import (
    CHANGES_DEFINITION,
    CHANGES_ROWS,
    RELATIONS,
    ROUTINES,
    Beyond,
    Kind,
    Mention,
    Name,
    Objects,
    Role,
    When,
)

__all__ = [
    "CHANGES_DEFINITION",
    "CHANGES_ROWS",
    "RELATIONS",
    "ROUTINES",
    "Beyond",
    "Kind",
    "Mention",
    "Name",
    "Objects",
    "Role",
    "When",
    "objects_in",
]

# Enough for an INSERT's list of columns.
_TOKENS_BEFORE_ROWS = 4000


def objects_in(text: str, syntax: Syntax, *, is_code: bool = False, is_template: bool = False) -> Objects:
    """`text` is one statement or, with `is_code`, any run of them, such as the body of a routine or trigger.

    With `is_template`, a name with a gap such as %s or {table} in it counts as put together at run time.
    """
    found = Findings(syntax, is_template=is_template)
    TextReader(found).read(_without_plain_rows(text, syntax), is_code=is_code)
    return found.result()


def _without_plain_rows(text: str, syntax: Syntax) -> str:
    """The rows of an INSERT can be huge, and one without brackets or comments in it names nothing."""
    tokens = syntax.tokens(text)
    first = next(tokens, None)
    if first is None or first.text.upper() not in ("INSERT", "REPLACE"):
        return text
    for _, word, offset in islice(tokens, _TOKENS_BEFORE_ROWS):
        if word.upper() == "VALUES":
            start = end = offset + len(word)
            # The repeat is bounded because the matcher keeps some memory for each round.
            row = rf"\s*+\((?:[^()'\"`\[$#/-]++|-(?!-)|{syntax.string_pattern}){{0,5000}}\)\s*+,"
            rows = re.compile(f"(?:{row}){{1,100}}", re.DOTALL)
            while match := rows.match(text, end):
                end = match.end()
            return text[:start] + text[end:]
    return text
