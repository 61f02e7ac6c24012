"""Session state on MySQL and MariaDB."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NotRequired, TypedDict, cast

from ....errors import DatabaseError
from ....migrations.program import Program
from ....sql.effects import Effect
from ....sql.step import Step
from ...session import Session
from ...session_state import SavedValues, State
from . import as_text
from .language import LANGUAGE
from .sticking import Sticking, read_definitions

# Variables that move by themselves, or that the runner is in charge of.
_UNSETTLED = frozenset(
    "autocommit character_set_database collation_database error_count gtid_seq_no identity in_transaction insert_id "
    "last_gtid last_insert_id lock_wait_timeout pseudo_thread_id rand_seed1 rand_seed2 statement_id timestamp "
    "warning_count original_commit_timestamp".split()
)
# A global or read-only variable that moved meanwhile.
_NOT_OURS = ("1229", "1238", "1621")
_NOT_IN_A_TRANSACTION = ("1568", "1679", "1685", "1694", "1766", "1929", "1953")
_ACQUIRES = re.compile(r"(?i)^PREPARE (\w+)|\bGET_LOCK ?\( ?('[^'\\]*')")
_NAMES_BINARY = re.compile(r"(?i)\bNAMES\s+'?binary\b'?(?:\s+COLLATE\s+'?binary\b'?)?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


class _Saved(TypedDict):
    # LAST_INSERT_ID().
    id: int
    variables: dict[str, list[str]]
    # Only release 0.1.0 stored these.
    role: NotRequired[str | None]
    settings: NotRequired[dict[str, str]]


class MySQLState(State):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.host: dict[str, str] = {}
        self.host_variables: dict[str, list[str]] = {}
        self.role: str | None = None
        self.dirty = False
        self.releases: dict[str, None] = {}
        self.sticking = Sticking(session)

    def prepare(self, program: Program) -> None:
        self.dirty = Effect.SESSION in program.effects
        if self.dirty:
            self.host, self.role = self._settings(), self._role()
        self.host_variables = self._variables(program.variables)

    def text(self, step: Step) -> str:
        text = step.statement.text
        if Effect.SESSION in step.effects:
            self._note_releases(step)
        if Effect.ENCODING in step.effects:
            # mysqlclient would decode every answer by that name. Strings come out as the same bytes either way.
            return _NAMES_BINARY.sub("NAMES utf8mb4, character_set_connection = binary", text)
        if Effect.AUTOCOMMITS in step.effects and Effect.SCHEMA not in step.effects:
            # While any table is locked, only locked ones can be written, and progress must be.
            lock_ours = f"{self.session.table('_attempts')} WRITE, "
            return re.sub(r"(?i)\bLOCK\s+TABLES?\b\s*", lambda match: f"{match[0]} {lock_ours}", text, count=1)
        return text

    def _note_releases(self, step: Step) -> None:
        for prepared, lock in _ACQUIRES.findall(step.code):
            if prepared:
                # Preparing it once more means that dropping it cannot fail.
                self.releases |= dict.fromkeys([f"PREPARE {prepared} FROM 'DO 0'", f"DROP PREPARE {prepared}"])
            else:
                self.releases[f"DO RELEASE_LOCK({lock})"] = None

    def writes_may_stick(self, program: Program) -> bool:
        return self.sticking.is_possible(program)

    def leave(self, program: Program) -> None:
        self._restore(program, tolerate=_NOT_OURS + _NOT_IN_A_TRANSACTION)

    def finish(self, program: Program, *, failed: bool) -> None:
        self._restore(program, tolerate=_NOT_OURS)

    def _restore(self, program: Program, tolerate: tuple[str, ...]) -> None:
        session = self.session
        self._assign(self.host_variables)
        self.host_variables = {}
        if not self.dirty:
            return
        session.send("SET NAMES utf8mb4, sql_select_limit = DEFAULT, timestamp = DEFAULT")
        if Effect.REPLAY in program.effects:
            session.send("UNLOCK TABLES")
        for statement in (*self.releases, *(f"DROP TEMPORARY TABLE IF EXISTS {t}" for t in program.temporary)):
            session.send(statement)
        self.releases = {}
        if self._role() != self.role:
            self._set_role(self.role)
        self.dirty = False
        for name in self._changed(self.host):
            try:
                self._set(name, self.host[name])
            except DatabaseError as error:
                if error.code not in tolerate:
                    raise
                self.dirty |= error.code in _NOT_IN_A_TRANSACTION

    def _changed(self, base: dict[str, str]) -> dict[str, str]:
        """In alphabetical order, which sets a character set before its collation."""
        return {name: value for name, value in sorted(self._settings().items()) if value != base.get(name, value)}

    def _role(self) -> str | None:
        role = self.session.value("SELECT CURRENT_ROLE() LIMIT 1")
        return role and as_text(role)

    def _set_role(self, role: str | None) -> None:
        # MySQL lists its roles quoted, as `name`@`host`.
        listed = re.fullmatch(r"NONE|(?:`[^`]*`@`[^`]*`,?)+", role or "NONE")
        self.session.send(f"SET ROLE {listed[0] if listed else self.session.dialect.quote(role or '')}")

    def _settings(self) -> dict[str, str]:
        rows = ((as_text(name), as_text(value or "")) for name, value in self.session.query("SHOW SESSION VARIABLES"))
        return {name: value for name, value in rows if name not in _UNSETTLED}

    def _set(self, name: str, value: str) -> None:
        if _NUMBER.fullmatch(value or ""):
            self.session.send(f"SET SESSION {name} = {value}")
        else:
            self.session.send(f"SET SESSION {name} = ?", [value or None if name == "character_set_results" else value])
            # Callers tolerate some errors, so this one must not surface with a later statement.
            self.session.flush()

    def begin_saving(self, program: Program) -> None:
        if self.session.settings.session_sql:
            self.base = self.read(program)
        else:
            self.base = {**self.host, "role": self.role, **_by_name(self.host_variables)}

    def read(self, program: Program) -> dict[str, str | None]:
        settings = {**self._settings(), "role": self._role()} if self.dirty else {}
        return {**settings, **_by_name(self._variables(program.variables))}

    def save(self, program: Program, changed: dict[str, str | None]) -> SavedValues | None:
        numbers = {name: value.split() for name, value in changed.items() if value and value.startswith("number ")}
        return {
            "id": self.session.value("SELECT LAST_INSERT_ID() LIMIT 1"),
            "variables": {name[1:]: numbers[name] for name in self.not_from_text(program, numbers) if name[0] == "@"},
        }

    def is_own(self, name: str) -> bool:
        # Such as the position in the binary log, which moves with every commit.
        try:
            if name in self.host:
                self.session.query(f"SET SESSION {name} = @@SESSION.{name}")
        except DatabaseError as error:
            if error.connection_lost:
                raise
            return error.code not in _NOT_OURS
        return True

    def is_read_unseen(self, variable: str) -> bool:
        name = variable.removeprefix("@")
        texts = read_definitions(self.session)
        return any(text is None or name in map(str.lower, LANGUAGE.variable.findall(text)) for text in texts)

    def load(self, saved: SavedValues) -> None:
        values = cast("_Saved", saved)
        self._assign(values["variables"])
        self.session.send(f"DO LAST_INSERT_ID({int(values['id'])})")
        if "role" in values:
            self._set_role(values["role"])
        for name, value in values.get("settings", {}).items():
            try:
                if name in self.host:
                    self._set(name, value)
            except DatabaseError as error:
                if error.code not in _NOT_OURS:
                    raise

    def _variables(self, names: Iterable[str]) -> dict[str, list[str]]:
        """User variables as [type, text], in a form that no character set or sql_mode can alter."""
        names = sorted(names)
        if not names:
            return {}
        columns = (f"@`{n}`, COLLATION(@`{n}`), HEX(CONCAT(@`{n}`))" for n in names)
        [row] = self.session.query(f"SELECT {', '.join(columns)} LIMIT 1")
        found = {}
        for name, value, collation, digits in zip(names, row[::3], row[1::3], row[2::3], strict=True):
            if value is None or isinstance(value, int | float | Decimal):
                found[name] = ["number", "NULL" if value is None else str(value)]
            else:
                found[name] = [as_text(collation), as_text(digits)]
        return found

    def _assign(self, variables: dict[str, list[str]]) -> None:
        def literal(kind: str, text: str) -> str:
            if kind == "number":
                return text if _NUMBER.fullmatch(text) else "NULL"
            collation = self.session.dialect.quote(kind)
            charset = re.sub(r"\W", "", kind.partition("_")[0])
            return f"_{charset} X'{bytes.fromhex(text).hex()}' COLLATE {collation}"

        if variables:
            quote = self.session.dialect.quote
            self.session.send("SET " + ", ".join(f"@{quote(n)} = {literal(*v)}" for n, v in variables.items()))


def _by_name(variables: dict[str, list[str]]) -> dict[str, str]:
    # Without the collation, in which drivers differ.
    return {f"@{name}": f"number {text}" if kind == "number" else text for name, (kind, text) in variables.items()}


def looks_back(step: Step) -> bool:
    """Whether it asks about the statement before it, so that nothing may be sent in between."""
    return re.search(r"(?i)\b(?:ROW_COUNT|FOUND_ROWS) ?\(", step.code) is not None


STATE = MySQLState
