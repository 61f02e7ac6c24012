"""While any app is registered, no file runs that would break or block it, and only the owner migrates."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.attempts import Attempts
from ...engine.check import Check
from ...engine.history import History
from ...errors import MigrationError
from .table import Apps, Release

if TYPE_CHECKING:
    from ...guard import Verdict
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .deployment import Deployment


class Enforcement(Check):
    releases: list[Release] | None = None
    deployment: Deployment | None = None
    # How far the version table had got when the deployment's model of the schema was last true.
    position = 0
    # The lock's epoch when `releases` was read.
    epoch = 0

    def __init__(self, history: History, verified: Callable[[], Collection[tuple[str, str]]], *, dry_run: bool) -> None:
        """`verified` gives the (table, column) pairs whose backfill was verified for the file that is about to run."""
        super().__init__(history, dry_run=dry_run)
        self.verified = verified

    def status(self) -> dict[str, list[dict[str, object]]]:
        active = Apps(self.session).active()
        if not active:
            return {}
        from .holds import pending_holds

        holds = pending_holds(self.history, active)
        return {"held": [{"text": f"{hold.file} is held: {hold}", "file": hold.file} for hold in holds]}

    def before_run(self, migrations: list[Migration]) -> None:
        self.apps = Apps(self.session)
        self.migrations = list(migrations)
        self._refuse_others()
        if not self.dry_run:
            # Apps whose login may not run DDL register there.
            self.apps.create()

    def before_file(self, program: Program) -> None:
        migration = program.migration
        earlier = self.releases
        # An app can register only while we do not hold the lock.
        if earlier is None or self.epoch != self.session.lock.epoch:
            self.releases = self.apps.all()
            self.epoch = self.session.lock.epoch
            if self.releases != (earlier or []):
                self._refuse_others()
        active = [release for release in self.releases or () if not release.retired]
        if not active:
            return
        from .deployment import Deployment
        from .holds import registered_releases

        moved_on = self.releases != earlier or self.position != self.history.versions.last_order
        if not self.deployment or moved_on or not self.deployment.covers(migration):
            keys = [each.key for each in self.migrations]
            remaining = self.migrations[keys.index(migration.key) :] if migration.key in keys else [migration]
            self.deployment = Deployment(self.history, remaining, active)
            self.position = self.history.versions.last_order
        verdict = self.deployment.judge(migration, self.verified())
        if self.history.request.resume:
            verdict = self._without_what_committed(program, verdict)
        registered_releases(self.history, self.releases or (), self.deployment.catalog).enforce(verdict)
        if not self.dry_run:
            self.deployment.save()

    def _without_what_committed(self, program: Program, verdict: Verdict) -> Verdict:
        """Judged against the schema that they have already changed, those statements would make no sense."""
        from ...engine.recovery import find_start, step_at

        skip = find_start(program, Attempts(self.session).read().get(program.migration.key), self.history.request).skip
        step = step_at(program, skip)
        findings = (each for each in verdict.findings if step and each.line >= step.statement.line)
        return replace(verdict, findings=tuple(findings)) if skip else verdict

    def after_file(self, program: Program) -> None:
        self.position = self.history.versions.last_order

    def _refuse_others(self) -> None:
        owner = self.apps.owner()
        app = self.session.settings.app
        if owner not in (None, app):
            raise MigrationError(
                f"{owner} owns this schema, so {app or 'a run without the `app` setting'} may not migrate it",
                hint=f"migrate from {owner}, which sets APP or passes --app; other apps use ON_STARTUP=check",
            )
