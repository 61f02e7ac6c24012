"""The public entry point."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from ..database.session import Session
from ..errors import UsageError
from ..reporter import Applied, Reporter
from ..scripts.folder import Folder
from ..scripts.version import Version
from ..settings import Settings
from .history import History, Request

if TYPE_CHECKING:
    from .status import Status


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
        a former definition, which a starting app must never do.
        """
        folder = self.folder()
        request = _request(folder, to, resume, from_top, outcome, revert)
        with self.session() as session:
            history = History(session, folder, request)
            if not history.is_settled():
                with session.locked():  # 1. Take the lock. 5. Release it, and hand the connection back.
                    # Read afresh, since `refresh` would miss a repair that we have waited for.
                    history = History(session, folder, request)
                    with session.lock.briefly():
                        history.versions.create()  # 2. Create the version table.
                        history.refresh()
                    if scripts := history.due():  # 3. Check every checksum.
                        from .run import Run

                        return Run(history).apply(scripts)  # 4. Apply each file in its own transaction.
            if history.adopted:
                from .gates import open_gates, tell_warnings

                tell_warnings(open_gates(history, dry_run=True))
        return []

    def preview(
        self, to: str | None = None, *, resume: bool = False, from_top: bool = False, outcome: str | None = None
    ) -> Iterator[tuple[str, str]]:
        """What the `migrate` command would run, as (file, piece of its text). Takes no lock and writes nothing."""
        from .preview import preview

        with self.history() as history:
            history.request = _request(history.folder, to, resume, from_top, outcome, revert=True)
            yield from preview(history)

    def status(self) -> Status:
        """Takes no lock and writes nothing."""
        from .status import read_status

        with self.history() as history:
            return read_status(history)

    def repair(self, version: str) -> bool:
        """Accepts an edit to an applied file, without running it. False if there was none."""
        from .repair import repair

        folder, wanted = self.folder(), Version.parse(str(version))
        with self.locked() as session:
            return repair(History(session, folder), wanted)

    def lock(self) -> AbstractContextManager[None]:
        """Holds the migration lock for a block, in which another tool may use the same connection.

        Raises LockError at the end if the lock was lost on the way.
        """
        from .lend_lock import lending_connection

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
