"""An app's engines and metadata, by bind."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from flask import Flask
from sqlalchemy import Engine, MetaData

from sqlmigrate_runner import Applied, Migrator, UsageError

from .conf import read_settings
from .connection import lend

if TYPE_CHECKING:
    from sqlmigrate_runner.hosting.enrolment import Models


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
            hint = f"name one of the binds: {named}" if named else "this app has no named bind"
            raise UsageError(problem, hint=hint)
        engine: Engine = engines[bind]
        return engine

    def metadata(self, bind: str | None) -> list[MetaData]:
        """Read anew each time, as Flask-SQLAlchemy makes a bind's when its first model is defined."""
        found: list[Any] = []
        for given in (getattr(self.db, "metadatas", None), self._metadata):
            by_bind = given if isinstance(given, Mapping) else {None: given}
            own = by_bind.get(bind)
            if isinstance(own, list | tuple):
                found += own
            elif own is not None:
                found.append(own)
        if not all(isinstance(each, MetaData) for each in found):
            raise UsageError("DBRunner's metadata must be SQLAlchemy MetaData", hint="pass metadata=Base.metadata")
        return found

    def models(self, bind: str | None) -> Models:
        from .footprint import models_of

        return models_of(self.app.import_name, self.engine(bind).dialect, lambda: self.metadata(bind))

    def migrate(self) -> list[Applied]:
        applied = []
        for bind, settings in read_settings(self.app).items():
            only_uses_schema = not settings.dir and (settings.app or settings.on_startup == "check")
            if not only_uses_schema:
                with lend(self.engine(bind)) as connection:
                    applied += Migrator.from_settings(connection, settings).migrate(revert=True)
        return applied
