"""A file, read through once and found fit to run: how it must run, and its steps."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from ..errors import FileError, Place, UsageError
from ..sql.directives import Directive
from ..sql.effects import Effect, Language
from ..sql.lexer import Statement, split
from ..sql.own_tables import changed_names
from ..sql.syntax import NAME, Syntax, name_parts
from .folder import Migration
from .text import UTF8, decoded, stamp, unix_lines

# Files up to this many bytes keep their steps in memory; larger ones are read again.
_SMALL = 1024 * 1024
_DUMP = re.compile(r"^-- (PostgreSQL database|MySQL|MariaDB) dump\b", re.MULTILINE)
_BINARY_COLUMN = re.compile(r"` (?:\w*blob|(?:var)?binary|bit)\b")
_ATTACHED = re.compile(
    rf"(?i)(?:CREATE|ALTER|DROP) (?:\S+ ){{0,5}}?(?:INDEX|TRIGGER|POLICY|RULE) .*? ON (?:ONLY |\w+ TO )?({NAME})"
)
_GRANTED = re.compile(rf"(?i)(?:GRANT|REVOKE|COMMENT) (?:.*? )?ON TABLE ({NAME}) (?:TO|FROM|IS) ")
# The endings of the runner's tables that are there before any file runs.
_ALWAYS_THERE = ("", "_apps", "_schema")
WORK = Effect.SCHEMA | Effect.DATA
_CONTROL = Effect.BEGIN | Effect.COMMIT | Effect.ROLLBACK
_CHECKED = (
    Effect.FORBIDDEN | Effect.USES_DATABASE | Effect.DROPS_DATABASE | Effect.TEMPORARY | Effect.EARLY | Effect.OUTSIDE
)
SPLIT = "split the file in two, or give up its atomicity with `-- sqlmigrate:no-transaction`"


class Step(NamedTuple):
    statement: Statement
    effects: Effect
    target: str | None
    code: str
    file: str

    def place(self, offset: int | None = None) -> Place:
        return self.statement.place(self.file, offset)

    @property
    def table(self) -> str | None:
        """The target's own name, in lower case."""
        return _own_name(self.target or "")

    @property
    def tables(self) -> list[str]:
        """The same, of each name in a target that is a list."""
        return [_own_name(name) or "" for name in re.findall(rf"'[^']+'|{NAME}", self.target or "")]


def _own_name(name: str) -> str | None:
    parts = name_parts(name)
    return parts[-1].lower() if parts else None


def _nothing(*_: object) -> None:
    return None


