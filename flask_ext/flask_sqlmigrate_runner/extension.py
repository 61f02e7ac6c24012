from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from flask import Flask, current_app
from sqlalchemy import Engine, MetaData

from sqlmigrate_runner import Applied, Migrator, UsageError

from .cli import Commands
from .conf import read_settings
from .connection import lend
from .startup import install_hook

if TYPE_CHECKING:
    from sqlmigrate_runner.hosting.enrolment import Models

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


class Databases:
    """One app's binds."""

    def __init__(self, app: Flask, db: Any, metadata: Any) -> None:
        self.app, self.db, self._metadata = app, db, metadata

    def engine(self, bind: str | None) -> Engine:
        engines = {None: self.db} if isinstance(self.db, Engine) else self.db
        if not isinstance(engines, Mapping):
            if self.db not in self.app.extensions.values():
                hint = "pass an Engine, or a Flask-SQLAlchemy object after calling its init_app(app)"
                raise UsageError(f"DBRunner cannot use this {type(self.db).__name__}", hint=hint)
            with self.app.app_context():
                engines = self.db.engines
        if bind not in engines:
            named = ", ".join(str(name) for name in engines if name is not None)
            problem = "there is no default engine" if bind is None else f"there is no bind {bind!r}"
            raise UsageError(problem, hint=f"name one of the binds: {named}" if named else "this app has no named bind")
        engine: Engine = engines[bind]
        return engine

    def metadata(self, bind: str | None) -> list[MetaData]:
        """Read anew each time, as Flask-SQLAlchemy makes a bind's when its first model is defined."""
        found: list[Any] = []
        for given in (getattr(self.db, "metadatas", None), self._metadata):
            own = given.get(bind) if isinstance(given, Mapping) else given if bind is None else None
            if own is not None:
                found += own if isinstance(own, list | tuple) else [own]
        if not all(isinstance(each, MetaData) for each in found):
            raise UsageError("DBRunner's metadata must be SQLAlchemy MetaData", hint="pass metadata=Base.metadata")
        return found

    def models(self, bind: str | None) -> Models:
        from .footprint import models_of

        return models_of(self, bind)

    def migrate(self) -> list[Applied]:
        applied = []
        for bind, settings in read_settings(self.app).items():
            if settings.dir or not (settings.app or settings.on_startup == "check"):
                with lend(self.engine(bind)) as connection:
                    applied += Migrator(connection, **settings._asdict()).migrate(revert=True)
        return applied
