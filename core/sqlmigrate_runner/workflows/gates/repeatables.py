"""A file that removes what a repeatable file made, or built on, makes that file due again.

The mark commits with the file's own row, so it outlasts a run that is killed or held before the repeatable file's turn.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ...database.attempts import Attempts
from ...errors import FileError, Unsupported
from . import Gate

if TYPE_CHECKING:
    from ...database.drivers import Row
    from ...scripts.definitions import Definitions, Removal
    from ...scripts.folder import Script
    from ...scripts.program import Program


class Repeatables(Gate):
    order = 80
    removal: Removal | None = None
    # The server's objects before the file, where it may drop more than it names and they can be listed.
    objects: set[Row] | None = None

    def before_run(self, scripts: list[Script]) -> None:
        self.scripts = scripts
        self.attempts = Attempts(self.session).read() if self.history.repeatables.records else {}

    def before_file(self, program: Program) -> None:
        self.removal = self.objects = None
        self.lost: list[Script] = []
        if not self._settled_after(program.script):
            return
        from ...scripts.definitions import removal_by
        from ..recovery import is_unchanged

        self.removal = removal_by(program)
        if earlier := self.attempts.get(program.script.key):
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
        self.lost = self._resting_on(names, program.script, anything=is_blind)
        for script in self.lost:
            self.history.repeatables.unsettle(script)

    def after_file(self, program: Program) -> None:
        if self.dry_run and self.removal:
            self._foresee(program.script, self.removal)
        elif self.lost:
            self.history.note_due_again(self.lost)

    def _foresee(self, script: Script, removal: Removal) -> None:
        history = self.history
        history.note_due_again(self._resting_on(removal.names, script, anything=False))
        # The dry run is going through this list.
        done = self.scripts[: self.scripts.index(script) + 1]
        self.scripts[len(done) :] = [each for each in history.due() if each not in done]
        if removal.is_blind and self._resting_on(set(), script, anything=True):
            self.session.reporter.notice(
                f"{script.name} may drop more than it names. Any repeatable file that made such a thing will run again."
            )

    def _settled_after(self, script: Script) -> list[Script]:
        """The repeatable files that a new database gets after this one, and that this database has had."""
        records, later = self.history.repeatables.records, self.history.folder.repeatable
        if script.version is None:
            later = later[later.index(script) + 1 :]
        return [each for each in later if each.key in records and records[each.key].kind != "partial"]

    def _resting_on(self, names: set[str], script: Script, *, anything: bool) -> list[Script]:
        if not names and not anything:
            return []
        return [
            each
            for each in self._settled_after(script)
            if (made := self._definitions.get(each.key)) and (anything or any(map(made.rest_on, names)))
        ]

    @cached_property
    def _definitions(self) -> dict[str, Definitions]:
        """Of the repeatable files that define anything."""
        from ...scripts.definitions import Definitions
        from ..reading import reader_for

        found, reader = {}, reader_for(self.session)
        for script in self.history.folder.repeatable:
            # A file that must not run is refused in its turn.
            with suppress(FileError):
                found[script.key] = Definitions(reader.read(script))
        return {key: definitions for key, definitions in found.items() if definitions.text}

    def _list_objects(self) -> set[Row] | None:
        try:
            query = self.session.dialect.part("objects").QUERY
        except Unsupported:
            return None
        return {tuple(row) for row in self.session.query(query)}


GATE = Repeatables
