"""Judges the files of one deployment, which may take several attempts, or be shared between several runners.

What a deployment creates is new to every running release, and so free to change. The live catalog does not say what
is new, so that is kept in the database, and a later attempt judges from the catalog without it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...database.apps import Release
from ...database.attempts import Attempts
from ...database.catalog import Catalog, Table
from ...database.facts import Facts
from ...errors import MigrationError
from ...guard import Guard, Verdict
from ...scripts.folder import Script
from ..history import History
from ..lint import guard_for

_FACT = "deployment"
_AHEAD = 50
_Made = list[tuple[str, str | None]]


def _names(releases: Sequence[Release]) -> list[str]:
    return sorted(f"{release} {variant.digest()}" for release in releases for variant in release.variants)


def _id(script: Script) -> str:
    return script.key if script.version else f"{script.key} {script.checksum}"


class Deployment:
    """`scripts` are those still to be applied, and `active` the releases that may be running."""

    def __init__(self, history: History, scripts: Sequence[Script], active: Sequence[Release]) -> None:
        self.session = session = history.session
        self.catalog = session.catalog()
        self.files, self.releases = [*map(_id, scripts)], _names(active)
        # Whether the database was empty when the deployment began.
        self.building = not self.catalog.tables
        stored = Facts(session).get(_FACT) or {"files": [], "releases": [], "made": {}}
        done: list[Script] = []
        # A release that has registered since may use what was made so far.
        if set(self.files) <= set(stored["files"]) and set(self.releases) <= set(stored["releases"]):
            self.files, self.building = stored["files"], self.building or stored["building"]
            own = set(self.files) & set(history.versions.records)
            done = [script for script in history.folder.versioned.values() if script.key in own]
        begun = {*Attempts(session).read(), *(script.key for script in done)}
        self.made: dict[str, _Made] = {key: made for key, made in stored["made"].items() if key in begun}
        self._saved = False
        self._before = _without(self.catalog, [each for made in self.made.values() for each in made])
        self._scripts = [*done, *scripts]
        self._positions = {script.key: at for at, script in enumerate(self._scripts)}
        self._done = len(done)
        self._verdicts: list[Verdict] = []
        self._guard = None if self.building else self._guard_after(done)

    def covers(self, script: Script) -> bool:
        return script.key in self._positions

    def judge(self, script: Script, verified: Collection[tuple[str, str]]) -> Verdict:
        if not self._guard:
            return Verdict(script.name)
        at = self._positions[script.key]
        while self._done + len(self._verdicts) <= at:
            self._look_ahead(self._guard)
        verdict = self._verdicts[at - self._done]
        if verified and verdict.stops:
            return self._guard_after(self._scripts[:at]).judge(script, verified)
        return verdict

    def save(self) -> None:
        """Notes what the files judged so far are to create. Under the lock, before any of them runs."""
        if not self._saved:
            state = {"files": self.files, "releases": self.releases, "building": self.building, "made": self.made}
            Facts(self.session).create()
            Facts(self.session).set(_FACT, state)
            self.session.flush()
            self._saved = True

    def _look_ahead(self, guard: Guard) -> None:
        """Judges several files at once, so that one write serves them all."""
        start = self._done + len(self._verdicts)
        for script in self._scripts[start : start + _AHEAD]:
            try:
                verdict = guard.judge(script)
            except MigrationError:
                if script is self._scripts[start]:
                    raise
                # The files before it still run, and it fails in its turn.
                return
            self._verdicts.append(verdict)
            if made := _made_by(verdict):
                self.made[script.key], self._saved = [*self.made.get(script.key, ()), *made], False

    def _guard_after(self, scripts: Sequence[Script]) -> Guard:
        guard = guard_for(self.session, self._before)
        for script in scripts:
            guard.judge(script)
        return guard


def _made_by(verdict: Verdict) -> _Made:
    made: _Made = [(change.table, change.column) for change in verdict.changes if change.kind == "create"]
    for change in verdict.changes:
        if change.kind == "rename" and change.to:
            made.append((change.table, change.to) if change.column else (change.to, None))
    return made


def _without(catalog: Catalog, made: _Made) -> Catalog:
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
