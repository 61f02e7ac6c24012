"""Runs that have not stored their changes, because they are still going or were killed.

Each leaves a note: its `files`, with the ledger's order for each at the time; the drift that it had `seen`; and, if it
read the whole catalog, the `others`, which are the tables that were not managed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...engine.attempts import Attempts
from ...engine.history import History
from ...engine.reading import reader_for
from ...errors import FileError
from ...migrations.survey import survey
from .claims import Claims
from .items import Live, differing
from .table import Key, Snapshot, Stored


class Unfinished:
    def __init__(self, history: History, runs: dict[str, Any]) -> None:
        """Make it after reading the catalog, so that it knows of every file whose changes were seen there."""
        self.history, self.runs, self.claims = history, runs, Claims()
        self.seen = {((s, t), item): value for run in runs.values() for s, t, item, value in run["seen"]}
        lists = [{(s, t) for s, t in run["others"]} for run in runs.values() if run["others"] is not None]
        self.others = set.intersection(*lists) if lists else None
        self.begun: list[str] = []
        if runs:
            self.records = history.versions.read() | history.repeatables.read()
            attempts = Attempts(history.session).read()
            files = ((key, order) for run in runs.values() for key, order in run["files"].items())
            self.begun = [*dict.fromkeys(key for key, order in files if key in attempts or self._recorded(key, order))]
            self._read_files()

    def _recorded(self, key: str, order: int) -> bool:
        return key in self.records and self.records[key].order > order

    def _read_files(self) -> None:
        folder, reader = self.history.folder, reader_for(self.history.session)
        migrations = {migration.key: migration for migration in (*folder.versioned.values(), *folder.repeatable)}
        for key in self.begun:
            migration, record = migrations.get(key), self.records.get(key)
            # A file that is not at hand, or is no longer what ran, could have done anything.
            self.claims.anything |= not migration or bool(record and record.checksum != migration.checksum)
            try:
                if migration:
                    self.claims.add(survey(migration, reader))
            except FileError:
                self.claims.anything = True

    def suspect(self, stored: dict[Key, Stored], live: Live, keys: Iterable[Key]) -> dict[Key, Stored]:
        """Those of the tables that these runs may have changed, with such changes as doubts."""
        if not self.begun:
            return {}
        claims, suspects = self.claims, {}
        reached = claims.spread(stored)
        for key in keys:
            now = live.tables.get(key, {})
            if table := stored.get(key):
                covers = claims.covering(key, key in reached, table.assumed, now)
                items = (item for item in differing(table.assumed, now) if covers(item))
                doubts = {item: now.get(item) for item in items if self.seen.get((key, item), ()) != now.get(item)}
                if doubts:
                    suspects[key] = Stored(table.expected, table.doubts | doubts)
            elif now and key[0] not in live.tenants and self._may_have_made(key):
                suspects[key] = Stored({}, now)
        return suspects

    def _may_have_made(self, key: Key) -> bool:
        return self.claims.names(key) or (self.claims.anything and self.others is not None and key not in self.others)

    def close(self, snapshot: Snapshot) -> None:
        """Under the lock, once their doubts are stored. A run that may be alive keeps the files that are still due."""
        for name, run in self.runs.items():
            left = {key: order for key, order in run["files"].items() if not self._recorded(key, order)}
            alive = left and not snapshot.session.lock.spans_run
            snapshot.set_run(name, run | {"files": left} if alive else None)
