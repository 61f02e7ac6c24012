"""A database's backfills, each with its file."""

from __future__ import annotations

from functools import cached_property

from ...engine.history import History
from ...engine.reading import reader_for
from ...errors import HistoryError
from ...migrations.program import Program
from ...migrations.reader import Reader
from ...migrations.survey import survey
from ...migrations.version import Version
from .job import Job
from .table import BackfillQueue, BackfillRow


class Backlog:
    def __init__(self, history: History) -> None:
        self.history, self.session = history, history.session
        self._jobs: dict[str, Job] = {}

    @cached_property
    def reader(self) -> Reader:
        return reader_for(self.session)

    def read(self) -> list[BackfillRow]:
        """In the order in which they were queued."""
        records, rows = self.history.versions.records, BackfillQueue(self.session).read()
        return sorted((row for row in rows.values() if row.version in records), key=lambda r: records[r.version].order)

    def has_file(self, version: str) -> bool:
        return Version.parse(version) in self.history.folder.versioned

    def job(self, version: str) -> Job:
        if version not in self._jobs:
            migration = self.history.folder.versioned.get(Version.parse(version))
            program = migration and survey(migration, self.reader)
            if not program or not program.directive("backfill"):
                message = f"the folder has no backfill with the version {version}"
                raise HistoryError(message, hint="use the folder of the release that queued it")
            return self.job_of(program)
        return self._jobs[version]

    def job_of(self, program: Program) -> Job:
        job = self._jobs[program.migration.key] = Job(self.session, program)
        return job

    def unfinished(self) -> list[Job]:
        return [self.job(row.version) for row in self.read() if not row.complete]
