"""Judges the files of one deployment, which may take several attempts, or be shared between several runners.

What a deployment creates is new to every running release, and so free to change. The live catalog does not say what
is new, so that is kept in the database, and a later attempt judges from the catalog without it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...database.facts import StoredValues
from ...engine.attempts import Attempts
from ...engine.history import History
from ...errors import MigrationError
from ...guard import Guard, Verdict
from ...migrations.migration import Migration
from ...schema.catalog import Catalog, Table
from ..lint.judging import guard_for
from .table import Release

_STORED_AS = "deployment"
_JUDGED_AT_ONCE = 50
# What a file creates, as (table, column), with no column for a whole table.
_Made = list[tuple[str, str | None]]


def _release_ids(releases: Sequence[Release]) -> list[str]:
    return sorted(f"{release} {variant.digest()}" for release in releases for variant in release.variants)


def _file_id(migration: Migration) -> str:
    return migration.key if migration.version else f"{migration.key} {migration.checksum}"


class Deployment:
    """`migrations` are those still to be applied, and `active` the releases that may be running."""

    def __init__(self, history: History, migrations: Sequence[Migration], active: Sequence[Release]) -> None:
        self.session = session = history.session
        self.catalog = session.catalog()
        self.files = [_file_id(migration) for migration in migrations]
        self.releases = _release_ids(active)
        # Whether the database was empty when the deployment began.
        self.building = not self.catalog.tables
        stored = StoredValues(session).get(_STORED_AS) or {"files": [], "releases": [], "made": {}}
        done: list[Migration] = []
        # A release that has registered since may use what was made so far.
        if set(self.files) <= set(stored["files"]) and set(self.releases) <= set(stored["releases"]):
            self.files = stored["files"]
            self.building = self.building or stored["building"]
            own = set(self.files) & set(history.versions.records)
            done = [migration for migration in history.folder.versioned.values() if migration.key in own]
        begun = {*Attempts(session).read(), *(migration.key for migration in done)}
        self.made: dict[str, _Made] = {key: made for key, made in stored["made"].items() if key in begun}
        self._saved = False
        self._before = _without(self.catalog, [each for made in self.made.values() for each in made])
        self._migrations = [*done, *migrations]
        self._positions = {migration.key: at for at, migration in enumerate(self._migrations)}
        self._done = len(done)
        self._verdicts: list[Verdict] = []
        self._guard = None if self.building else self._guard_after(done)

    def covers(self, migration: Migration) -> bool:
        return migration.key in self._positions

    def judge(self, migration: Migration, verified: Collection[tuple[str, str]]) -> Verdict:
        if not self._guard:
            return Verdict(migration.name)
        at = self._positions[migration.key]
        while self._done + len(self._verdicts) <= at:
            self._look_ahead(self._guard)
        verdict = self._verdicts[at - self._done]
        if verified and verdict.stops:
            return self._guard_after(self._migrations[:at]).judge(migration, verified)
        return verdict

    def save(self) -> None:
        """Notes what the files judged so far are to create. Under the lock, before any of them runs."""
        if not self._saved:
            state = {"files": self.files, "releases": self.releases, "building": self.building, "made": self.made}
            StoredValues(self.session).create()
            StoredValues(self.session).set(_STORED_AS, state)
            self.session.flush()
            self._saved = True

    def _look_ahead(self, guard: Guard) -> None:
        """Judges several files at once, so that one write serves them all."""
        start = self._done + len(self._verdicts)
        for migration in self._migrations[start : start + _JUDGED_AT_ONCE]:
            try:
                verdict = guard.judge(migration)
            except MigrationError:
                if migration is self._migrations[start]:
                    raise
                # The files before it still run, and it fails in its turn.
                return
            self._verdicts.append(verdict)
            if made := _made_by(verdict):
                self.made[migration.key] = [*self.made.get(migration.key, ()), *made]
                self._saved = False

    def _guard_after(self, migrations: Sequence[Migration]) -> Guard:
        guard = guard_for(self.session, self._before)
        for migration in migrations:
            guard.judge(migration)
        return guard


def _made_by(verdict: Verdict) -> _Made:
    made: _Made = [(change.table, change.column) for change in verdict.changes if change.kind == "create"]
    for change in verdict.changes:
        if change.kind == "rename" and change.to:
            made.append((change.table, change.to) if change.column else (change.to, None))
    return made


def _without(catalog: Catalog, made: _Made) -> Catalog:
    """The catalog as it was before these were made."""
    gone = {(table.lower(), column and column.lower()) for table, column in made}
    touched = {table for table, _ in gone}

    def name(table: Table) -> str:
        return (table.name if table.schema == catalog.schema else f"{table.schema}.{table.name}").lower()

    def earlier(table: Table) -> Table:
        new = {column.name for column in table.columns if (name(table), column.name.lower()) in gone}
        return table._replace(
            columns=tuple(column for column in table.columns if column.name not in new),
            indexes=tuple(index for index in table.indexes if new.isdisjoint(index.columns)),
            constraints=tuple(each for each in table.constraints if new.isdisjoint(each.columns)),
        )

    kept = (table for table in catalog.tables if (name(table), None) not in gone)
    return catalog._replace(tables=tuple(earlier(table) if name(table) in touched else table for table in kept))
