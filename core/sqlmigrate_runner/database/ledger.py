"""The version table, and its twin for repeatable files."""

from __future__ import annotations

import os
import socket
import time

from ..errors import DatabaseError, HistoryError
from ..migrations.migration import Migration
from ..migrations.plan import Record
from .session import Session

# Each version row carries it. An earlier runner refuses a higher one, even when its app only starts, so raise it only
# for a row that such a runner must not get past. `upgrades` has the way to change a table without that.
FORMAT = 1
_COLUMNS = """
    version {key} NOT NULL PRIMARY KEY,
    applied_order {number} NOT NULL UNIQUE,
    checksum varchar(64) NOT NULL,
    earlier_checksums {text},
    filename {text} NOT NULL,
    kind varchar(20) NOT NULL,
    applied_at varchar(32) NOT NULL,
    duration_ms {number} NOT NULL,
    applied_by {text} NOT NULL,
    format_version {number} NOT NULL
"""


def now() -> str:
    """The time as the runner's tables hold it: ISO 8601, in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def whoami() -> str:
    user = os.environ.get("USER") or os.environ.get("USERNAME")
    name = f"{socket.gethostname()} (process {os.getpid()})"
    if user:
        name = f"{user}@{name}"
    return name.encode(errors="replace").decode()


class Ledger:
    """`records` is what `read` found, plus what has been noted since."""

    def __init__(self, session: Session, suffix: str = "") -> None:
        self.session, self.suffix, self.table = session, suffix, session.table(suffix)
        self.records: dict[str, Record] = {}
        self.last_order = 0
        self.author = whoami()
        self.files_schema = None
        if session.dialect.files_schema:
            from .files_schema import FilesSchema

            self.files_schema = FilesSchema(session, session.dialect.files_schema)

    def create(self) -> None:
        self.session.create_table(self.suffix, _COLUMNS)
        if self.files_schema:
            self.files_schema.prepare()

    def read(self) -> dict[str, Record]:
        """Empty where the table is missing. Later calls fetch only what is new."""
        if not self.session.has_table(self.suffix):
            return self.records
        columns = "version, applied_order, checksum, earlier_checksums, filename, kind, format_version"
        try:
            rows = self.session.query(f"SELECT {columns} FROM {self.table} WHERE applied_order > {self.last_order}")
        except DatabaseError as error:
            if not error.connection_lost:
                error.hint = f"check that this login may read {self.table}, and that it is not another tool's table"
            raise
        for row in rows:
            if row[-1] > FORMAT:
                raise HistoryError(
                    f"{self.table} has format {row[-1]}, and this release knows only up to {FORMAT}",
                    hint="upgrade sqlmigrate-runner",
                )
            self.note(Record._make(row[:-1]))
        if rows and self.files_schema:
            self.files_schema.check()
        return self.records

    def note(self, record: Record) -> None:
        self.records[record.key] = record
        self.last_order = max(self.last_order, record.order)

    def has_moved(self) -> bool:
        """Whether another runner has recorded something since we last looked."""
        before = self.last_order
        self.read()
        return self.last_order != before

    def details(self) -> dict[str, tuple[str, int, str]]:
        """When each file was applied, in how many milliseconds, and by whom."""
        sql = f"SELECT version, applied_at, duration_ms, applied_by FROM {self.table}"
        rows = self.session.query(sql) if self.session.has_table(self.suffix) else []
        return {key: (when, milliseconds, who) for key, when, milliseconds, who in rows}

    def write(self, migration: Migration, seconds: float = 0, kind: str = "applied") -> Record:
        """Adds the file's row to the open transaction. `note` the result once that has committed."""
        session, former = self.session, self.records.get(migration.key)
        session.lock.verify()
        if self.files_schema:
            self.files_schema.record()
        if former:
            session.send(f"DELETE FROM {self.table} WHERE version = ?", [migration.key])
        record = Record(migration.key, self.last_order + 1, migration.checksum, _earlier(former), migration.name, kind)
        session.send(
            f"INSERT INTO {self.table} (version, applied_order, checksum, earlier_checksums, filename, kind, "
            "applied_at, applied_by, duration_ms, format_version) VALUES (?, ?, ?, ?, ?, ?, ?, ?, "
            f"{round(seconds * 1000)} + {session.dialect.batch_milliseconds}, {FORMAT})",
            [*record, now(), self.author],
        )
        return record

    def accept(self, migration: Migration) -> None:
        """Records an edited file's checksum. The former one stays valid, for releases that still carry it."""
        self.session.lock.verify()
        sql = f"UPDATE {self.table} SET checksum = ?, earlier_checksums = ? WHERE version = ?"
        self.session.send(sql, [migration.checksum, _earlier(self.records[migration.key]), migration.key])

    def unsettle(self, migration: Migration) -> None:
        """Notes that a repeatable file is about to be replaced in steps, so that its last text is due if that fails."""
        self.session.query(f"UPDATE {self.table} SET kind = 'partial' WHERE version = ?", [migration.key])

    def holds(self, key: str, checksum: str) -> bool:
        """Whether a row that we wrote did commit."""
        sql = f"SELECT checksum, applied_by FROM {self.table} WHERE version = ? AND kind <> 'partial'"
        return [tuple(row) for row in self.session.query(sql, [key])] == [(checksum, self.author)]

    def make_durable(self, record: Record) -> None:
        """Waits for lazy commits to reach the disk. A commit that writes no row would not."""
        with self.session.transaction():
            self.session.send(f"UPDATE {self.table} SET kind = kind WHERE applied_order = {record.order}")


def _earlier(record: Record | None) -> str | None:
    """The checksums that stay valid once this record is replaced."""
    if record is None:
        return None
    return " ".join(dict.fromkeys([*(record.earlier or "").split(), record.checksum]))
