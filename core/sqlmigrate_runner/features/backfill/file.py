"""A backfill file, read and found fit to run: its statements, and what they read and write."""

from __future__ import annotations

import re
from functools import cached_property

from ...database.session import Session
from ...errors import FileError, Place
from ...guard import Change
from ...migrations.program import Program
from ...schema.catalog import Table
from ...sql.directives import Directive
from ...sql.effects import Effect
from ...sql.step import Step
from ...sql.syntax import NAME, name_parts, unquote
from ..lint.judging import guard_for
from .dividing import Writes
from .keys import Keys
from .moving import moves_rows
from .rereading import reads
from .table import BackfillRow
from .template import Template


class BackfillFile:
    def __init__(self, session: Session, program: Program) -> None:
        self.session, self.program, self.syntax = session, program, program.reader.syntax
        self.file, self.version = program.migration.name, program.migration.key
        self.directive = self._directive()
        self.table = self.directive.argument.partition("=")[2].strip()
        if not re.fullmatch(NAME, self.table):
            raise self._refusal(self.directive, "table= must be followed by one table's name", "write table=users")
        self.walked = name_parts(self.table)[-1].lower()
        self.checks = [directive for directive in program.directives if directive.name == "verify"]
        for check in self.checks:
            self._query(check)
        self.settings: list[Step] = []
        self.templates: list[Template] = []
        for step in program.steps():
            self._take(step)
        if not self.templates:
            raise self._refusal(self.directive, "this backfill has no statement", "add an UPDATE with {batch}")
        texts = [self.table, *(each.step.code for each in self.templates), *(each.argument for each in self.checks)]
        tokens = (token for text in texts for token in self.syntax.tokens(text))
        # Every table and column that it may touch is among these.
        self.names = {unquote(token.text).lower() for token in tokens if token.kind in ("word", "name")}

    def _refusal(self, directive: Directive, message: str, hint: str) -> FileError:
        return FileError(message, place=Place(self.file, directive.line), hint=hint)

    def _directive(self) -> Directive:
        first, *others = (directive for directive in self.program.directives if directive.name == "backfill")
        if others:
            raise self._refusal(others[0], "a file is one backfill, over one table", "split the file in two")
        if self.program.migration.version is None:
            raise self._refusal(first, "a repeatable file cannot be a backfill", "give it a version")
        if directive := self.program.directive("no-transaction"):
            raise self._refusal(directive, "each batch of a backfill is a transaction", "take this line out")
        return first

    def _take(self, step: Step) -> None:
        sets = re.match(r"(?i)(?:SET|PRAGMA)\b", step.code) and not step.effects & (Effect.SCHEMA | Effect.DATA)
        if sets and not self.templates:
            self.settings.append(step)
        elif re.match(r"(?i)(?:UPDATE|INSERT|REPLACE|DELETE|MERGE|WITH)\b", step.code):
            self.templates.append(Template.read(step, self.syntax, name_parts(self.table)[-1]))
        else:
            message = "a backfill holds only statements that change rows, after any SET"
            raise FileError(message, place=step.place(), hint="move this one to a file of its own")

    def _query(self, check: Directive) -> str:
        tokens = list(self.syntax.tokens(check.argument))
        while tokens and tokens[-1].text == ";":
            tokens.pop()
        said = [token.text.upper() for token in tokens if token.kind in ("word", "symbol")]
        if said[:1] not in (["SELECT"], ["WITH"]) or {";", "{", "UPDATE", "DELETE", "INTO"}.intersection(said):
            hint = "write one SELECT over the whole table, on one line"
            raise self._refusal(check, "verify takes a query that only reads, without {batch}", hint)
        return check.argument[: tokens[-1].offset + len(tokens[-1].text)]

    @cached_property
    def _changes(self) -> tuple[Change, ...]:
        return guard_for(self.session, live=False).judge(self.program.migration).changes

    def _tables(self, *kinds: str) -> set[str]:
        return {own_name(change.table) for change in self._changes if change.kind in kinds}

    @cached_property
    def fills(self) -> list[tuple[str, str]]:
        """The (table, column) pairs that it sets."""
        return sorted({(each.table, each.column) for each in self._changes if each.kind == "fill" and each.column})

    @cached_property
    def copies(self) -> list[str]:
        """The tables that it writes whole rows to. None if it moves the rows, since no app can then change them."""
        walked, targets = self.walked, self._tables("insert")
        if walked in self._tables("delete") - targets and moves_rows(self.templates, walked, targets):
            return []
        # An upsert of the walked table itself names the columns that it sets.
        return sorted(targets - ({walked} & self._tables("fill")))

    @property
    def adds_rows(self) -> bool:
        return bool(self._tables("insert"))

    @cached_property
    def _reread(self) -> set[tuple[str, str]]:
        pairs = {(own_name(table), column.lower()) for table, column in self.fills}
        return {pair for pair in pairs if reads(self.templates, *pair)}

    @property
    def reread_columns(self) -> list[str]:
        """Those of the walked table that it sets from their own values."""
        return sorted(column for table, column in self._reread if table == self.walked)

    @property
    def reads_what_it_sets(self) -> bool:
        """Such a change, like `cents = cents * 100`, is right only for the rows that were there before it."""
        return bool(self._reread) or self.walked in self._tables("insert")

    @property
    def restart_advice(self) -> str:
        restart = f"`backfill run {self.version} --restart`"
        if self.reads_what_it_sets or self.adds_rows:
            return f"put those rows right yourself, since {restart} would repeat its change on every row"
        return f"run {restart}"

    @property
    def _written(self) -> set[str]:
        """The tables that its own statements change, or lock."""
        return self._tables("insert", "delete", "fill") | {self.walked}

    def sets(self, table: str, column: str | None) -> bool:
        """Whether it sets that column or, without one, any of the table's."""
        filled = {name.lower() for owner, name in self.fills if own_name(owner) == own_name(table)}
        return column.lower() in filled if column else bool(filled)

    def touches(self, change: Change) -> bool:
        # Rows that are copied or deleted whole need not name their columns.
        any_column = not change.column or not all(each.step.code[:6].upper() == "UPDATE" for each in self.templates)
        return own_name(change.table) in self.names and (any_column or (change.column or "").lower() in self.names)

    @property
    def writes(self) -> Writes:
        columns: dict[str, set[str] | None] = dict.fromkeys(self._tables("insert", "delete"))
        for table, column in self.fills:
            if (filled := columns.setdefault(own_name(table), set())) is not None:
                filled.add(column.lower())
        return Writes(columns, self._tables("insert"), {table for table, _ in self._reread})

    def queued(self, table: Table) -> BackfillRow:
        used = [column.name for column in table.columns if column.name.lower() in self.names]
        return BackfillRow(self.version, self.table, used_columns=used)

    def takes_a_range(self, keys: Keys) -> bool:
        """Whether no app can change a row between the backfill's reading it and its writing."""
        return not keys.locks_rows or (len(self.templates) == 1 and self.templates[0].keeps_to_each_row)


def own_name(table: str) -> str:
    """Of a table as the guard names it."""
    return table.rpartition(".")[2].lower()
