"""Whether a file might write to a table without transactions, such as MyISAM's. In doubt, it might."""

from __future__ import annotations

import re

from ....scripts.effects import Does
from ....scripts.program import Program, Step
from ...session import Session
from . import as_text

# They answer in bytes and with a LIMIT, whatever names and sql_select_limit the session has.
_ANY_SUCH_TABLE = """
SELECT 1 FROM information_schema.engines WHERE transactions = 'NO' AND (engine = @@default_storage_engine
    OR engine IN (SELECT engine FROM information_schema.tables WHERE table_schema = DATABASE())) LIMIT 1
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
    r"(?i)(?:\b|_)ENGINE\b(?![\s=:'\"`]*InnoDB\b)|\bEXECUTE\b|\bCREATE (?:OR REPLACE )?(?:DATABASE|SCHEMA)\b"
)
_QUALIFIER = re.compile(r"""(?:`([^`]+)`|"([^"]+)"|(?<![\w$])([\w$]++))\s*\.""")


class Sticking:
    """Asks the server once, and again only after a file that may have changed the answer."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.in_database: bool | None = None
        self.others: set[str] = set()

    def is_possible(self, program: Program) -> bool:
        writes = Does.DATA in program.does
        if writes and self.in_database is None:
            self.in_database = self._ask()
        if self.in_database is False and any(map(self._may_reach_one, program.steps())):
            self.in_database = None
        return writes and self.in_database is not False

    def _ask(self) -> bool:
        if self.session.value(_ANY_SUCH_TABLE):
            return True
        self.others = {as_text(name).lower() for (name,) in self.session.query(_OTHER_DATABASES)}
        return any(text is None or self._is_suspect(text) for text in read_definitions(self.session))

    def _may_reach_one(self, step: Step) -> bool:
        # What is written to a temporary table goes with the session.
        return Does.TEMPORARY not in step.does and self._is_suspect(step.code)

    def _is_suspect(self, code: str) -> bool:
        qualifiers = ("".join(groups).lower() for groups in _QUALIFIER.findall(code))
        return _OPENS_A_WAY.search(code) is not None or not self.others.isdisjoint(qualifiers)


def read_definitions(session: Session) -> list[str | None]:
    """The text of each trigger, view and routine. None for one that this login may not read."""
    return [as_text(text) if text else None for (text,) in session.query(_DEFINITIONS)]