@dataclass(frozen=True)
class Reader:
    """Reads files for one database. `own_table` tells the runner's tables by their lower-case name.

    Each of those names begins with `own_prefix`.
    """

    language: Language
    syntax: Syntax
    database: str | None = None
    own_table: Callable[[str], object] = _nothing
    preamble: tuple[Step, ...] = ()
    on_progress: Callable[[str, float], None] = _nothing
    own_schema: str | None = None
    own_prefix: str | None = None

    def changes_own_table(self, step: Step) -> bool:
        if not self.own_prefix or self.own_prefix not in step.code.lower() or Effect.TEMPORARY in step.effects:
            return False
        return any(map(self.own_table, changed_names(self.syntax, step.statement.text)))

    def is_about_own_table(self, step: Step) -> bool:
        """Whether it makes, fills or drops nothing but one of the runner's tables, or a part of one, as in a dump."""
        if not self.own_prefix or self.own_prefix not in step.code.lower():
            return False
        if step.target:
            return all(map(self.own_table, step.tables))
        attached = _ATTACHED.match(step.code)
        return bool(attached and self.own_table(_own_name(attached[1]) or ""))

    def grants_on_absent_table(self, step: Step) -> bool:
        """Whether it grants or comments on one of the runner's tables that is only created once it is needed."""
        granted = _GRANTED.match(step.code)
        name = (granted and _own_name(granted[1])) or ""
        return bool(self.own_table(name)) and name.removeprefix(self.own_prefix or "") not in _ALWAYS_THERE

    def step(self, statement: Statement, file: str) -> Step:
        return Step(statement, *self.language.effect(statement.text), file)

    def with_session_sql(self, sql: str | None) -> Reader:
        steps = tuple(self.step(s, "session_sql") for s in split([sql or ""], self.syntax, "session_sql"))
        syntax = self.syntax
        for step in steps:
            if step.effects & ~(Effect.SESSION | Effect.REPLAY | Effect.EARLY | Effect.DATA) or step.target:
                raise UsageError("session_sql may only set up the session", place=step.place(), hint="use a file")
            if self.changes_own_table(step):
                raise UsageError("session_sql may not change the runner's own tables", place=step.place())
            syntax = syntax.after(step.code)
        return replace(self, syntax=syntax, preamble=steps)

    def read(self, migration: Migration) -> Program:
        """Raises FileError for a file that must not run."""
        program = Program(migration, self)
        _Survey(program).run()
        return program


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
    lengths: dict[int, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.migration.stamp[0]

    @property
    def only_builds(self) -> bool:
        """Whether it runs outside a transaction only because none of its statements can run in one."""
        return not self.transactional and not self.directive("no-transaction")

    def directive(self, name: str) -> Directive | None:
        return next((directive for directive in self.directives if directive.name == name), None)

    def steps(self) -> Iterator[Step]:
        """What is sent to the server, in order. The transaction around a transactional file is the runner's."""
        for step in self.written() if self.kept is None else self.kept:
            if self._left_out(step):
                continue
            if self.transactional and step.effects & _CONTROL:
                if modes := re.search(r"(?i)\b(?:ISOLATION|READ WRITE|DEFERRABLE)\b.*", step.code):
                    statement = step.statement._replace(text=f"SET TRANSACTION {modes[0]}")
                    yield step._replace(statement=statement, effects=Effect.NOTHING)
            elif not (self.transactional and Effect.EARLY in step.effects):
                yield step

    def written(self) -> Iterator[Step]:
        """Every statement as the file has it, read afresh."""
        name, join = self.migration.name, self.transactional and self.size > _SMALL
        for statement in split(self._chunks(), self.reader.syntax, name, join=join, lengths=self.lengths):
            yield self.reader.step(statement, name)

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

    def _chunks(self) -> Iterator[str]:
        """The text, which must still be what the checksum was taken of."""
        migration = self.migration
        chunks = decoded(migration.path, migration.encoding, migration.name)
        head = next(chunks, "")
        self.is_dump |= _DUMP.search(head, 0, 400) is not None
        chunks = chain([head] * bool(head), chunks)
        # In a dump with plain line ends, a CRLF can only be part of somebody's data.
        verbatim = self.is_dump and head.startswith("--\n")
        for count, chunk in enumerate(chunks if verbatim else unix_lines(chunks, "\r", "\n")):
            if count % 16 == 1:
                self._check_unchanged()
            yield chunk
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if stamp(self.migration.path, self.migration.name) != self.migration.stamp:
            raise FileError("the file changed during the run", place=Place(self.migration.name), hint="run again")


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
            if program.size <= _SMALL:
                data = statement.data and tuple(statement.data)
                kept.append(step._replace(statement=statement._replace(data=data)) if data is not None else step)
            else:
                self.reader.on_progress(program.migration.name, statement.end / program.size)
            program.directives += statement.directives
            program.count += bool(step.code)
            self._note(step)
        program.kept = kept if program.size <= _SMALL else None
        self._decide()

    def _note(self, step: Step) -> None:
        program, effects = self.program, step.effects
        program.effects |= effects
        if effects is not Effect.DATA or ":=" in step.code:
            program.variables.update(name.lower() for name in self.reader.language.variable.findall(step.code))
        if effects & _CONTROL:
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
        elif "outside" in first and ("inside" in first or program.effects & _CONTROL):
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
