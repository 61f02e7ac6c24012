"""A run's bookkeeping: it looks at tables before its files can change them, and stores its own changes at the end."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ...engine.history import History
from ...migrations.migration import Migration
from ...migrations.program import Program
from .claims import Claims, fold
from .items import Change, Live, changes, differing
from .merging import Earlier, merge
from .table import Items, Key, Snapshot, Stored
from .unfinished import Unfinished

# With more files than this, one look at the whole catalog is cheaper than one for each file.
_FEW_FILES = 20
_CHANGES_SHOWN = 5


class Recording:
    def __init__(self, history: History, migrations: list[Migration]) -> None:
        """Within `lock.briefly()`."""
        self.history, self.session, self.snapshot = history, history.session, Snapshot(history.session)
        self.name, self.claims = os.urandom(8).hex(), Claims()
        records = history.versions.records | history.repeatables.records
        self.files = {
            migration.key: records[migration.key].order if migration.key in records else 0 for migration in migrations
        }
        # The folded names that have been looked at, or None once all have.
        self.looked: set[str] | None = set()
        self.before: dict[Key, Items] = {}
        self.managed: set[Key] = set()
        self.earlier: dict[Key, dict[str, Earlier]] = {}
        self.created: set[str] = set()
        self.snapshot.create()
        # On a small schema, one look at all of it pays off with fewer files.
        if len(migrations) > _FEW_FILES or (
            len(migrations) > 3 and self.snapshot.size() < _FEW_FILES * len(migrations)
        ):
            self._look(None, self.snapshot.tables())
        self._leave_note()
        self.note_is_behind = False

    def before_file(self, program: Program) -> None:
        self.claims.add(program)
        if self.looked is not None:
            own = Claims()
            own.add(program)
            stored, reached = self._within_reach(own)
            names = {name for name in (*own.spelled, *(key[1] for key in reached)) if fold(name) not in self.looked}
            if names or own.anything:
                self._look(None if own.anything else names, stored)
        if self.note_is_behind:
            self._leave_note()

    def after_file(self, program: Program) -> None:
        # Until now the note may have been in a transaction that was rolled back.
        self.note_is_behind = False
        self.created |= program.created

    def finish(self) -> None:
        with self.session.lock.transaction():
            self.session.lock.verify()
            others = self._other_runs()
            stored, reached = (self.snapshot.tables(), None) if others else self._within_reach(self.claims)
            everything = reached is None or self.claims.anything
            names = None if everything else {*self.claims.spelled, *(key[1] for key in reached or ())}
            live = Live.read(self.session, names)
            unfinished = Unfinished(self.history, others)
            unfinished.seen |= self._seen()
            updates: dict[Key, Stored | None] = {**unfinished.suspect(stored, live, {*stored, *live.tables})}
            current = stored | {key: table for key, table in updates.items() if table}
            if reached is None:
                reached = self.claims.spread(current)
            for key in {*current, *live.tables}:
                if key in reached or self.claims.anything or self.claims.names(key):
                    updates[key] = self._outcome(key, current, live, key in reached or self.claims.anything)
            self.snapshot.store({key: new for key, new in updates.items() if new != stored.get(key)}, stored)
            unfinished.close(self.snapshot)
            self.snapshot.set_run(self.name, None)

    def _outcome(self, key: Key, stored: dict[Key, Stored], live: Live, reached: bool) -> Stored | None:
        claims, after = self.claims, live.tables.get(key, {})
        source = self._renamed_from(key, live) or key
        table, before, earlier = stored.get(source), self.before.get(source, {}), self.earlier.get(source, {})
        if self.looked is not None and fold(key[1]) not in self.looked:
            # It came within reach only through what a racing runner stored, after our files had run.
            return stored.get(key)
        if source not in self.managed and not earlier and (claims.names(key) or not table):
            ours = after != before or key[1].lower() in self.created or table
            return Stored(after, {}) if after and ours and key[0] not in live.tenants else None
        covers = claims.covering(key, reached, table.assumed if table else {}, before, after)
        if bool(before) != bool(after) and covers("table"):
            return Stored(after, {}) if after else None
        merged = merge(table or Stored({}, {}), before, after, earlier, covers, claims.renames)
        return merged if merged.expected or merged.doubts else None

    def _renamed_from(self, key: Key, live: Live) -> Key | None:
        """A table takes its drift along to a new name or schema."""
        if not self.earlier or key in self.before or key not in live.tables:
            return None
        origin = self.claims.origins.get(fold(key[1]), fold(key[1]))
        gone = (old for old in self.earlier if fold(old[1]) == origin and old in self.before)
        return next((old for old in gone if old[1] != key[1] or old not in live.tables), None)

    def _within_reach(self, claims: Claims) -> tuple[dict[Key, Stored], set[Key]]:
        """The stored tables that may be concerned, and those of them that are reached through something else."""
        sought = None if claims.anything or len(claims.tables) > _FEW_FILES * 2 else claims.search_words()
        while True:
            stored = self.snapshot.tables(sought)
            reached = claims.spread(stored)
            # Views and partitions can be built on one another.
            further = {name.lower() for _, name in reached}
            if sought is None or further <= sought:
                return stored, reached
            sought |= further

    def _look(self, names: Iterable[str] | None, stored: dict[Key, Stored]) -> None:
        """Remembers how these tables stand, and tells of drift in them."""
        assert self.looked is not None
        looked, wanted = self.looked, None if names is None else {fold(name) for name in names}
        live = Live.read(self.session, None if names is None else set(names))
        keys = [key for key in {*stored, *live.tables} if fold(key[1]) not in looked]
        keys = sorted(key for key in keys if wanted is None or fold(key[1]) in wanted)
        suspects = Unfinished(self.history, self._other_runs()).suspect(stored, live, keys)
        drift: list[Change] = []
        for key in keys:
            now, table = live.tables.get(key, {}), suspects.get(key) or stored.get(key)
            if now:
                self.before[key] = now
            if key in stored:
                self.managed.add(key)
            if table and (items := differing(table.expected, now)):
                self.earlier[key] = {i: Earlier(table.expected.get(i), i not in table.doubts) for i in items}
                drift += changes(key, table.assumed, now)
        self.looked = None if wanted is None else looked | wanted
        self.note_is_behind = self.looked is None or bool(self.earlier)
        if drift:
            lines = [*map(str, drift[:_CHANGES_SHOWN]), "`drift` lists everything, and `drift --accept` accepts it."]
            self.session.reporter.notice("\n  ".join(["The schema was changed outside the runner:", *lines]))

    def _other_runs(self) -> dict[str, object]:
        return {name: run for name, run in self.snapshot.runs().items() if name != self.name}

    def _seen(self) -> dict[tuple[Key, str], object]:
        certain = ((key, item) for key, items in self.earlier.items() for item, then in items.items() if then.certain)
        return {(key, item): self.before.get(key, {}).get(item) for key, item in certain}

    def _leave_note(self) -> None:
        """What another process needs to judge this run's changes, should it never finish."""
        note = {
            "files": self.files,
            "seen": [(*key, item, value) for (key, item), value in self._seen().items()],
            "others": [key for key in self.before if key not in self.managed] if self.looked is None else None,
        }
        if not self.session.lock.spans_run:
            self.snapshot.set_run(self.name, note)
            return
        with self.session.lock.transaction():
            self.snapshot.set_run(self.name, note)
