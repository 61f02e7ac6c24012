"""What to apply, from the files and what the database has recorded."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from ..errors import HistoryError
from ..plural import count
from .folder import Folder, Script
from .version import Version

# The checksums of a file as `new` makes it, and as an editor may save it.
_EMPTY = (sha256(b"").hexdigest(), sha256(b"\n").hexdigest())


def is_blank(script: Script) -> bool:
    return all(chunk.isspace() for chunk in script.chunks())


class Record(NamedTuple):
    """A recorded file. `order` counts up as files are applied; `earlier` holds its former checksums."""

    key: str
    order: int
    checksum: str
    earlier: str | None
    file: str
    kind: str

    def knows(self, script: Script) -> bool:
        return script.checksum == self.checksum or script.checksum in (self.earlier or "")


class Plan(NamedTuple):
    """`late` are the pending files older than the newest applied; `ahead` were applied by a later release.

    `unrun` are those of the `edited` that were empty when they were recorded, and have text now. `different` have
    neither the text nor the name of the file that was applied under their version, whose record comes with them.
    """

    pending: list[Script]
    late: list[Script]
    edited: list[Script]
    missing: list[Record]
    ahead: list[Record]
    unrun: list[Script]
    different: list[tuple[Script, Record]]
    folder_is_empty: bool = False

    @classmethod
    def make(cls, folder: Folder, records: Mapping[str, Record]) -> Plan:
        if not folder.versioned and not folder.repeatable:
            # No release is that far behind: the folder was left out of a build, or is the wrong one.
            return cls([], [], [], sorted(records.values(), key=lambda record: record.order), [], [], [], True)
        others = dict(records)
        pending: list[Script] = []
        edited, unrun, different, late_count, last_order = [], [], [], 0, 0
        for script in folder.versioned.values():
            if record := others.pop(script.key, None):
                late_count, last_order = len(pending), max(last_order, record.order)
                if record.knows(script):
                    continue
                if record.file != script.name:
                    different.append((script, record))
                    continue
                edited.append(script)
                if record.checksum in _EMPTY and not record.earlier and not is_blank(script):
                    unrun.append(script)
            else:
                pending.append(script)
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

    def up_to(self, version: Version | None) -> list[Script]:
        return [script for script in self.pending if not version or (script.version or version) <= version]

    def check(self, *, out_of_order: bool) -> None:
        """Raises HistoryError, with every offender, if the files and the records disagree."""
        if self.folder_is_empty and self.missing:
            raise HistoryError(
                f"the migrations folder has no files, but {count(len(self.missing), 'file')} ran on this database",
                hint="check the `dir` setting, and that the files are part of this build",
            )
        late = [] if out_of_order else self.late
        edited = [script for script in self.edited if script not in self.unrun]
        problems = [
            *(
                f"{script.name} is a different file from {record.file}, which was applied as {record.key}"
                for script, record in self.different
            ),
            *(f"{script.name} was edited after it was applied" for script in edited),
            *(f"{script.name} was empty when it was applied, so none of its SQL has run" for script in self.unrun),
            *(f"{record.file} was applied as {record.key}, but is not in the folder" for record in self.missing),
            *(f"{script.name} is pending, but older than the newest applied file" for script in late),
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

    def due(self, folder: Folder, records: Mapping[str, Record], *, revert: bool) -> list[Script]:
        """The repeatable files to run once nothing is pending. A former definition comes back only with `revert`."""

        def is_due(script: Script) -> bool:
            record = records.get(script.key)
            if record and script.checksum == record.checksum:
                return record.kind == "partial"
            return revert or not (record and record.knows(script))

        return [] if self.ahead else [script for script in folder.repeatable if is_due(script)]
