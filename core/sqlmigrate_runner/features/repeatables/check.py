"""A file that removes what a repeatable file made, or built on, makes that file due again.

The mark commits with the file's own row, so it outlasts a run that is killed or held before the repeatable file's turn.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ...engine.attempts import Attempts
from ...engine.check import Check
from ...errors import FileError
from ...migrations.survey import survey

if TYPE_CHECKING:
    from ...database.drivers import Row
    from ...migrations.migration import Migration
    from ...migrations.program import Program
    from .definitions import Definitions, Removal


class Repeatables(Check):
    removal: Removal | None = None
    # The server's objects before the file, where it may drop more than it names and they can be listed.
    objects: set[Row] | None = None

    def before_run(self, migrations: list[Migration]) -> None:
        self.migrations = migrations
        self.attempts = Attempts(self.session).read() if self.history.repeatables.records else {}

    def before_file(self, program: Program) -> None:
        self.removal = self.objects = None
        self.lost: list[Migration] = []
        if not self._settled_after(program.migration):
            return
        from ...engine.recovery import is_unchanged
        from .definitions import removal_by

        self.removal = removal_by(program)
        if earlier := self.attempts.get(program.migration.key):
            # What that attempt dropped has gone already, so the server cannot show it going.
            if not is_unchanged(program, earlier):
                self.removal = self.removal._replace(is_blind=True)
        elif self.removal.may_spread and not self.dry_run:
            self.objects = self._list_objects()

    def before_commit(self, program: Program) -> None:
        if not self.removal:
            return
        names, is_blind = self.removal.names, self.removal.is_blind
        if self.objects is not None:
            gone = self.objects - (self._list_objects() or set())
            names, is_blind = names | {str(name).lower() for name, _ in gone}, False
        self.lost = self._resting_on(names, program.migration, anything=is_blind)
        for migration in self.lost:
            self.history.repeatables.unsettle(migration)

    def after_file(self, program: Program) -> None:
        if self.dry_run and self.removal:
            self._foresee(program.migration, self.removal)
        elif self.lost:
            self.history.note_due_again(self.lost)

    def _foresee(self, migration: Migration, removal: Removal) -> None:
        history = self.history
        history.note_due_again(self._resting_on(removal.names, migration, anything=False))
        # The dry run is going through this list.
        done = self.migrations[: self.migrations.index(migration) + 1]
        self.migrations[len(done) :] = [each for each in history.due() if each not in done]
        if removal.is_blind and self._resting_on(set(), migration, anything=True):
            self.session.reporter.notice(
                f"{migration.name} may drop more than it names. "
                "Any repeatable file that made such a thing will run again."
            )

    def _settled_after(self, migration: Migration) -> list[Migration]:
        """The repeatable files that a new database gets after this one, and that this database has had."""
        records, later = self.history.repeatables.records, self.history.folder.repeatable
        if migration.version is None:
            later = later[later.index(migration) + 1 :]
        return [each for each in later if each.key in records and records[each.key].kind != "partial"]

    def _resting_on(self, names: set[str], migration: Migration, *, anything: bool) -> list[Migration]:
        if not names and not anything:
            return []
        return [
            each
            for each in self._settled_after(migration)
            if (made := self._definitions.get(each.key)) and (anything or any(map(made.rest_on, names)))
        ]

    @cached_property
    def _definitions(self) -> dict[str, Definitions]:
        """Of the repeatable files that define anything."""
        from ...engine.reading import reader_for
        from .definitions import Definitions

        found, reader = {}, reader_for(self.session)
        for migration in self.history.folder.repeatable:
            # A file that must not run is refused in its turn.
            with suppress(FileError):
                found[migration.key] = Definitions(survey(migration, reader))
        return {key: definitions for key, definitions in found.items() if definitions.words}

    def _list_objects(self) -> set[Row] | None:
        from .dialects import OBJECTS

        query = OBJECTS.get(self.session.dialect.family)
        return {tuple(row) for row in self.session.query(query)} if query else None
