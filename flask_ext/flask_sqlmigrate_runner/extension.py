"""The extension object that an app creates."""

from __future__ import annotations

from typing import Any

from flask import Flask, current_app

from sqlmigrate_runner import Applied, UsageError

from .cli import Commands
from .databases import Databases
from .startup import install_hook

EXTENSION = "sqlmigrate_runner"


class DBRunner:
    """`db` is a Flask-SQLAlchemy object, an Engine, or a mapping from bind (None for the default) to Engine.

    With engines, `metadata` says what the app maps: a MetaData, a list of them, or a mapping from bind to either.
    """

    def __init__(self, app: Flask | None = None, db: Any = None, *, metadata: Any = None) -> None:
        self.app, self.db, self.metadata = app, db, metadata
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask, db: Any = None, *, metadata: Any = None) -> None:
        """Call it once the app is configured, and after Flask-SQLAlchemy's own `init_app`."""
        db = db or self.db or app.extensions.get("sqlalchemy")
        if db is None:
            raise UsageError("DBRunner has no database", hint="pass it a Flask-SQLAlchemy object or an Engine")
        app.extensions[EXTENSION] = databases = Databases(app, db, metadata or self.metadata)
        app.cli.add_command(Commands(databases))
        install_hook(databases)

    def migrate(self, app: Flask | None = None) -> list[Applied]:
        """Applies what is pending on every bind. This is the call that builds a test's database."""
        app = app or self.app or current_app
        if EXTENSION not in app.extensions:
            raise UsageError("this app has no DBRunner", hint="call init_app(app) first")
        databases: Databases = app.extensions[EXTENSION]
        return databases.migrate()
