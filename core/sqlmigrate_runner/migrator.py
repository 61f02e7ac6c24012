"""The public entry point."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from .database.session import Session
from .engine.history import History, Request
from .errors import UsageError
from .migrations.folder import Folder, Migration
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


class Migrator:
    """Applies the files of a folder on a DB-API connection. Keyword arguments are settings."""

    def __init__(
        self,
        connection: Any,
        dir: str | os.PathLike[str] | None = None,
        *,
        reporter: Reporter | None = None,
        **settings: object,
    ) -> None:
        self.connection, self.reporter = connection, reporter or Reporter()
        self.settings = Settings.parse({"dir": dir, **settings})
        # A front end passes its whole configuration, and acts on these itself.
        if len(settings) < len(Settings._fields) - 1:
            for name, hint in _NOT_HERE.items():
                if getattr(self.settings, name) != Settings._field_defaults[name]:
                    raise UsageError(f"Migrator would do nothing with the setting {name}", hint=hint)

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
            if has_renames(history):
                from .features.rename.progress import hold_until_filled

                hold_until_filled(history)
        return applied

    def preview(
        self, to: str | None = None, *, resume: bool = False, from_top: bool = False, outcome: str | None = None
    ) -> Iterator[tuple[str, str]]:
        """What the `migrate` command would run, as (file, piece of its text). Takes no lock and writes nothing."""
        from .engine.preview import preview
        from .features.rename.admission import require_support

        with self.history() as history:
            history.request = _request(history.folder, to, resume, from_top, outcome, revert=True)
            require_support(history, history.due())
            yield from preview(history)

    def status(self) -> Status:
        """Takes no lock and writes nothing."""
        from .engine.status import read_status

        with self.history() as history:
            return read_status(history)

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

    def folder(self) -> Folder:
        return Folder.read(self.settings.folder(), self.settings.encoding)

    def session(self) -> AbstractContextManager[Session]:
        """The connection, borrowed."""
        return Session.borrow(self.connection, self.settings, self.reporter)

    @contextmanager
    def locked(self) -> Iterator[Session]:
        """The connection, borrowed and within `lock.for_run`."""
        with self.session() as session, session.locked():
            yield session

    @contextmanager
    def history(self, folder: Folder | None = None) -> Iterator[History]:
        """For looking: no lock is taken."""
        folder = folder or self.folder()
        with self.session() as session:
            history = History(session, folder)
            history.refresh()
            yield history


def apply_due(session: Session, folder: Folder, request: Request) -> tuple[History, list[Applied]]:
    """The history as the run has left it, and what was applied."""
    history = History(session, folder, request)
    if not history.is_settled() or is_filling(history):
        with session.locked():  # 1. Take the lock. 5. Release it, and hand the connection back.
            # Read afresh, since `refresh` would miss a repair that we have waited for.
            history = History(session, folder, request)
            with session.lock.in_hand():
                history.versions.create()  # 2. Create the version table.
                history.refresh()
            migrations = history.due()  # 3. Check every checksum.
            with _minding_renames(history, migrations):
                if migrations:
                    from .engine.run import Run

                    return history, Run(history).apply(migrations)  # 4. Apply each file in its own transaction.
    if history.adopted:
        from .engine.check import open_gates, tell_warnings

        tell_warnings(open_gates(history, dry_run=True))
    return history, []


def has_renames(history: History) -> bool:
    """Spares other runs the import of what follows a rename."""
    return any("rename_" in record.file for record in history.versions.records.values())


def is_filling(history: History) -> bool:
    """Whether a rename has added a column and not yet filled it."""
    if not has_renames(history):
        return False
    from .features.rename.progress import filled_in

    return not all(filled_in(history).values())


@contextmanager
def _minding_renames(history: History, migrations: list[Migration]) -> Iterator[None]:
    if not (has_renames(history) or any("rename_" in migration.name for migration in migrations)):
        yield
        return
    from .features.rename.admission import announce, require_support

    require_support(history, migrations)
    announce(history, migrations)
    yield
    if migrations:
        announce(history)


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
