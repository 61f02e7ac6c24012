"""Holds back a file until the backfills that it relies on are complete, and verifies them once more."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ...engine.attempts import Attempts
from ...errors import FileError, Held, Place, UsageError
from ...guard import Verdict
from ...migrations.migration import Migration
from ...migrations.program import Program
from ...migrations.survey import survey
from ...migrations.version import Version
from ...sql.effects import Effect
from ...sql.syntax import words_in
from ..apps.table import Apps
from ..lint.judging import guard_for
from .backlog import Backlog
from .dual_write import objection
from .file import own_name
from .job import Job
from .overtaking import overtakes
from .queueing import is_quick
from .table import CLOSED, DONE, QUEUED, BackfillQueue, BackfillRow
from .wording import describe

_VERBS = {
    "constrain": "constrains",
    "rename": "renames",
    "drop": "drops",
    "retype": "changes the type of",
    "suspect": "may drop or rename",
}
# A file without any of these words takes nothing away, or makes none of the changes above.
_REMOVING = frozenset({"drop", "rename", "change"})
_CHANGING = _REMOVING | {"null", "unique", "check", "key", "references", "exclude", "type", "modify"}


class BackfillHolds:
    def __init__(self, backlog: Backlog, triggers: list[Migration]) -> None:
        self.backlog, self.session = backlog, backlog.session
        # The backfills that a dry run has passed over, as they would stand.
        self.supposed: dict[str, BackfillRow] = {}
        # The complete backfills from which the file last admitted may take a table or column.
        self.at_risk: list[BackfillRow] = []
        # The files that a dry run has passed over that may create triggers.
        self.triggers = triggers

    def admit(self, program: Program) -> set[tuple[str, str]]:
        """Raises Held, or returns the (table, column) pairs whose backfill has just been verified."""
        verified: set[tuple[str, str]] = set()
        self.at_risk = []
        for progress, reason in self._relied_on(program):
            job = self.backlog.job(progress.version)
            if not progress.complete:
                raise self._unfinished(program, reason, job, progress)
            # A file that stopped halfway was verified before it began, and may since have dropped the triggers.
            if job.version not in self.supposed and program.migration.key not in Attempts(self.session).read():
                closed, problem = job.verify_again(progress)
                if problem:
                    raise Held(
                        f"{program.migration.name} {reason}, and the backfill {job.file} no longer holds: {problem}",
                        hint=f"find what writes such rows, then {job.restart_advice}; "
                        f"if the check is out of date, edit it and run `repair {job.version}`",
                    )
                if closed:
                    continue
            verified.update(job.fills if job.checks else ())
        return verified

    def _unfinished(self, program: Program, reason: str, job: Job, progress: BackfillRow) -> Held:
        name, details = program.migration.name, [f"{job.file}: {describe(progress)}"]
        hint = "run `backfill run`, then migrate again"
        if waiting := self._objection(job, progress):
            details += [f"The backfill is held in turn: {waiting.message}", *waiting.details]
            hint = (
                f"{waiting.hint}; then migrate again. If the release that it awaits needs {name}, ship them "
                f"separately: that file and the release first, and the backfill later. To do so now, give {name} "
                f"a version before {job.version}, and run `migrate --out-of-order`"
            )
        return Held(f"{name} {reason}, and the backfill {job.file} is not complete", details=details, hint=hint)

    def _objection(self, job: Job, progress: BackfillRow, *more: Migration) -> Held | None:
        """Why a backfill cannot begin, however small its table, even after these files."""
        releases = Apps(self.session).active() if progress.state == QUEUED else []
        if not releases:
            return None
        planned = ["".join(migration.chunks()) for migration in (*self.triggers, *more)]
        with job.looking():
            return objection(job, releases, confirmed=False, planned=planned)

    def close_outdated(self) -> None:
        """For good, or a later column of the same name would be verified, and copied by `--restart`."""
        for progress in self.at_risk:
            job = self.backlog.job(progress.version)
            with job.looking():
                closed = job.is_closed(progress)
            if closed:
                with self.session.transaction():
                    BackfillQueue(self.session).update(progress._replace(state=CLOSED))

    def _relied_on(self, program: Program) -> Iterator[tuple[BackfillRow, str]]:
        rows = {row.version: row for row in self.backlog.read()} | self.supposed
        awaited = list(self._awaited(program))
        for version in awaited:
            # Without a row, it was recorded by a baseline.
            progress = rows.get(version) or BackfillRow(version, self.backlog.job(version).table, DONE)
            yield progress, f"comes after {version}"
        known = [row for row in rows.values() if row.state != CLOSED and self.backlog.has_file(row.version)]
        if known and Effect.SCHEMA in program.effects:
            yield from self._changed_under(program, known, awaited)
        # A later backfill is queued behind the others instead.
        if not program.directive("backfill"):
            yield from self._overtaken(program, [row for row in known if not row.complete])

    def _overtaken(self, program: Program, unfinished: list[BackfillRow]) -> Iterator[tuple[BackfillRow, str]]:
        """On a small table these backfills would have run by now, so the file may not act where they will."""
        migration, routes = program.migration, None
        for progress in unfinished:
            job = self.backlog.job(progress.version)
            stuck = self._objection(job, progress) is not None
            if stuck and migration.version and migration.version < Version.parse(job.version):
                continue
            routes = routes or job.routes()
            frees = stuck and not self._objection(job, progress, migration)
            if reason := overtakes(program, job, routes, with_triggers=frees):
                yield progress, reason

    def _changed_under(
        self, program: Program, rows: list[BackfillRow], awaited: list[str]
    ) -> Iterator[tuple[BackfillRow, str]]:
        """The backfills whose tables or columns the file constrains or takes away."""
        # Settings count too, since SQL may be put in a variable and then executed.
        steps = [step for step in program.steps() if step.effects & (Effect.SCHEMA | Effect.SESSION)]
        words = {word for step in steps for word in words_in(step.code)}
        targets = {word for step in steps for word in words_in(step.target or "")}
        judge = cache(lambda: guard_for(self.session).judge(program.migration))
        for progress in rows:
            job = self.backlog.job(progress.version)
            # Complete backfills pile up, and judging a file costs a read of the catalog.
            related = words & _CHANGING and (targets & job.names or words & words_in(job.table))
            if related and progress.complete and words & _REMOVING:
                self.at_risk.append(progress)
            if progress.version in awaited:
                continue
            if (related or not progress.complete) and (reason := _reason(job, progress, judge())):
                yield progress, reason

    def _awaited(self, program: Program) -> Iterator[str]:
        history = self.backlog.history
        for name, argument, line in program.directives:
            if name != "after-backfill":
                continue
            place, hint = Place(program.migration.name, line), "give the version of an earlier backfill file"
            try:
                migration = history.folder.versioned.get(Version.parse(argument))
            except UsageError as error:
                raise FileError(error.message, place=place, hint=hint) from None
            recorded = migration and (migration.key in history.versions.records or migration.key in self.supposed)
            if not migration or not recorded or not survey(migration, self.backlog.reader).directive("backfill"):
                raise FileError(f"{argument} is not a backfill that comes before this file", place=place, hint=hint)
            yield migration.key

    def suppose(self, program: Program) -> None:
        """In a dry run, notes whether the backfill would be finished on the spot, after the files with `triggers`."""
        job, planned = self.backlog.job_of(program), ["".join(migration.chunks()) for migration in self.triggers]
        waiting = [self.backlog.job(row.version) for row in self.supposed.values() if not row.complete]
        waits = bool(job.follows([*self.backlog.unfinished(), *waiting]))
        releases = Apps(self.session).active()
        with job.looking():
            table = job.find_table()
            keys = table and job.keys_class(self.session, table)
            # A table or a key that is missing would have come with an earlier file.
            quick = not (keys and keys.columns) or is_quick(job, keys, releases, planned=planned)
        self.supposed[job.version] = BackfillRow(job.version, job.table, DONE if quick and not waits else QUEUED)


def _reason(job: Job, progress: BackfillRow, verdict: Verdict) -> str | None:
    """What the file does that makes it depend on the backfill."""
    # Under another key, or another order of it, the walk would lose its place.
    key = [(job.walked, name.lower()) for name in progress.key_columns]
    for change in verdict.changes:
        moves_key = not progress.complete and (own_name(change.table), (change.column or "").lower()) in key
        if change.kind in _VERBS and (moves_key or job.touches(change)):
            # Giving up what a complete backfill filled needs no proof that it is still right.
            given_up = change.kind in ("drop", "suspect") and job.sets(change.table, change.column)
            if not progress.complete or not given_up:
                return f"{_VERBS[change.kind]} {change.target}"
    return None
