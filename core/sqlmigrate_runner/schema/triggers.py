"""What a trigger does, going by its text."""

from __future__ import annotations

from functools import lru_cache

from ..sql.objects import CHANGES_ROWS, Kind, Mention, Role, objects_in
from ..sql.parsing import Cursor, parse
from ..sql.syntax import Syntax
from .catalog import Trigger


class _CatalogSyntax(Syntax):
    """For a trigger of any database. MySQL's catalog drops the escapes in strings, so here one ends with its line."""

    @property
    def string_pattern(self) -> str:
        return r"'[^'\n]*'"


_SYNTAX = _CatalogSyntax(name_quotes='"`[')


def fires(trigger: Trigger, *words: str) -> bool:
    """Whether its heading has all of these words, such as BEFORE and INSERT."""
    heading = Cursor(parse(trigger.definition, _SYNTAX, lenient=True)).until(("ON", "FOR"))
    return set(words) <= {node.up for node in heading}


def assigns(code: str, column: str, *, anywhere: bool = False) -> bool:
    """Whether it sets the column in the row being written or, with `anywhere`, also by an UPDATE of its own."""
    for mention in _changes(code):
        in_new_row = mention.on is not None and mention.on.lower == "new"
        if mention.kind is Kind.COLUMN and mention.name.lower == column.lower() and (in_new_row or anywhere):
            return True
    return False


def writes(code: str, table: str) -> bool:
    """Whether it inserts into that table, or updates it."""
    changes = (mention for mention in _changes(code) if mention.role is not Role.DELETED)
    return any(mention.kind is Kind.TABLE and mention.name.lower == table.lower() for mention in changes)


@lru_cache(maxsize=32)
def _changes(code: str) -> list[Mention]:
    """Callers ask about one column after another, hence the cache. What a string says does not count."""
    without_strings = " ".join("NULL" if kind == "string" else text for kind, text, _ in _SYNTAX.tokens(code))
    return objects_in(without_strings, _SYNTAX, is_code=True).having(CHANGES_ROWS)
