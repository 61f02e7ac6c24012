"""Reads a migration through before any of it runs, and refuses what must not run."""

from __future__ import annotations

import re

from ..errors import FileError
from ..sql.effects import Effect
from ..sql.step import WORK, Step
from ..sql.syntax import NAME
from .migration import Migration
from .program import CONTROL, SMALL, Program
from .reader import Reader

_BINARY_COLUMN = re.compile(r"` (?:\w*blob|(?:var)?binary|bit)\b")
_CHECKED = (
    Effect.FORBIDDEN | Effect.USES_DATABASE | Effect.DROPS_DATABASE | Effect.TEMPORARY | Effect.EARLY | Effect.OUTSIDE
)
SPLIT = "split the file in two, or give up its atomicity with `-- sqlmigrate:no-transaction`"


def survey(migration: Migration, reader: Reader) -> Program:
    """Raises FileError for a migration that must not run."""
    program = Program(migration, reader)
    _Survey(program).run()
    return program


class _Survey:
    """Fills a program in, and refuses what must not run."""

    def __init__(self, program: Program) -> None:
        self.program, self.reader = program, program.reader
        self.first: dict[str, Step] = {}
        self.open_block: Step | None = None
        self.last_commit: Step | None = None
        self.waiting: list[Step] = []

    def run(self) -> None:
        program, kept = self.program, []
        for step in self.reader.preamble:
            self._note(step._replace(effects=step.effects & ~Effect.DATA))
        for step in program.written():
            statement = step.statement
            program.is_dump |= program.migration.is_dump
            if program.migration.size <= SMALL:
                data = statement.data and tuple(statement.data)
                kept.append(step._replace(statement=statement._replace(data=data)) if data is not None else step)
            else:
                self.reader.on_progress(program.migration.name, statement.end / program.migration.size)
            program.directives += statement.directives
            program.count += bool(step.code)
            self._note(step)
        program.kept = kept if program.migration.size <= SMALL else None
        self._decide()

    def _note(self, step: Step) -> None:
        program, effects = self.program, step.effects
        program.effects |= effects
        if effects is not Effect.DATA or ":=" in step.code:
            program.variables.update(name.lower() for name in self.reader.language.variable.findall(step.code))
        if effects & CONTROL:
            self._note_control(step)
        if Effect.SETS_AUTOCOMMIT in effects:
            self.first.setdefault("autocommit", step)
        if effects & _CHECKED:
            self._note_special(step)
        if self.reader.changes_own_table(step) and not self.reader.is_about_own_table(step):
            # A dump's routines are the database's own, and defining one runs nothing.
            defines = step.code[:6].upper() == "CREATE" and not step.target
            self.first.setdefault("own" if defines else "own among others", step)
        if effects & WORK:
            self._note_work(step)

    def _note_work(self, step: Step) -> None:
        program, effects, table = self.program, step.effects, step.table or ""
        if self.waiting:
            program.late += self.waiting
            self.waiting.clear()
        if self.last_commit:
            self.first.setdefault("commit", self.last_commit)
        if Effect.OUTSIDE not in effects:
            self.first.setdefault("inside", step)
        if Effect.NAMESPACE in effects and self.reader.own_schema in step.tables:
            if step.code[:6].upper() != "CREATE":
                self.first.setdefault("own" if len(step.tables) == 1 else "own among others", step)
            return
        if self.reader.is_about_own_table(step):
            self.first.setdefault("own", step)
            # SQLite's dumps have no heading to tell them by.
            program.is_dump |= Effect.CREATES_TABLE in effects and table == self.reader.own_prefix
            return
        if Effect.DROPS_TABLE in effects:
            program.drops.append(step)
        if Effect.CREATES_TABLE in effects:
            program.created.add(table)
            if program.is_dump and _BINARY_COLUMN.search(step.code):
                self.first.setdefault("binary", step)
        program.writes_elsewhere |= Effect.DATA in effects and table not in program.created

    def _note_control(self, step: Step) -> None:
        if Effect.BEGIN in step.effects:
            self.open_block = self.open_block or step
            return
        if Effect.ROLLBACK in step.effects:
            self.first.setdefault("rollback", step)
        self.open_block, self.last_commit = None, self.last_commit or step

    def _note_special(self, step: Step) -> None:
        effects, ours = step.effects, (self.reader.database or "").lower()
        if Effect.FORBIDDEN in effects:
            raise _refusal(step, "this statement cannot run under the runner's transaction and lock", "take it out")
        if (
            Effect.USES_DATABASE in effects
            and ours
            and (step.table != ours or not re.fullmatch(NAME, step.target or ""))
        ):
            raise _refusal(step, "a file may not switch to another database", "take this line out")
        if Effect.DROPS_DATABASE in effects and step.table == ours:
            raise _refusal(step, "a file may not drop the database that it runs in", "take this line out")
        if Effect.TEMPORARY in effects and step.target:
            self.program.temporary.add(step.target)
        if Effect.EARLY in effects:
            (self.waiting if self.program.effects & (WORK | Effect.BEGIN) else self.program.early).append(step)
        if Effect.OUTSIDE in effects:
            self.first.setdefault("outside", step)

    def _decide(self) -> None:
        program, first = self.program, self.first
        if self.open_block:
            raise _refusal(self.open_block, "this transaction is never committed", "end it with COMMIT")
        # What a dump has of the runner's tables is left out, which a statement that does more than that cannot be.
        if own := first.get("own among others") or (None if program.is_dump else first.get("own")):
            hint = "take them out of this statement; a SELECT within it may read them"
            raise _refusal(own, "a file may not change the runner's own tables", hint)
        if "binary" in first and not program.migration.encoding.startswith("utf"):
            hint = "take the dump again in UTF-8, with --hex-blob"
            raise _refusal(first["binary"], "decoding this dump could corrupt its binary columns", hint)
        if program.directive("no-transaction"):
            if "autocommit" in first:
                hint = "open each transaction with START TRANSACTION instead"
                raise _refusal(first["autocommit"], "a file outside a transaction may not set autocommit", hint)
            program.transactional = False
        elif "outside" in first and ("inside" in first or program.effects & CONTROL):
            raise _refusal(first["outside"], "this statement cannot run in a transaction, and others here can", SPLIT)
        elif "outside" in first:
            program.transactional = False
        elif "rollback" in first:
            hint = "take it out; to undo only a part of the file, roll back to a savepoint"
            raise _refusal(first["rollback"], "this would undo the file, which would still be recorded", hint)
        elif "commit" in first and not program.is_dump and Effect.AUTOCOMMITS not in program.effects:
            raise _refusal(first["commit"], "a COMMIT in the middle could leave the file half applied", SPLIT)


def _refusal(step: Step, message: str, hint: str) -> FileError:
    return FileError(message, place=step.place(), hint=hint)
