"""Reads a migration through before any of it runs, and refuses what must not run."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import FileError
from ..sql.effects import Effect
from ..sql.objects import Role
from ..sql.step import WORK, Step
from ..sql.syntax import NAME
from .migration import Migration
from .program import CONTROL, SMALL, Program
from .reader import Reader

_BINARY_COLUMN = re.compile(r"` (?:\w*blob|(?:var)?binary|bit)\b")
_SPECIAL = (
    Effect.FORBIDDEN
    | Effect.USES_DATABASE
    | Effect.DROPS_DATABASE
    | Effect.TEMPORARY
    | Effect.EARLY
    | Effect.OUTSIDE
    | Effect.SETS_AUTOCOMMIT
)
SPLIT = "split the file in two, or give up its atomicity with `-- sqlmigrate:no-transaction`"


def survey(migration: Migration, reader: Reader) -> Program:
    """Raises FileError for a migration that must not run."""
    program = Program(migration, reader)
    _Survey(program).run()
    return program


@dataclass
class _Witnesses:
    """The first statement of each sort that may make the whole migration unacceptable."""

    sets_autocommit: Step | None = None
    rollback: Step | None = None
    # A COMMIT that more work follows.
    early_commit: Step | None = None
    needs_no_transaction: Step | None = None
    allows_transaction: Step | None = None
    binary_column: Step | None = None
    # Changes to the runner's own tables: one that can be left out of a dump, and one that does other things too.
    own_tables_only: Step | None = None
    own_tables_and_more: Step | None = None


class _Survey:
    """Fills a program in, and refuses what must not run."""

    def __init__(self, program: Program) -> None:
        self.program, self.reader = program, program.reader
        self.first = _Witnesses()
        self.open_block: Step | None = None
        self.first_commit: Step | None = None
        # Statements that have an effect only before the transaction, but come after work. Whether that matters
        # depends on whether more work follows.
        self.maybe_late: list[Step] = []

    def run(self) -> None:
        program, migration = self.program, self.program.migration
        kept: list[Step] | None = [] if migration.size <= SMALL else None
        for step in self.reader.preamble:
            self._note(step._replace(effects=step.effects & ~Effect.DATA))
        for step in program.written():
            # A dump shows itself once its heading has been read.
            program.is_dump |= migration.is_dump
            if kept is None:
                self.reader.on_progress(migration.name, step.statement.end / migration.size)
            else:
                kept.append(_with_rows_in_memory(step))
            program.directives += step.statement.directives
            if step.code:
                program.count += 1
            self._note(step)
        program.kept = kept
        self._refuse_harm()
        program.transactional = self._is_transactional()

    def _note(self, step: Step) -> None:
        program, first, effects = self.program, self.first, step.effects
        program.effects |= effects
        if effects is not Effect.DATA or ":=" in step.code:
            program.variables.update(name.lower() for name in self.reader.language.variable.findall(step.code))
        if effects & CONTROL:
            self._note_control(step)
        if effects & _SPECIAL:
            self._note_special(step)
        if self.reader.changes_own_table(step) and not self.reader.is_about_own_table(step):
            # A dump's routines are the database's own, and defining one runs nothing.
            self._note_own(step, only=step.verb == "CREATE" and not step.target)
        if effects & WORK:
            program.late += self.maybe_late
            self.maybe_late.clear()
            first.early_commit = first.early_commit or self.first_commit
            if Effect.OUTSIDE not in effects:
                first.allows_transaction = first.allows_transaction or step
            self._note_work(step)

    def _note_own(self, step: Step, *, only: bool) -> None:
        if only:
            self.first.own_tables_only = self.first.own_tables_only or step
        else:
            self.first.own_tables_and_more = self.first.own_tables_and_more or step

    def _note_work(self, step: Step) -> None:
        program, effects, table = self.program, step.effects, step.table or ""
        if Effect.NAMESPACE in effects and self.reader.own_schema in (schemas := _schemas(step)):
            if step.verb != "CREATE":
                self._note_own(step, only=len(schemas) == 1)
            return
        if self.reader.is_about_own_table(step):
            self._note_own(step, only=True)
            # SQLite's dumps have no heading to tell them by.
            program.is_dump |= Effect.CREATES_TABLE in effects and table == self.reader.own_prefix
            return
        if Effect.DROPS_TABLE in effects:
            program.drops.append(step)
        if Effect.CREATES_TABLE in effects:
            program.created.add(table)
            if program.is_dump and _BINARY_COLUMN.search(step.code):
                self.first.binary_column = self.first.binary_column or step
        program.writes_elsewhere |= Effect.DATA in effects and table not in program.created

    def _note_control(self, step: Step) -> None:
        if Effect.BEGIN in step.effects:
            self.open_block = self.open_block or step
            return
        if Effect.ROLLBACK in step.effects:
            self.first.rollback = self.first.rollback or step
        self.open_block = None
        self.first_commit = self.first_commit or step

    def _note_special(self, step: Step) -> None:
        program, first, effects = self.program, self.first, step.effects
        database = (self.reader.database or "").lower()
        if Effect.FORBIDDEN in effects:
            raise _refusal(step, "this statement cannot run under the runner's transaction and lock", "take it out")
        if Effect.USES_DATABASE in effects and database and not _only_names(step, database):
            raise _refusal(step, "a file may not switch to another database", "take this line out")
        if Effect.DROPS_DATABASE in effects and step.table == database:
            raise _refusal(step, "a file may not drop the database that it runs in", "take this line out")
        if Effect.TEMPORARY in effects and step.target:
            program.temporary.add(step.target)
        if Effect.EARLY in effects and program.effects & (WORK | Effect.BEGIN):
            self.maybe_late.append(step)
        elif Effect.EARLY in effects:
            program.early.append(step)
        if Effect.OUTSIDE in effects:
            first.needs_no_transaction = first.needs_no_transaction or step
        if Effect.SETS_AUTOCOMMIT in effects:
            first.sets_autocommit = first.sets_autocommit or step

    def _refuse_harm(self) -> None:
        program, first = self.program, self.first
        if self.open_block:
            raise _refusal(self.open_block, "this transaction is never committed", "end it with COMMIT")
        # What a dump has of the runner's tables is left out, which a statement that does more than that cannot be.
        own = first.own_tables_and_more
        if not program.is_dump:
            own = own or first.own_tables_only
        if own:
            hint = "take them out of this statement; a SELECT within it may read them"
            raise _refusal(own, "a file may not change the runner's own tables", hint)
        if first.binary_column and not program.migration.encoding.startswith("utf"):
            hint = "take the dump again in UTF-8, with --hex-blob"
            raise _refusal(first.binary_column, "decoding this dump could corrupt its binary columns", hint)

    def _is_transactional(self) -> bool:
        """Raises FileError where the statements can run neither in one transaction nor without one."""
        program, first = self.program, self.first
        if program.directive("no-transaction"):
            if first.sets_autocommit:
                hint = "open each transaction with START TRANSACTION instead"
                raise _refusal(first.sets_autocommit, "a file outside a transaction may not set autocommit", hint)
            return False
        if first.needs_no_transaction:
            if first.allows_transaction or program.effects & CONTROL:
                message = "this statement cannot run in a transaction, and others here can"
                raise _refusal(first.needs_no_transaction, message, SPLIT)
            return False
        if first.rollback:
            hint = "take it out; to undo only a part of the file, roll back to a savepoint"
            raise _refusal(first.rollback, "this would undo the file, which would still be recorded", hint)
        if first.early_commit and not program.is_dump and Effect.AUTOCOMMITS not in program.effects:
            raise _refusal(first.early_commit, "a COMMIT in the middle could leave the file half applied", SPLIT)
        return True


def _with_rows_in_memory(step: Step) -> Step:
    """The rows after COPY can otherwise be read only once."""
    if step.statement.data is None:
        return step
    return step._replace(statement=step.statement._replace(data=tuple(step.statement.data)))


def _schemas(step: Step) -> list[str]:
    return [mention.name.lower for mention in step.objects().having(Role.CREATED | Role.ALTERED | Role.DROPPED)]


def _only_names(use: Step, database: str) -> bool:
    """Whether a USE names this database, and has nothing after the name."""
    return use.table == database and re.fullmatch(NAME, use.target or "") is not None


def _refusal(step: Step, message: str, hint: str) -> FileError:
    return FileError(message, place=step.place(), hint=hint)
