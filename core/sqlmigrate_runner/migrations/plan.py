"""What to apply, from the files and what the database has recorded."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from ..errors import HistoryError
from ..plural import count
from .folder import Folder
from .migration import Migration
from .version import Version

# The checksums of a file as `new` makes it, and as an editor may save it.
_EMPTY = (sha256(b"").hexdigest(), sha256(b"\n").hexdigest())


def _edit_of(migration: Migration) -> str:
    # A name that is nothing but a version is the same for any file.
    if migration.name.lower().removesuffix(".sql").lstrip("v").replace(".", "").isdecimal():
        return f"{migration.name} was edited after it was applied, or is a different file under the same version"
    return f"{migration.name} was edited after it was applied"


class Record(NamedTuple):
    """A recorded file. `order` counts up as files are applied; `earlier` holds its former checksums."""

    key: str
    order: int
    checksum: str
    earlier: str | None
    file: str
    kind: str

    def knows(self, migration: Migration) -> bool:
        return migration.checksum == self.checksum or migration.checksum in (self.earlier or "")


class Plan(NamedTuple):
    """`late` are the pending files older than the newest applied; `ahead` were applied by a later release.

    `unrun` are those of the `edited` that were empty when they were recorded, and have text now. `different` have
    neither the text nor the name of the file that was applied under their version, whose record comes with them.
    """

    pending: list[Migration]
    late: list[Migration]
    edited: list[Migration]
    missing: list[Record]
    ahead: list[Record]
    unrun: list[Migration]
    different: list[tuple[Migration, Record]]
    folder_is_empty: bool = False

    @classmethod
    def make(cls, folder: Folder, records: Mapping[str, Record]) -> Plan:
        if not folder.versioned and not folder.repeatable:
            # No release is that far behind: the folder was left out of a build, or is the wrong one.
            return cls([], [], [], sorted(records.values(), key=lambda record: record.order), [], [], [], True)
        others = dict(records)
        pending: list[Migration] = []
        edited, unrun, different, late_count, last_order = [], [], [], 0, 0
        for migration in folder.versioned.values():
            if record := others.pop(migration.key, None):
                late_count, last_order = len(pending), max(last_order, record.order)
                if record.knows(migration):
                    continue
                if record.file != migration.name:
                    different.append((migration, record))
                    continue
                edited.append(migration)
                if record.checksum in _EMPTY and not record.earlier and not migration.is_blank():
                    unrun.append(migration)
            else:
                pending.append(migration)
        missing, ahead = [], []
        newest = next(reversed(folder.versioned), None)
        for record in sorted(others.values(), key=lambda record: record.order):
            if newest is None or Version.parse(record.key) > newest:
                ahead.append(record)
                late_count = len(pending)
            elif record.order > last_order and not pending:
                # Applied out of order, after everything that this release knows.
                ahead.append(record)
            else:
                missing.append(record)
        return cls(pending, pending[:late_count], edited, missing, ahead, unrun, different)

    def up_to(self, version: Version | None) -> list[Migration]:
        return [migration for migration in self.pending if not version or (migration.version or version) <= version]

    def check(self, *, out_of_order: bool) -> None:
        """Raises HistoryError, with every offender, if the files and the records disagree."""
        if self.folder_is_empty and self.missing:
            raise HistoryError(
                f"the migrations folder has no files, but {count(len(self.missing), 'file')} ran on this database",
                hint="check the `dir` setting, and that the files are part of this build",
            )
        late = [] if out_of_order else self.late
        edited = [migration for migration in self.edited if migration not in self.unrun]
        problems = [
            *(
                f"{migration.name} is a different file from {record.file}, which was applied as {record.key}"
                for migration, record in self.different
            ),
            *map(_edit_of, edited),
            *(
                f"{migration.name} was empty when it was applied, so none of its SQL has run"
                for migration in self.unrun
            ),
            *(f"{record.file} was applied as {record.key}, but is not in the folder" for record in self.missing),
            *(f"{migration.name} is pending, but older than the newest applied file" for migration in late),
        ]
        cures = (
            (
                self.different,
                "put the applied file back, and give the other a version of its own "
                "(if it is the same file, renamed and edited, give it its former name to accept the edit)",
            ),
            (edited, "undo the edit (or the change of encoding), or accept it without running it: `repair VERSION`"),
            (self.unrun, "move the SQL that has not run to a new file (`new NAME`), and leave the old one empty"),
            (self.missing, "put the missing file back"),
            (late, "give the pending file a newer version, or allow it with --out-of-order"),
        )
        if problems:
            hint = "; ".join(cure for offenders, cure in cures if offenders)
            raise HistoryError("the files disagree with the database's history", details=problems, hint=hint)

    def due(self, folder: Folder, records: Mapping[str, Record], *, revert: bool) -> list[Migration]:
        """The repeatable files to run once nothing is pending. A former definition comes back only with `revert`."""

        def is_due(migration: Migration) -> bool:
            record = records.get(migration.key)
            if record and migration.checksum == record.checksum:
                return record.kind == "partial"
            return revert or not (record and record.knows(migration))

        return [] if self.ahead else [migration for migration in folder.repeatable if is_due(migration)]
