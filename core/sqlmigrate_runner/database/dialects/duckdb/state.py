"""DuckDB's settings, variables, temporary objects and attached databases. A rollback undoes few of them."""

from __future__ import annotations

from ....migrations.program import Program
from ....sql.effects import Effect
from ...session_state import State

# `schema` is the first entry of `search_path`.
_SETTINGS = "SELECT name, value FROM duckdb_settings() WHERE name <> 'schema'"
# Each thing that a file can leave in the session, as the words that remove it and its name.
_THINGS = """
SELECT 'DROP VIEW IF EXISTS temp.', view_name FROM duckdb_views() WHERE temporary AND NOT internal
UNION ALL SELECT 'DROP TABLE IF EXISTS temp.', table_name FROM duckdb_tables() WHERE temporary
UNION ALL SELECT 'DROP SEQUENCE IF EXISTS temp.', sequence_name FROM duckdb_sequences() WHERE temporary
UNION ALL SELECT 'RESET VARIABLE ', name FROM duckdb_variables()
UNION ALL SELECT 'DETACH ', database_name FROM duckdb_databases() WHERE NOT internal
"""
_VARIABLES = "SELECT name, value, type FROM duckdb_variables()"


class DuckDBState(State):
    # Whether `prepare` has read the session, which it does only for a file that may change it.
    noted = False

    def prepare(self, program: Program) -> None:
        self.noted = False
        if Effect.SESSION in program.effects:
            query = self.session.query
            self.settings: dict[str, str | None] = dict(query(_SETTINGS))
            self.things, self.variables = query(_THINGS), query(_VARIABLES)
            self.noted = True

    def finish(self, program: Program, *, failed: bool) -> None:
        if not self.noted:
            return
        session, quote = self.session, self.session.dialect.quote
        # RESET first, since a value as it is listed may be rounded.
        for name in self._changed():
            session.send(f"RESET {quote(name)}")
        for name in self._changed():
            session.send(f"SET {quote(name)} = ?", [self.settings[name]])
        for words, name in session.query(_THINGS):
            if (words, name) not in self.things:
                session.send(words + quote(name))
        for name, value, kind in set(self.variables) - set(session.query(_VARIABLES)):
            session.send(f"SET VARIABLE {quote(name)} = CAST(? AS {kind})", [value])

    def _changed(self) -> list[str]:
        return [name for name, value in self.session.query(_SETTINGS) if self.settings.get(name, value) != value]


STATE = DuckDBState
