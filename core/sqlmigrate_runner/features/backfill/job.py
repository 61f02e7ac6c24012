"""A backfill at work on a database: finding its table, changing rows, and verifying them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial

from ...database.dialect import Isolation
from ...database.parts import state_of
from ...database.session import Session
from ...engine.explain import explain
from ...errors import DatabaseError, FileError, Place, StatementError, cleaning_up
from ...guard.dialects import find
from ...migrations.program import Program
from ...schema.catalog import Catalog, Table
from ...schema.triggers import writes
from ...sql.directives import Directive
from ...sql.effects import Effect
from ...sql.parsing import Cursor, parse
from .cascades import reached_from_other_batches
from .dialects import keys_class
from .dividing import Division
from .file import BackfillFile
from .keys import NO_ROW, Keys
from .reach import Reach, Routes
from .table import CLOSED, BackfillRow, Key

_SAVEPOINT = "sqlmigrate_look"


class Job(BackfillFile):
    def __init__(self, session: Session, program: Program) -> None:
        self.keys_class = keys_class(session.dialect)
        super().__init__(session, program)

    def isolation(self) -> Isolation:
        """A snapshot, if one statement may read another table's unlocked rows and a later one change them."""
        others = self.names - {self.walked} - (self._tables("insert") - self._tables("delete"))
        reads_others = len(self.templates) > 1 and self.session.catalog(others).tables
        return Isolation.SNAPSHOT if reads_others else Isolation.COMMITTED

    def routes(self, catalog: Catalog | None = None) -> Routes:
        catalog = catalog or self.session.catalog()
        return Routes(catalog, self.keys_class.routines(self.session, catalog), self.syntax)

    def reach(self, routes: Routes) -> Reach:
        """It includes tables that the catalog lacks, such as those of another database."""
        code = [routes.code(template.step) for template in self.templates]
        reach = routes.of([self.table, *code, *(check.argument for check in self.checks)])
        return reach._replace(tables=reach.tables | self._written, grown=reach.grown | self._tables("insert"))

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
        """Refuses a statement that may be right only when all rows are in one batch."""
        catalog, quote = self.session.catalog(), self.session.dialect.quote
        key, routes = {column.name.lower() for column in keys.columns}, self.routes(catalog)
        # Rows that are only deleted end up gone, whichever batch takes them.
        only_deletes = all(each.keeps_to_each_row and each.nodes[0].up == "DELETE" for each in self.templates)
        shared = reached_from_other_batches(catalog, self.walked, self._tables("delete")) & self.names
        if shared and not only_deletes:
            message = (
                f"{self.table} cannot be walked in batches: through a foreign key, "
                f"one batch's DELETE would reach rows of {min(shared)} that a later one has yet to read"
            )
            raise self._refusal(self.directive, message, "copy the rows in one backfill, and delete them in the next")
        for template in self.templates:
            division = Division(template, self.walked, key, self.writes, lambda name: routes.of([quote(name)]))
            if obstacle := next(division.obstacles(), None):
                message = f"this statement cannot be run on {self.table} in batches: {obstacle.cause}"
                hint = f"{obstacle.cure}; or make the change in an ordinary file"
                raise FileError(message, place=template.step.place(), hint=hint)

    def set_up(self) -> None:
        for step in self.settings:
            self.session.send(step.statement.text, origin=step)
            self.session.flush()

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


def find_table(session: Session, written: str) -> Table | None:
    """The table that a statement would mean by this name."""
    rules = find(session.dialect.name)()
    *schema, name = map(rules.stored, Cursor(parse(written, rules.syntax)).qualified())
    table = session.catalog([name]).table(name, *schema[-1:])
    return table if table and "view" not in table.kind else None
