"""A connection and a folder, with the ways to get at them that every command needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ..database.borrow import borrow
from ..database.session import Session
from ..migrations.folder import Folder
from ..reporter import Reporter
from ..settings import Settings
from .history import History


class Workspace:
    def __init__(self, connection: Any, settings: Settings, reporter: Reporter) -> None:
        self.connection, self.settings, self.reporter = connection, settings, reporter

    def folder(self) -> Folder:
        return Folder.read(self.settings.folder(), self.settings.encoding)

    def session(self) -> AbstractContextManager[Session]:
        """The connection, borrowed."""
        return borrow(self.connection, self.settings, self.reporter)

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
