"""A backfill file, read and found fit to run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import cached_property

from ...database.backfills import CLOSED, Keys, Progress
from ...database.catalog import Table
from ...database.session import Session
from ...errors import DatabaseError, FileError, Place, StatementError, finally_
from ...guard import Change
from ...guard.dialects import find
from ...guard.parsing import Cursor, parse
from ...scripts.directives import Directive
from ...scripts.effects import Does
from ...scripts.program import Program, Step
from ...scripts.syntax import NAME, name_parts, unquote
from ..explain import explain
from ..lint import guard_for
from .moving import moves_rows
from .template import Template


class Job:
    def __init__(self, session: Session, program: Program) -> None:
        self.session, self.program, self.syntax = session, program, program.reader.syntax
        self.file, self.version = program.script.name, program.script.key
        self.keys_class: type[Keys] = session.dialect.part("backfill").KEYS
        self.directive = self._directive()
        self.table = self.directive.argument.partition("=")[2].strip()
        if not re.fullmatch(NAME, self.table):
            raise self._refusal(self.directive, "table= must be followed by one table's name", "write table=users")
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
        if self.program.script.version is None:
            raise self._refusal(first, "a repeatable file cannot be a backfill", "give it a version")
        if directive := self.program.directive("no-transaction"):
            raise self._refusal(directive, "each batch of a backfill is a transaction", "take this line out")
        return first

    def _take(self, step: Step) -> None:
        sets = re.match(r"(?i)(?:SET|PRAGMA)\b", step.code) and not step.does & (Does.SCHEMA | Does.DATA)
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
        return guard_for(self.session, live=False).judge(self.program.script).changes

    def _tables(self, *kinds: str) -> set[str]:
        return {own_name(change.table) for change in self._changes if change.kind in kinds}

    @cached_property
    def fills(self) -> list[tuple[str, str]]:
        """The (table, column) pairs that it sets."""
        return sorted({(each.table, each.column) for each in self._changes if each.kind == "fill" and each.column})

    @cached_property
    def copies(self) -> list[str]:
        """The tables that it writes whole rows to. None if it moves the rows, since no app can then change them."""
        walked, targets = name_parts(self.table)[-1].lower(), self._tables("insert")
        if walked in self._tables("delete") - targets and moves_rows(self.templates, walked, targets):
            return []
        # An upsert of the walked table itself names the columns that it sets.
        return sorted(targets - ({walked} & self._tables("fill")))

    def sets(self, table: str, column: str | None) -> bool:
        """Whether it sets that column or, without one, any of the table's."""
        filled = {name.lower() for owner, name in self.fills if own_name(owner) == own_name(table)}
        return column.lower() in filled if column else bool(filled)

    def touches(self, change: Change) -> bool:
        # Rows that are copied or deleted whole need not name their columns.
        any_column = not change.column or not all(each.step.code[:6].upper() == "UPDATE" for each in self.templates)
        return own_name(change.table) in self.names and (any_column or (change.column or "").lower() in self.names)

    def follows(self, earlier: Job) -> bool:
        """Whether it may read what the other one writes."""
        written = {each.step.table for each in earlier.templates} | earlier._tables("insert", "delete", "fill")
        return bool(written & self.names)

    def find_table(self) -> Table | None:
        return find_table(self.session, self.table)

    def keys(self) -> Keys:
        table = self.find_table()
        if not table:
            raise self._refusal(self.directive, f"there is no table {self.table}", "correct table=")
        keys = self.keys_class(self.session, table)
        moved = next((column.name for column in keys.columns if self.sets(table.name, column.name)), None)
        cause = f"the backfill changes its key column {moved}" if moved else keys.obstacle()
        if cause:
            hint = "mend that first, or make the change in an ordinary file"
            raise self._refusal(self.directive, f"{self.table} cannot be walked in batches: {cause}", hint)
        return keys

    def queued(self, table: Table) -> Progress:
        used = [column.name for column in table.columns if column.name.lower() in self.names]
        return Progress(self.version, self.table, used_columns=used)

    def set_up(self) -> None:
        for step in self.settings:
            self.session.send(step.statement.text, origin=step)
            self.session.flush()

    def change(self, condition: Callable[[str], str]) -> None:
        """Runs the statements on the rows that meet the condition."""
        for template in self.templates:
            self.session.interrupts.check()
            try:
                self.session.send(template.fill(condition), origin=template.step)
                self.session.flush()
            except DatabaseError as error:
                # Past the first mark, the server's position is not the file's.
                error.offset = error.offset if (error.offset or 0) < template.marks[0][0] else None
                raise

    def rehearse(self) -> None:
        """Has the server check the SQL, while a mistake can still be put right by editing the file."""
        self.change(lambda _: "(1 = 0)")
        for check in self.checks:
            self._ask(check, "EXPLAIN ")

    def verify(self) -> str | None:
        """What is wrong, unless every check returns 0."""
        for check in self.checks:
            self.session.reporter.progress(f"Verifying {self.file}")
            rows = self._ask(check)
            if len(rows) != 1 or len(rows[0]) != 1 or not isinstance(rows[0][0], int | float | Decimal):
                raise self._refusal(check, "verify must return one number", "use SELECT count(*)")
            if rows[0][0] != 0:
                return f"verify at line {check.line} returned {rows[0][0]}, not 0"
        return None

    def _ask(self, check: Directive, prefix: str = "") -> list[tuple[object, ...]]:
        try:
            return self.session.query(prefix + self._query(check))
        except DatabaseError as error:
            if error.origin is None:
                error.place, error.offset = Place(self.file, check.line, source=check.argument.strip()), None
            raise

    def is_closed(self, progress: Progress) -> bool:
        """Whether later files have taken away what it worked on."""
        if progress.state == CLOSED:
            return True
        table = self.find_table()
        return not table or not all(map(table.column, progress.used_columns))

    def verify_again(self, progress: Progress) -> tuple[bool, str | None]:
        """For a complete backfill: whether it is closed, and else what is wrong."""
        try:
            with self.looking():
                return (True, None) if self.is_closed(progress) else (False, self.verify())
        except StatementError as error:
            if not self.keys_class.is_missing(error):
                raise
            return True, None

    @contextmanager
    def looking(self) -> Iterator[None]:
        """The session as the file's statements find it, in a transaction or savepoint that is rolled back."""
        session, program = self.session, self.program
        session.flush()
        nested, state = session.driver.in_transaction(), session.dialect.part("state").STATE(session)
        try:
            with ExitStack() as stack:
                if Does.SESSION in program.does:
                    stack.enter_context(state.for_run())
                    stack.enter_context(finally_(lambda: state.finish(program, failed=True)))
                    state.prepare(program)
                session.send("SAVEPOINT sqlmigrate_look" if nested else "BEGIN")
                session.flush()
                stack.enter_context(finally_(self._unwind if nested else session.rollback))
                for step in program.reader.preamble:
                    session.send(step.statement.text, origin=step)
                    session.flush()
                self.set_up()
                yield
        except DatabaseError as error:
            error.hint = error.hint or f"correct the cause; after an edit to the file, run `repair {self.version}`"
            raise explain(error, program) from error.__cause__

    def _unwind(self) -> None:
        self.session.query("ROLLBACK TO SAVEPOINT sqlmigrate_look")
        self.session.query("RELEASE SAVEPOINT sqlmigrate_look")


def own_name(table: str) -> str:
    """Of a table as the guard names it."""
    return table.rpartition(".")[2].lower()


def find_table(session: Session, written: str) -> Table | None:
    """The table that a statement would mean by this name."""
    rules = find(session.dialect.name)()
    *schema, name = map(rules.stored, Cursor(parse(written, rules.syntax)).qualified())
    table = session.catalog([name]).table(name, *schema[-1:])
    return table if table and "view" not in table.kind else None
