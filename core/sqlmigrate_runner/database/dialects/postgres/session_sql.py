"""Asks the server what `session_sql` makes of the role and the search path, by running it and rolling back."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from ....errors import DatabaseError, FileError, UsageError, cleaning_up
from ....migrations.reader import Reader
from ....sql.effects import Effect
from ....sql.step import Step
from ...session import Session
from .language import LANGUAGE
from .state import PostgresState

_PLACE = "SELECT current_user::text, pg_catalog.current_setting('search_path'), pg_catalog.current_schema()::text"
# Classes of error that say nothing about the next try: conflicts, lack of resources, timeouts.
_PASSING = ("40", "53", "55", "57")


class Meaning(NamedTuple):
    """The role that files run as, and the schema that they build in. Each is None if it is left as it was."""

    role: str | None = None
    schema: str | None = None


def try_out(session: Session, *, backslash_escapes: bool) -> Meaning:
    """SQL that cannot run has no effect here. Any file will fail on it, but an app that needs none may start."""
    reader = Reader(LANGUAGE, replace(LANGUAGE.syntax, backslash_escapes=backslash_escapes))
    [before] = session.query(_PLACE)
    try:
        role, path, current = _Trial(session).place_after(
            reader.with_session_sql(session.settings.session_sql).preamble
        )
    except (UsageError, FileError):
        return Meaning()
    except DatabaseError as error:
        if error.connection_lost or (error.code or "").startswith(_PASSING):
            raise
        return Meaning()
    moved = (path, current) != before[1:]
    schema = _first_named(path, current) if moved else None
    return Meaning(role if role != before[0] else None, schema)


def _first_named(path: str, current: str | None) -> str | None:
    """The path's first schema, even if a file has yet to create it."""
    for quoted, bare in re.findall(r'"((?:[^"]|"")*)"|([^\s,]+)', path):
        name: str = quoted.replace('""', '"') or bare.lower()
        if name == "$user":
            return current
        if name not in ("", "pg_catalog", "pg_temp"):
            return name
    return None


class _Trial(PostgresState):
    def place_after(self, steps: tuple[Step, ...]) -> tuple[str, str, str | None]:
        session = self.session
        session.send("BEGIN")
        with cleaning_up(lambda: session.query("ROLLBACK")):
            self._remember(())
            session.query("SAVEPOINT sqlmigrate_trial")
            with cleaning_up(self._undo):
                for step in steps:
                    # SET TRANSACTION would come too late here.
                    if step.effects is not Effect.NOTHING:
                        session.send(step.statement.text)
                        session.flush()
                [(role, path, current)] = session.query(_PLACE)
        return role, path, current

    def _undo(self) -> None:
        # Prepared statements and session locks outlive a rollback.
        self.session.query("ROLLBACK TO SAVEPOINT sqlmigrate_trial")
        self._restore()
