"""A backfill file, read and found fit to run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import cached_property, partial

from ...database.dialects import Isolation
from ...database.parts import state_of
from ...database.session import Session
from ...engine.explain import explain
from ...errors import DatabaseError, FileError, Place, StatementError, cleaning_up
from ...guard import Change
from ...guard.dialects import find
from ...migrations.program import Program
from ...schema.catalog import Table
from ...schema.triggers import writes
from ...sql.directives import Directive
from ...sql.effects import Effect
from ...sql.parsing import Cursor, parse
from ...sql.step import Step
from ...sql.syntax import NAME, name_parts, unquote
from ..lint.judging import guard_for
from .dependence import indivisible, reads
from .dialects import keys_class
from .keys import NO_ROW, Keys
from .moving import moves_rows
from .reach import Reach, Routes
from .table import CLOSED, BackfillRow, Key
from .template import Template

_SAVEPOINT = "sqlmigrate_look"


class Job:
    def __init__(self, session: Session, program: Program) -> None:
        self.session, self.program, self.syntax = session, program, program.reader.syntax
        self.file, self.version = program.migration.name, program.migration.key
        self.keys_class = keys_class(session.dialect)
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
    def reads_what_it_sets(self) -> bool:
        """Such a change, like `cents = cents * 100`, is right only for the rows that were there before it."""
        return bool(self._reread) or self.walked in self._tables("insert")

    @property
    def restart_advice(self) -> str:
        restart = f"`backfill run {self.version} --restart`"
        if self.reads_what_it_sets or self.adds_rows:
            return f"put those rows right yourself, since {restart} would repeat its change on every row"
        return f"run {restart}"

    def isolation(self) -> Isolation:
        """A snapshot, if one statement may read another table's unlocked rows and a later one change them."""
        others = self.names - {self.walked} - (self._tables("insert") - self._tables("delete"))
        reads_others = len(self.templates) > 1 and self.session.catalog(others).tables
        return Isolation.SNAPSHOT if reads_others else Isolation.COMMITTED

    def routes(self) -> Routes:
        catalog = self.session.catalog()
        return Routes(catalog, self.keys_class.routines(self.session, catalog), self.syntax)

    def reach(self, routes: Routes) -> Reach:
        """It includes tables that the catalog lacks, such as those of another database."""
        code = [routes.code(template.step) for template in self.templates]
        reach = routes.of([self.table, *code, *(check.argument for check in self.checks)])
        return reach._replace(tables=reach.tables | self._written, grown=reach.grown | self._tables("insert"))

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

    def follows(self, earlier: Sequence[Job]) -> list[Job]:
        """Those of the earlier backfills that share a table with it."""
        if not earlier:
            return []
        routes = self.routes()
        reach = self.reach(routes)
        return [job for job in earlier if reach.meets(job.reach(routes))]

    def find_table(self) -> Table | None:
        return find_table(self.session, self.table)

    def keys(self) -> Keys:
        table = self.find_table()
        if not table:
            raise self._refusal(self.directive, f"there is no table {self.table}", "correct table=")
        keys = self.keys_class(self.session, table)
        moved = next((column.name for column in keys.columns if self.sets(table.name, column.name)), None)
        cause = f"the backfill changes its key column {moved}" if moved else keys.obstacle()
        if not cause and (stuck := self._written_without_transactions()):
            cause = f"the engine of {min(stuck)} has no transactions"
        if cause:
            hint = "mend that first, or make the change in an ordinary file"
            raise self._refusal(self.directive, f"{self.table} cannot be walked in batches: {cause}", hint)
        mirrors = [name for name in self.copies if any(writes(each.definition, name) for each in table.triggers)]
        if mirrors and not self.checks and not keys.triggers_see_copies() and keys.nth(1):
            message = f"at this isolation level, a trigger can miss a row that was just copied to {mirrors[0]}"
            raise self._refusal(self.directive, message, "add a `-- sqlmigrate:verify` that compares the two tables")
        return keys

    def _written_without_transactions(self) -> set[str]:
        stuck = self.keys_class.without_transactions(self.session)
        if not stuck:
            return stuck
        routes = self.routes()
        written = self._written | (self.names & routes.routines)
        return stuck & routes.of(["UPDATE", *map(self.session.dialect.quote, written)]).tables

    def require_divisible(self, keys: Keys) -> None:
        """Refuses a statement that is right only when all rows are in one batch."""
        key = {column.name.lower() for column in keys.columns}
        for template in self.templates:
            if found := indivisible(template, self.walked, key, self._reread):
                message = f"this statement cannot be run on {self.table} in batches: {found[0]}"
                hint = f"{found[1]}; or make the change in an ordinary file"
                raise FileError(message, place=template.step.place(), hint=hint)

    def queued(self, table: Table) -> BackfillRow:
        used = [column.name for column in table.columns if column.name.lower() in self.names]
        return BackfillRow(self.version, self.table, used_columns=used)

    def set_up(self) -> None:
        for step in self.settings:
            self.session.send(step.statement.text, origin=step)
            self.session.flush()

    def takes_a_range(self, keys: Keys) -> bool:
        """Whether no app can change a row between the backfill's reading it and its writing."""
        return not keys.locks_rows or (len(self.templates) == 1 and self.templates[0].keeps_to_each_row)

    def change_exactly(self, keys: Keys, rows: Sequence[Key]) -> None:
        """Locks these rows, and runs the statements on no others."""
        self.change(partial(keys.among, keys.lock(rows)))

    def change(self, condition: Callable[[str], str]) -> None:
        """Runs the statements on the rows that meet the condition."""
        with self.keys_class.unrestricted(self.session):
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
        self.session.send(f"SAVEPOINT {_SAVEPOINT}")
        self.change(lambda _: NO_ROW)
        # Even on no rows, a count is inserted and a statement's trigger fires.
        self._unwind()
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

    def is_closed(self, progress: BackfillRow) -> bool:
        """Whether later files have taken away what it worked on."""
        if progress.state == CLOSED:
            return True
        table = self.find_table()
        return not table or not all(map(table.column, progress.used_columns))

    def verify_again(self, progress: BackfillRow) -> tuple[bool, str | None]:
        """For a complete backfill: whether it is closed, and else what is wrong."""
        try:
            with self.looking():
                return (True, None) if self.is_closed(progress) else (False, self.verify())
        except StatementError as error:
            if not self.keys_class.is_missing(error):
                raise
            return True, None

    def lacks_a_name(self) -> bool:
        """Whether the server misses a table or column that it uses."""
        try:
            with self.looking():
                self.rehearse()
        except StatementError as error:
            if not self.keys_class.is_missing(error):
                raise
            return True
        return False

    @contextmanager
    def looking(self) -> Iterator[None]:
        """The session as the file's statements find it, in a transaction or savepoint that is rolled back."""
        session, program = self.session, self.program
        session.flush()
        nested, state = session.driver.in_transaction(), state_of(session)
        try:
            with ExitStack() as stack:
                if Effect.SESSION in program.effects:
                    stack.enter_context(state.for_run())
                    stack.enter_context(cleaning_up(lambda: state.finish(program, failed=True)))
                    state.prepare(program)
                session.send(f"SAVEPOINT {_SAVEPOINT}" if nested else "BEGIN")
                session.flush()
                stack.enter_context(cleaning_up(self._unwind if nested else session.rollback))
                for step in program.reader.preamble:
                    session.send(step.statement.text, origin=step)
                    session.flush()
                self.set_up()
                yield
        except DatabaseError as error:
            error.hint = error.hint or f"correct the cause; after an edit to the file, run `repair {self.version}`"
            raise explain(error, program) from error.__cause__

    def _unwind(self) -> None:
        self.session.query(f"ROLLBACK TO SAVEPOINT {_SAVEPOINT}")
        self.session.query(f"RELEASE SAVEPOINT {_SAVEPOINT}")


def own_name(table: str) -> str:
    """Of a table as the guard names it."""
    return table.rpartition(".")[2].lower()


def find_table(session: Session, written: str) -> Table | None:
    """The table that a statement would mean by this name."""
    rules = find(session.dialect.name)()
    *schema, name = map(rules.stored, Cursor(parse(written, rules.syntax)).qualified())
    table = session.catalog([name]).table(name, *schema[-1:])
    return table if table and "view" not in table.kind else None
