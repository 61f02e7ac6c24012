"""Looks at the tables that some files concern, before and after they run, and stores the files' own changes."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ...engine.history import History
from ...engine.reading import reader_for
from ...migrations.migration import Migration
from ...migrations.program import SMALL, Program
from ...schema.diff import Difference, TableName, diff, differing
from .dialects import witness_for
from .merge import Merger, Sighting
from .statements import Author, Statements, fold
from .table import Changes, Note, Stored
from .unfinished import Unfinished, statements_of
from .witness import MANY_NAMES, Judge, Tables
from .wording import Change

# Up to this many files are always read for what they name, and watched one by one where that tells more.
FEW_FILES = 5
# Reading a file for what it names costs about as much as looking at this many tables.
_TABLES_FOR_A_FILE = 3
_CHANGES_SHOWN = 5
_NOT_THERE = Sighting({}, {})


class Watch:
    def __init__(self, history: History, migrations: list[Migration]) -> None:
        """Takes the first look. Call it with the lock in hand."""
        self.history, self.session, self.migrations = history, history.session, migrations
        self.name = os.urandom(8).hex()
        self.witness = witness_for(self.session, self.name)
        self.snapshot, self.syntax = self.witness.snapshot, self.witness.snapshot.syntax
        self.orders = self._orders()
        self.keys = {migration.key for migration in migrations}
        # The files that have been started, those of them that we have recorded, and the tables that those create.
        self.begun: set[str] = set()
        self.applied: set[str] = set()
        self.created: set[str] = set()
        self.created_by_large_files: set[str] = set()
        # The files that other runners have applied since the first look.
        self.raced: set[str] = set()
        # The drift that the first look found.
        self.seen: dict[TableName, Changes] = {}
        self._statements: Statements | None = None
        # What the looks are limited to. With None, they take in every table.
        self.scope = self._choose_scope()
        self._look()

    def _orders(self) -> dict[str, int]:
        records = self.history.versions.records | self.history.repeatables.records
        return {key: record.order for key, record in records.items()}

    def _choose_scope(self) -> Statements | None:
        if any(migration.size > SMALL for migration in self.migrations):
            return None
        count = len(self.migrations)
        if count > FEW_FILES and self.witness.count_tables() < _TABLES_FOR_A_FILE * count:
            return None
        self._statements = Statements(self.migrations, reader_for(self.session))
        if self._statements.is_open_ended or len(self._statements.names) > MANY_NAMES:
            return None
        return self._statements

    def _look(self) -> None:
        with self.session.lock.atomically():
            self._take_over(self.snapshot.notes())
            self.witness.start(looks_at_all=self.scope is None)
            catalog = self.witness.catalog(self.scope)
            self.routines, live = catalog.functions, self.witness.tables_in(catalog)
            self.stored_before = stored = self._stored(live)
            self.witness.needs_locks = self.scope is not None or bool(stored)
            self.before = {table: Sighting(parts, {}) for table, parts in live.items()}
            drift: list[Difference] = []
            for table, snapshot in sorted(stored.items()):
                now = live.get(table, {})
                parts = differing(snapshot.expected, now, self.syntax)
                self.before[table] = Sighting(now, {part: snapshot.expected.get(part) for part in parts})
                if parts:
                    self.seen[table] = {part: now.get(part) for part in differing(snapshot.assumed, now, self.syntax)}
                    drift += diff({table: snapshot.assumed}, {table: now}, self.syntax)
            files = {migration.key: self.orders.get(migration.key, 0) for migration in self.migrations}
            unmanaged = None if self.scope else live.keys() - stored.keys()
            self.snapshot.add_note(self.name, Note(files, self.seen, unmanaged))
        self._warn(drift)

    def _take_over(self, notes: dict[str, Note], ours: Iterable[str] = ()) -> None:
        """Stores as doubts whatever other runs may have changed and have not stored."""
        if not notes:
            return
        # A file that we have run is not one that they have.
        for note in notes.values():
            for key in ours:
                note.files.pop(key, None)
        unfinished = Unfinished(self.history, self.witness, notes)
        unfinished.seen.append(self.seen)
        if unfinished.statements:
            stored, live = self.snapshot.tables(), self.witness.tables_in(self.witness.catalog(None))
            self.snapshot.store(unfinished.doubted(stored, live), stored)
        unfinished.close()

    def _stored(self, live: Tables, looked_at: Iterable[TableName] = ()) -> dict[TableName, Stored]:
        """The snapshots of the tables within the scope, those that are missing included."""
        if self.scope is None:
            return self.snapshot.tables()
        named = {form for name in self.scope.names for form in (name, name.lower())}
        tables = {*live, *looked_at}
        stored = self.snapshot.tables(named | {table.name for table in tables})
        return {table: each for table, each in stored.items() if table in tables or table.name in named}

    def _warn(self, drift: list[Difference]) -> None:
        if drift:
            lines = [str(Change.of(difference, self.syntax)) for difference in drift[:_CHANGES_SHOWN]]
            lines.append("`drift` lists everything, and `drift --accept` accepts it.")
            self.session.reporter.notice("\n  ".join(["The schema was changed outside the runner:", *lines]))

    def before_file(self, program: Program) -> None:
        self.begun.add(program.migration.key)
        if program.kept is None:
            self.created_by_large_files |= program.created
        self.witness.before_file(program)

    def after_file(self, program: Program) -> None:
        self.applied.add(program.migration.key)
        self.created |= program.created
        self.witness.after_file(program)

    def settle(self, committing: Program | None = None) -> None:
        """Takes the second look, and stores the files' changes. Call it in a transaction under the lock.

        `committing` is the file whose transaction that is.
        """
        ours, created = set(self.applied), set(self.created)
        if committing:
            ours.add(committing.migration.key)
            created |= committing.created
        notes = self.snapshot.notes()
        orders = self._current_orders()
        self.raced = {key for key, order in orders.items() if order != self.orders.get(key)} - self.applied
        if self.raced or len(self.begun) < len(self.migrations):
            self._statements = None
        own_note = notes.pop(self.name, None)
        self._take_over(notes, ours)
        live = self.witness.tables_in(self.witness.catalog_afterwards(self.scope))
        stored = self._stored(live, self.before)
        # A racing runner may have applied files, stored some of our changes, or closed our note with its evidence.
        judge = self._judge(has_raced=bool(self.raced) or own_note is None or stored != self.stored_before)
        merger = Merger(judge, self.statements, self.syntax, created)
        outcomes = {table: self._outcome(merger, table, stored, live) for table in {*stored, *live}}
        self.snapshot.store({table: new for table, new in outcomes.items() if new != stored.get(table)}, stored)
        self.snapshot.remove_note(self.name)
        self.witness.forget(self.name)

    def _current_orders(self) -> dict[str, int]:
        if not self.session.lock.spans_run:
            self.history.versions.read()
            self.history.repeatables.read()
        return self._orders()

    def statements(self) -> Statements:
        """Of the files that we have begun, and those that a racing runner has applied meanwhile."""
        if self._statements is None:
            self._statements = statements_of(self.history, self.begun | self.raced)
        self._statements.follow_calls(self.routines)
        self.routines = ()
        return self._statements

    def _judge(self, *, has_raced: bool) -> Judge:
        ask_server = self.witness.judge(self.statements, self._has_looked_at)

        def judge(difference: Difference) -> Author:
            table = difference.table
            # A dump is not worth reading again for the sake of its own new tables.
            if not self.witness.remembers and table.name.lower() in self.created_by_large_files:
                return Author.RUNNER
            author = ask_server(difference)
            if has_raced and author is not Author.RUNNER and self.statements().account_for(difference):
                return Author.RUNNER
            return author

        return judge

    def _has_looked_at(self, table: TableName) -> bool:
        """A table that was named, and that the first look did not find, was not there."""
        return self.scope is None or table in self.before or self.scope.change(table)

    def _outcome(
        self, merger: Merger, table: TableName, stored: dict[TableName, Stored], live: Tables
    ) -> Stored | None:
        after = live.get(table, {})
        source = table if table in self.before else self._former_name(table, live)
        before = self.before.get(source, _NOT_THERE)
        if source in stored:
            return merger.managed(table, stored[source], before, after)
        if self.witness.is_tenant(table.schema):
            return None
        return merger.unmanaged(table, before.parts, after, is_renamed=source != table)

    def _former_name(self, table: TableName, live: Tables) -> TableName:
        """A table takes its snapshot, and so its drift, along to a new name or schema."""
        if not self.before or (self.scope is None and self.before.keys() <= live.keys()):
            return table
        origin = self.statements().origins.get(fold(table.name))
        if origin is None:
            return table
        namesakes = [old for old, sighting in self.before.items() if fold(old.name) == origin and sighting.parts]
        gone = [old for old in namesakes if old not in live or (old.schema == table.schema and old != table)]
        return gone[0] if gone else table
