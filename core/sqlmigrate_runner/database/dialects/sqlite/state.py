"""SQLite's connection state, and foreign keys during a table rebuild."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from ....errors import DatabaseError, Place, StatementError, cleaning_up
from ....migrations.program import Program
from ....plural import count
from ....sql.effects import Effect
from ....sql.step import Step
from ....sql.syntax import NAME
from ...session import Session
from ...session_state import SavedValues, State
from .layout import take_effect

# The pragmas that belong to the connection, by when they can be put back.
_ANY_TIME = frozenset(
    "analysis_limit automatic_index cache_size cache_spill case_sensitive_like cell_size_check checkpoint_fullfsync "
    "count_changes full_column_names fullfsync ignore_check_constraints journal_size_limit legacy_alter_table "
    "max_page_count mmap_size query_only read_uncommitted recursive_triggers reverse_unordered_selects secure_delete "
    "short_column_names threads trusted_schema wal_autocheckpoint writable_schema".split()
)
_AFTERWARDS = frozenset(("foreign_keys", "synchronous", "temp_store", "journal_mode", "locking_mode"))
_ON = re.compile(r"(?i)[=(] ?['\"]?(?:on|1|true|yes)\b")
_TEMPORARY = "SELECT type, name FROM sqlite_temp_master WHERE name NOT LIKE 'sqlite%'"


class SQLiteState(State):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.pragmas: dict[str, object] = {}
        self.temporary: set[tuple[str, str]] = set()
        self.attached: set[str] = set()
        self.orphans: Counter[tuple[str, str]] | None = None
        self.unenforced = self.drops = False

    @contextmanager
    def for_run(self) -> Iterator[None]:
        # Keeping the journal between commits is as safe as deleting it each time, and spares the file system.
        if self._pragma("main.journal_mode") != "delete":
            yield
            return
        self._pragma("main.journal_mode = persist")
        with cleaning_up(self._stop_persisting):
            yield

    def _stop_persisting(self) -> None:
        if self._pragma("main.journal_mode") == "persist":
            self._pragma("main.journal_mode = delete")

    def prepare(self, program: Program) -> None:
        session = self.session
        names = program.variables & (_ANY_TIME | _AFTERWARDS)
        self.drops = drops = self._may_drop_a_parent(program)
        self.pragmas = {name: self._pragma(name) for name in names}
        if drops:
            self.pragmas["foreign_keys"] = self._pragma("foreign_keys")
        # The pragma does nothing in a transaction. Dropping a table with it on deletes the rows that cascade from it.
        self.unenforced, self.orphans = drops, None
        if program.transactional:
            for step in program.early:
                session.send(step.statement.text, origin=step)
        if program.transactional and "foreign_keys" in names:
            # One transaction cannot have them both on and off. Off loses no rows, and is checked afterwards.
            late = (step.code for step in program.late if "foreign_keys" in step.code.lower())
            self.unenforced |= not self._pragma("foreign_keys") or any(not _ON.search(code) for code in late)
        if self.unenforced:
            session.send("PRAGMA foreign_keys = OFF")
        if Effect.SESSION in program.effects:
            self.attached = self._attached()
        if Effect.TEMPORARY in program.effects:
            self.temporary = set(session.query(_TEMPORARY))

    def _may_drop_a_parent(self, program: Program) -> bool:
        """False where only scratch tables go, so that the file's intended cascades can still happen."""
        if not program.drops:
            return False
        schema = self.session.query("SELECT sql FROM sqlite_master WHERE sql LIKE '%references%'")
        own = (step.code for step in program.steps() if Effect.SCHEMA in step.effects)
        text = " ".join([*(sql for (sql,) in schema), *own]).lower()
        parents = " ".join(re.findall(rf"\breferences\s*({NAME}|'[^']*')", text))
        # A comment after REFERENCES could hide the name.
        return bool(re.search(r"rename|references\s*[-/]", text)) or any(
            (step.table or "") in parents for step in program.drops
        )

    def enter(self, program: Program) -> None:
        # A dump brings its own orphans, if it has any.
        self.orphans = self._orphans() if self.unenforced and self._children() else None

    def text(self, step: Step) -> str:
        keep_off = self.drops and Effect.EARLY in step.effects and "foreign_keys" in step.code.lower()
        return "PRAGMA foreign_keys = OFF" if keep_off else step.statement.text

    def after(self, step: Step) -> None:
        if Effect.LAYOUT in step.effects:
            take_effect(self.session, step)

    def save(self, program: Program, changed: dict[str, str | None]) -> SavedValues | None:
        return None if self.orphans is None else {"orphans": [[*key, count] for key, count in self.orphans.items()]}

    def load(self, saved: SavedValues) -> None:
        orphans = cast("dict[str, list[tuple[str, str, int]]]", saved)["orphans"]
        self.orphans = Counter({(child, parent): rows for child, parent, rows in orphans})

    def leave(self, program: Program) -> None:
        self._restore(program, _ANY_TIME)
        if self.orphans is None:
            return
        after = self._orphans()
        if (new := after - self.orphans) and after.total() > self.orphans.total():
            raise StatementError(
                "the file leaves rows whose foreign key points at nothing",
                place=Place(program.migration.name),
                details=[
                    f"{child} has {count(rows, 'row')} with no parent in {parent}"
                    for (child, parent), rows in new.items()
                ],
                hint="foreign keys are off in a file that drops a table or asks for it, so nothing cascades: "
                "delete or copy those rows in the file itself",
            )

    def finish(self, program: Program, *, failed: bool) -> None:
        self._restore(program, _ANY_TIME | _AFTERWARDS)
        if Effect.SESSION in program.effects:
            for name in self._attached() - self.attached:
                self.session.send(f"DETACH {self.session.dialect.quote(name)}")

    def _restore(self, program: Program, names: frozenset[str]) -> None:
        session = self.session
        for name in names & self.pragmas.keys():
            before, now = self.pragmas[name], self._pragma(name)
            # Entering or leaving WAL mode is a change to the database, not to the connection.
            if now != before and "wal" not in (before, now):
                session.query(f"PRAGMA {name} = {before}")
        if "writable_schema" in self.pragmas and not session.driver.in_transaction():
            # Makes the connection see the virtual tables that a dump wrote straight into the schema.
            session.query("PRAGMA writable_schema = RESET")
        if Effect.TEMPORARY in program.effects:
            for kind, name in set(session.query(_TEMPORARY)) - self.temporary:
                session.send(f"DROP {kind} IF EXISTS temp.{session.dialect.quote(name)}")

    def _pragma(self, name: str) -> object:
        return self.session.value("SELECT 'a' NOT LIKE 'A'" if name == "case_sensitive_like" else f"PRAGMA {name}")

    def _attached(self) -> set[str]:
        return {row[1] for row in self.session.query("PRAGMA database_list")} - {"temp"}

    def _children(self) -> list[str]:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%references%'"
        return [name for (name,) in self.session.query(sql)]

    def _orphans(self) -> Counter[tuple[str, str]]:
        found: Counter[tuple[str, str]] = Counter()
        for child in self._children():
            try:
                rows = self.session.query(
                    "SELECT parent, count(*) FROM pragma_foreign_key_check(?) GROUP BY 1", [child]
                )
            except DatabaseError as error:
                if "foreign key mismatch" not in error.message:
                    raise
                rows = [("a key that it cannot check", 1)]
            found.update({(child, parent): count for parent, count in rows})
        return found


STATE = SQLiteState
