"""Runs that have not stored their changes, because they are still going or were killed. Each has left a note."""

from __future__ import annotations

from ...engine.attempts import Attempts
from ...engine.history import History
from ...engine.reading import reader_for
from ...schema.catalog import Table
from ...schema.diff import Difference, TableName, differing, same
from ...schema.parts import TABLE, Parts
from .statements import Statements
from .table import Changes, Note, Stored
from .witness import Tables, Witness


class Unfinished:
    def __init__(self, history: History, witness: Witness, notes: dict[str, Note]) -> None:
        """Without the lock, make it after reading the catalog, to know of every file whose changes were seen there."""
        self.history, self.witness, self.notes = history, witness, notes
        self.syntax = witness.snapshot.syntax
        # Drift that was there before any of them ran.
        self.seen = [note.seen for note in notes.values()]
        self.statements: Statements | None = None
        if notes:
            self.records = history.versions.read() | history.repeatables.read()
            attempts = Attempts(history.session).read()
            files = [(key, order) for note in notes.values() for key, order in note.files.items()]
            if begun := {key for key, order in files if key in attempts or self._is_recorded(key, order)}:
                self.statements = statements_of(history, begun)

    def _is_recorded(self, key: str, order: int) -> bool:
        return key in self.records and self.records[key].order > order

    def doubted(self, stored: dict[TableName, Stored], live: Tables) -> dict[TableName, Stored]:
        """Those of the tables that these runs may have changed, with such changes as doubts."""
        if self.statements is None:
            return {}
        doubted = {}
        for table in {*stored, *live}:
            now = live.get(table, {})
            if table in stored:
                if doubts := self._doubts(self.statements, table, stored[table].assumed, now):
                    doubted[table] = Stored(stored[table].expected, stored[table].doubts | doubts)
            elif self._may_have_made(self.statements, table):
                doubted[table] = Stored({}, dict(now))
        return doubted

    def _doubts(self, statements: Statements, table: TableName, assumed: Parts, now: Parts) -> Changes:
        reaches = statements.is_open_ended or statements.cascades_indirectly or statements.change(table)
        # What is done to a partitioned table is done to its partitions.
        heading = now.get(TABLE)
        reaches |= isinstance(heading, Table) and heading.parent is not None and bool(statements.names)
        doubts: Changes = {}
        for part in differing(assumed, now, self.syntax):
            difference = Difference(table, part, assumed.get(part), now.get(part))
            if (reaches or statements.account_for(difference)) and not self._was_seen(difference):
                doubts[part] = difference.new
        return doubts

    def _was_seen(self, difference: Difference) -> bool:
        table, part, _, new = difference
        sightings = (seen.get(table, {}) for seen in self.seen)
        return any(part in seen and same(seen[part], new, self.syntax) for seen in sightings)

    def _may_have_made(self, statements: Statements, table: TableName) -> bool:
        if self.witness.is_tenant(table.schema):
            return False
        lists = [note.unmanaged for note in self.notes.values() if note.unmanaged is not None]
        return statements.change(table) or (statements.is_open_ended and any(table not in each for each in lists))

    def close(self) -> None:
        """Under the lock, once their doubts are stored. A run that may be alive keeps the files that are still due."""
        snapshot, are_dead = self.witness.snapshot, self.history.session.lock.spans_run
        for run, note in self.notes.items():
            snapshot.remove_note(run)
            due = {key: order for key, order in note.files.items() if not self._is_recorded(key, order)}
            if due and not are_dead:
                snapshot.add_note(run, note._replace(files=due))
            else:
                self.witness.forget(run)


def statements_of(history: History, keys: set[str]) -> Statements:
    """Of the files with these keys, which have been applied or begun."""
    folder, records = history.folder, history.versions.records
    at_hand = []
    for migration in (*folder.versioned.values(), *folder.repeatable):
        record = records.get(migration.key)
        if migration.key in keys and (record is None or record.checksum == migration.checksum):
            at_hand.append(migration)
    statements = Statements(at_hand, reader_for(history.session))
    # A file that is not at hand, or is no longer what ran, could have done anything.
    statements.is_open_ended |= len(at_hand) < len(keys)
    return statements
