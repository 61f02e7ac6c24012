"""Where a database stands against a folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..migrations.version import Version
from .attempts import Attempts
from .check import Check, Sections
from .history import History


@dataclass(frozen=True)
class FileStatus:
    """`state` is applied, pending, partial, out-of-order, edited, different, missing or ahead."""

    version: str | None
    file: str
    state: str
    applied_at: str | None = None
    duration_ms: int | None = None
    applied_by: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Status:
    files: list[FileStatus]
    warnings: list[str]
    # What backfills, renames and the like have to say, by topic.
    sections: Sections

    @property
    def problems(self) -> list[FileStatus]:
        return [file for file in self.files if file.state in ("edited", "different", "missing", "out-of-order")]

    @property
    def pending(self) -> list[FileStatus]:
        return [file for file in self.files if file.state in ("pending", "partial")]

    @property
    def work_remains(self) -> bool:
        return bool(self.pending) or any(item.get("remains") for items in self.sections.values() for item in items)


def read_status(history: History, checks: Sequence[Check]) -> Status:
    session, folder, plan = history.session, history.folder, history.plan()
    attempts = Attempts(session).read()
    due = plan.due(folder, history.repeatables.records, revert=True)
    states = {migration.key: "pending" for migration in (*plan.pending, *due)}
    states |= {key: "partial" for key in attempts if key in states}
    states |= {migration.key: "out-of-order" for migration in plan.late if not session.settings.out_of_order}
    states |= {migration.key: "edited" for migration in plan.edited}
    states |= {migration.key: "different" for migration, _ in plan.different}
    states |= {record.key: "missing" for record in plan.missing} | {record.key: "ahead" for record in plan.ahead}
    details = history.versions.details() | history.repeatables.details()

    def describe(version: Version | None, key: str, name: str) -> FileStatus:
        record = history.versions.records.get(key)
        kind = record.kind if record and record.kind != "applied" else None
        note = str(attempts[key]) if key in attempts else kind
        when, milliseconds, who = details.get(key, (None, None, None))
        state = states.get(key, "applied" if key in details else "pending")
        if record and state == "different":
            note = f"{record.file} was applied as {key}"
        return FileStatus(key if version else None, name, state, when, milliseconds, who, note)

    versioned = [(version, migration.key, migration.name) for version, migration in folder.versioned.items()]
    absent = [record for record in (*plan.missing, *plan.ahead) if record.key in history.versions.records]
    versioned += ((Version.parse(record.key), record.key, record.file) for record in absent)
    files = [describe(*each) for each in sorted(versioned)]
    files += (describe(None, migration.key, migration.name) for migration in folder.repeatable)
    files += (
        describe(None, record.key, record.file) for record in plan.missing if record.key in history.repeatables.records
    )
    return Status(
        files,
        [warning for check in checks for warning in check.warnings()],
        {topic: items for check in checks for topic, items in check.status().items()},
    )
