"""The public entry point."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from .checks import checks_between_runs, checks_for
from .database.session import Session
from .engine.history import History, Request
from .engine.workspace import Workspace
from .errors import UsageError
from .migrations.folder import Folder
from .migrations.version import Version
from .reporter import Applied, Reporter
from .settings import Settings

if TYPE_CHECKING:
    from .engine.status import Status

_HOOK = "set ON_STARTUP in Django's SQLMIGRATE_RUNNER, or SQLMIGRATE_RUNNER_ON_STARTUP for Flask's DBRunner(app, db)"
# The settings that only a framework acts on, and what to do instead.
_NOT_HERE = {
    "on_startup": f"call migrate() to apply the files; to check an app's models when it starts, {_HOOK}",
    "workers": "set it beside ON_STARTUP, in Django's or Flask's settings",
    "test_order": "set it in Django's SQLMIGRATE_RUNNER",
    "release": "set it beside APP in Django's or Flask's settings, or run `apps register NAME --release R`",
}


class Migrator(Workspace):
    """Applies the files of a folder on a DB-API connection. Keyword arguments are settings."""

    def __init__(
        self,
        connection: Any,
        dir: str | os.PathLike[str] | None = None,
        *,
        reporter: Reporter | None = None,
        **settings: object,
    ) -> None:
        super().__init__(connection, Settings.parse({"dir": dir, **settings}), reporter or Reporter())
        for name, hint in _NOT_HERE.items():
            if getattr(self.settings, name) != Settings._field_defaults[name]:
                raise UsageError(f"Migrator would do nothing with the setting {name}", hint=hint)

    @classmethod
    def from_settings(cls, connection: Any, settings: Settings, reporter: Reporter | None = None) -> Migrator:
        """For a front end, which passes its whole configuration and itself acts on settings such as `on_startup`."""
        migrator = cls(connection, reporter=reporter)
        migrator.settings = settings
        return migrator

    def migrate(
        self,
        to: str | None = None,
        *,
        resume: bool = False,
        from_top: bool = False,
        outcome: str | None = None,
        revert: bool = False,
    ) -> list[Applied]:
        """Applies what is pending, up to the version `to`, and returns it.

        `resume` and `from_top` say how to go on with a partly applied file, and `outcome` ("applied" or
        "not-applied") what became of the statement that it stopped at. `revert` lets a repeatable file go back to
        a former definition, which a starting app must never do. Raises Held, after applying what it can, while a
        rename's backfill is unfinished.
        """
        folder = self.folder()
        request = _request(folder, to, resume, from_top, outcome, revert)
        with self.session() as session:
            history, applied = apply_due(session, folder, request)
            for check in checks_between_runs(history):
                check.before_success()
        return applied

    def preview(
        self, to: str | None = None, *, resume: bool = False, from_top: bool = False, outcome: str | None = None
    ) -> Iterator[tuple[str, str]]:
        """What the `migrate` command would run, as (file, piece of its text). Takes no lock and writes nothing."""
        from .engine.preview import preview

        with self.history() as history:
            history.request = _request(history.folder, to, resume, from_top, outcome, revert=True)
            yield from preview(history, checks_for(history, dry_run=True))

    def status(self) -> Status:
        """Takes no lock and writes nothing."""
        from .engine.status import read_status

        with self.history() as history:
            return read_status(history, checks_for(history, dry_run=True))

    def repair(self, version: str) -> bool:
        """Accepts an edit to an applied file, without running it. False if there was none."""
        from .engine.repair import repair

        folder, wanted = self.folder(), Version.parse(str(version))
        with self.locked() as session:
            return repair(History(session, folder), wanted)

    def lock(self) -> AbstractContextManager[None]:
        """Holds the migration lock for a block, in which another tool may use the same connection.

        Raises LockError at the end if the lock was lost on the way.
        """
        from .features.lock_lending.lend import lending_connection

        return lending_connection(self)


def apply_due(session: Session, folder: Folder, request: Request) -> tuple[History, list[Applied]]:
    """The five steps of a run. Returns the history as the run has left it, and what was applied."""
    history = History(session, folder, request)
    if not history.is_settled():
        with session.locked():  # 1. Take the lock. 5. Release it, on every way out.
            # Read afresh, since `refresh` would miss a repair that we have waited for.
            history = History(session, folder, request)
            with session.lock.in_hand():
                history.versions.create()  # 2. Create the version table.
                history.refresh()
            if migrations := history.due():  # 3. Check every checksum.
                from .engine.run import Run

                run = Run(history, checks_for(history, dry_run=False))
                return history, run.apply(migrations)  # 4. Apply each migration in its own transaction.
    for check in checks_between_runs(history):
        check.when_idle()
    return history, []


def _request(
    folder: Folder, to: str | None, resume: bool, from_top: bool, outcome: str | None, revert: bool
) -> Request:
    version = None if to is None else Version.parse(str(to))
    if version and version not in folder.versioned:
        raise UsageError(f"no file has the version {version}", hint="`status` lists the versions")
    if resume and from_top:
        raise UsageError("--resume and --from-top exclude each other")
    if outcome not in (None, "applied", "not-applied") or (outcome and not resume):
        raise UsageError("--outcome is `applied` or `not-applied`, and goes with --resume")
    return Request(version, resume, from_top, outcome, revert)
