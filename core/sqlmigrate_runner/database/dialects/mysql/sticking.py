"""Whether a file might write to a table without transactions, such as MyISAM's. In doubt, it might."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....migrations.program import Program
from ....sql.effects import Effect
from ...session import Session
from . import as_text

# They answer in bytes and with a LIMIT, whatever names and sql_select_limit the session has.
_ANY_SUCH_TABLE = """
SELECT 1 FROM information_schema.engines WHERE transactions = 'NO' AND (engine = @@default_storage_engine
    OR engine IN (SELECT engine FROM information_schema.tables WHERE table_schema = DATABASE())) LIMIT 1
"""
# A login without this right is shown no triggers, and perhaps only some of the tables.
_SEES_ALL = """
SELECT 1 FROM (
    SELECT grantee, privilege_type FROM information_schema.user_privileges
    UNION ALL SELECT grantee, privilege_type FROM information_schema.schema_privileges
    WHERE CAST(DATABASE() AS BINARY) LIKE CAST(table_schema AS BINARY)
) AS grants
WHERE privilege_type = 'TRIGGER' AND CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY) LIMIT 1
"""
_OTHER_DATABASES = """
SELECT CAST(schema_name AS BINARY) FROM information_schema.schemata
WHERE schema_name NOT IN (DATABASE(), 'information_schema', 'performance_schema', 'sys') LIMIT 1000000
"""
_DEFINITIONS = """
SELECT CAST(action_statement AS BINARY) FROM information_schema.triggers WHERE trigger_schema = DATABASE()
UNION ALL SELECT CAST(view_definition AS BINARY) FROM information_schema.views WHERE table_schema = DATABASE()
UNION ALL SELECT CAST(routine_definition AS BINARY) FROM information_schema.routines WHERE routine_schema = DATABASE()
LIMIT 1000000
"""
# Another engine, SQL that is built at run time, or a database that we have not listed.
_OPENS_A_WAY = re.compile(
    r"""engine\b(?![\s=:'"`]*innodb\b)|execute\b|create\s+(?:or\s+replace\s+)?(?:database|schema)\b"""
)
_QUALIFIER = re.compile(r"""(?:`([^`]+)`|"([^"]+)"|(?<![\w$])([\w$]++))\s*\.""")
# Characters enough for a name that lies across two chunks.
_OVERLAP = 200


class Sticking:
    """Asks the server once, and again only after a file that may have changed the answer."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.in_database: bool | None = None
        self.others: set[str] = set()

    def is_possible(self, program: Program) -> bool:
        writes = Effect.DATA in program.effects
        if writes and self.in_database is None:
            self.in_database = self._ask()
        if self.in_database is False and any(map(self._is_suspect, _texts(program))):
            self.in_database = None
        return writes and self.in_database is not False

    def _ask(self) -> bool:
        if self.session.value(_ANY_SUCH_TABLE) or not self.session.value(_SEES_ALL):
            return True
        self.others = {as_text(name).lower() for (name,) in self.session.query(_OTHER_DATABASES)}
        return any(text is None or self._is_suspect(text) for text in read_definitions(self.session))

    def _is_suspect(self, text: str) -> bool:
        text = text.lower()
        if _OPENS_A_WAY.search(text):
            return True
        mentioned = {name for name in self.others if name in text} if "." in text else set()
        return bool(mentioned) and not mentioned.isdisjoint(map("".join, _QUALIFIER.findall(text)))


def _texts(program: Program) -> Iterator[str]:
    if program.kept is not None:
        # What is written to a temporary table goes with the session.
        yield from (step.code for step in program.kept if Effect.TEMPORARY not in step.effects)
        return
    # Searching a large file, comments and all, is many times faster than splitting it once more.
    before = ""
    for chunk in program.migration.chunks():
        yield before + chunk
        before = chunk[-_OVERLAP:]


def read_definitions(session: Session) -> list[str | None]:
    """The text of each trigger, view and routine. None for one that this login may not read."""
    return [as_text(text) if text else None for (text,) in session.query(_DEFINITIONS)]
