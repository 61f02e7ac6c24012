"""A migration, read through once for one database: how it must run, and the steps that are sent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..sql.directives import Directive
from ..sql.effects import Effect
from ..sql.step import Step
from .migration import Migration
from .reader import Reader
from .text import UTF8

# Files up to this many bytes keep their steps in memory; larger ones are read again.
SMALL = 1024 * 1024
CONTROL = Effect.BEGIN | Effect.COMMIT | Effect.ROLLBACK


@dataclass
class Program:
    migration: Migration
    reader: Reader
    # Everything that some statement does.
    effects: Effect = Effect.NOTHING
    count: int = 0
    # False where no transaction may be opened around the file.
    transactional: bool = True
    directives: list[Directive] = field(default_factory=list)
    created: set[str] = field(default_factory=set)
    temporary: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    drops: list[Step] = field(default_factory=list)
    # Statements that have an effect only before the transaction: those that do come first, and those that come later
    # but still have work after them.
    early: list[Step] = field(default_factory=list)
    late: list[Step] = field(default_factory=list)
    # Whether it writes to a table that it did not create, which may have triggers.
    writes_elsewhere: bool = False
    kept: list[Step] | None = None
    is_dump: bool = False

    @property
    def only_builds(self) -> bool:
        """Whether it runs outside a transaction only because none of its statements can run in one."""
        return not self.transactional and not self.directive("no-transaction")

    def directive(self, name: str) -> Directive | None:
        return next((directive for directive in self.directives if directive.name == name), None)

    def steps(self) -> Iterator[Step]:
        """What is sent to the server, in order. The transaction around a transactional file is the runner's."""
        written = self.written() if self.kept is None else self.kept
        for step in written:
            if self._left_out(step):
                continue
            if self.transactional and step.effects & CONTROL:
                if modes := re.search(r"(?i)\b(?:ISOLATION|READ WRITE|DEFERRABLE)\b.*", step.code):
                    statement = step.statement._replace(text=f"SET TRANSACTION {modes[0]}")
                    yield step._replace(statement=statement, effects=Effect.NOTHING)
            elif not (self.transactional and Effect.EARLY in step.effects):
                yield step

    def written(self) -> Iterator[Step]:
        """Every statement as the file has it, read afresh."""
        return self.migration.steps(self.reader, join=self.transactional and self.migration.size > SMALL)

    def _left_out(self, step: Step) -> bool:
        if not step.code or step.effects & (Effect.IGNORED | Effect.USES_DATABASE):
            return True
        if Effect.ENCODING in step.effects:
            # The text was decoded, and goes out as UTF-8.
            return self.migration.encoding != UTF8
        if Effect.NAMESPACE in step.effects:
            # It is there already, and holds the version table.
            return step.table == self.reader.own_schema
        # A dump's table locks only speed up a load, and some servers refuse them beside the runner's own.
        locks = Effect.AUTOCOMMITS | Effect.REPLAY in step.effects
        reader = self.reader
        return self.is_dump and (locks or reader.is_about_own_table(step) or reader.grants_on_absent_table(step))
