"""What a statement that cannot be analysed may drop or rename, going by its text alone."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..sql.objects import RELATIONS, Kind, Name, Role, objects_in
from ..sql.syntax import Syntax, words_in
from .model import Column, Schema, Table

# A string that holds nothing but a name, however deep in other strings it lies.
_NAME_IN_QUOTES = re.compile(r"'([\w\"`\[\].]+)(?=')")


def suspects(schema: Schema, text: str, syntax: Syntax) -> Iterator[tuple[Table, Column | None]]:
    objects = objects_in(text, syntax, is_code=True)
    candidates = _Candidates(schema, text)
    for mention in objects.having(Role.DROPPED | Role.RENAMED_FROM):
        if mention.kind in RELATIONS:
            yield from ((table, None) for table in candidates.tables(mention.name))
        elif mention.kind is Kind.COLUMN:
            yield from candidates.columns(mention.on or Name(), mention.name)
    # Its arguments are the names, and then the kind of the object.
    calls_sp_rename = any(mention.name.lower == "sp_rename" for mention in objects.having(Role.CALLED))
    if calls_sp_rename and "column" in candidates.quoted:
        yield from candidates.columns(Name(), Name())
    elif calls_sp_rename and "index" not in candidates.quoted:
        yield from ((table, None) for table in candidates.tables(Name()))


class _Candidates:
    """The tables and columns that a name may stand for, even if it is put together at run time."""

    def __init__(self, schema: Schema, text: str) -> None:
        self.all_tables = list(schema.tables.values())
        self.quoted = words_in(" ".join(_NAME_IN_QUOTES.findall(text)))

    def tables(self, name: Name) -> list[Table]:
        spellings = self._spellings(name)
        return [table for table in self.all_tables if table.key[1].lower() in spellings]

    def columns(self, table: Name, name: Name) -> Iterator[tuple[Table, Column]]:
        owners, spellings = self.tables(table), self._spellings(name)
        if not owners and not table.name:
            # A loop over the catalog names the column alone.
            owners = self.all_tables
        for owner in owners:
            yield from ((owner, column) for column in owner.columns.values() if column.name.lower() in spellings)

    def _spellings(self, name: Name) -> set[str]:
        if name.name:
            return {name.lower}
        # What is appended to a name may be the next clause.
        return self.quoted | words_in(name.text.rpartition(".")[2].partition("%")[0])
