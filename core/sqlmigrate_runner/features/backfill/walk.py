"""The batches of one backfill. Each commits together with the key that it reached."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from ...database.dialect import Isolation
from ...database.facts import StoredValues
from ...engine.executor import Batch, Executor
from ...engine.explain import explain
from ...engine.retry import Again, Retry
from ...errors import DatabaseError, Held, HistoryError, MigrationError, UsageError
from .job import Job
from .keys import rows_of
from .listing import Listing
from .queueing import ONE_BATCH
from .table import DONE, LISTED, QUEUED, RUNNING, WALKED, BackfillQueue, BackfillRow, Key
from .wording import describe

# Rows that need no work go by so fast that, without a limit, the next ones that do would all be locked at once.
_ROWS_PER_SECOND = 250_000
_TELL_EVERY = 30.0


@dataclass(frozen=True)
class Pace:
    """The seconds that a batch aims at, and those to rest after each."""

    batch_seconds: float = 0.1
    pause: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.batch_seconds <= 3600 and 0 <= self.pause <= 3600):
            raise UsageError("--batch-seconds must be above 0, --pause at least 0, and both at most 3600")


class Written(Enum):
    """What becomes of a listed row in which an app has since written a value that the backfill reads and sets."""

    STOP = auto()
    CHANGE = auto()
    KEEP = auto()


class Unverified(MigrationError):
    """Every row has been walked, and `verify` does not return 0."""


class _Transaction(Batch):
    """One transaction, which takes the backfill's row to its next state."""

    def __init__(self, walk: Walk, advance: Callable[[BackfillRow], BackfillRow], isolation: Isolation) -> None:
        self.walk, self.advance, self.isolation = walk, advance, isolation
        self.queue = BackfillQueue(walk.session)

    def exclude_others(self) -> None:
        self.row = self.queue.read_for_update(self.walk.job.version, lock=self.walk.keys.locks_rows)

    def run(self, retry: Retry) -> None:
        self.walk.job.set_up()
        self.row = self.advance(self.row)
        self.commits_lazily = self.row.state == RUNNING

    def store(self) -> None:
        self.queue.update(self.row)

    def after_rollback(self, error: DatabaseError) -> Again:
        # Closes in on the busy row, which can then be waited for while no other is held.
        return Again.AT_ONCE if self.walk.shrink() else Again.AFTER_A_PAUSE


class Walk:
    def __init__(self, executor: Executor, job: Job, pace: Pace, written: Written) -> None:
        self.written = written
        self.executor, self.job, self.pace, self.session = executor, job, pace, executor.session
        with job.looking():
            self.keys, self.isolation = job.keys(), job.isolation()
        job.require_divisible(self.keys)
        self.listing = Listing(self.keys, job.version)
        self.key_columns = [column.name for column in self.keys.columns]
        # Small, since a row may cost anything.
        self.size = ONE_BATCH // 10

    def complete(self, *, restart: bool) -> BackfillRow:
        with self.keys.for_walk(), self.executor.in_use():
            if self.job.reads_what_it_sets:
                StoredValues(self.session).create()
            if restart:
                self._commit(self._forget)
            # A list is of the rows at one moment.
            self._commit(self._start, Isolation.SNAPSHOT if self.job.reads_what_it_sets else None)
            self._walk_to_the_end()
        with self.job.looking():
            problem = self.job.verify()
        if problem:
            raise Unverified(
                f"{self.job.file} has been through every row, but {problem}",
                hint=f"find what writes such rows, or what the statement misses; then {self.job.restart_advice}",
            )
        with self.keys.for_walk(), self.executor.in_use():
            return self._commit(lambda now: now._replace(state=DONE) if now.state == WALKED else now)

    def shrink(self) -> bool:
        """Makes the next batch smaller, unless that cannot help."""
        if self.size == 1 or not self.keys.locks_rows:
            return False
        self.size = max(1, self.size // 4)
        return True

    def _walk_to_the_end(self) -> None:
        session, told, pause = self.session, time.monotonic(), max(self.pace.pause, self.keys.least_pause)
        while (progress := self._commit(self._advance)).state in (QUEUED, RUNNING):
            line = f"Backfill {self.job.version}: {describe(progress, pause / self.pace.batch_seconds)}"
            session.reporter.progress(line)
            if time.monotonic() - told >= _TELL_EVERY:
                session.reporter.notice(line)
                told = time.monotonic()
            session.interrupts.sleep(pause)

    def _commit(self, advance: Callable[[BackfillRow], BackfillRow], isolation: Isolation | None = None) -> BackfillRow:
        batch = _Transaction(self, advance, isolation or self.isolation)
        try:
            self.executor.run_batch(self.job.program, batch)
        except DatabaseError as error:
            error.hint = error.hint or (
                "earlier batches stay done: correct the cause and run `backfill run` again; "
                f"after an edit to the file, run `repair {self.job.version}` first"
            )
            raise explain(error, self.job.program) from error.__cause__
        return batch.row

    def _forget(self, progress: BackfillRow) -> BackfillRow:
        self.listing.discard(progress)
        return self.job.queued(self.keys.table)

    def _start(self, progress: BackfillRow) -> BackfillRow:
        if progress.state != QUEUED:
            return progress
        if self.job.reads_what_it_sets and not progress.listed:
            progress = self.listing.make(progress._replace(table_name=self.job.table), self.job.reread_columns)
        if progress.listed:
            return progress._replace(state=RUNNING)
        # Later rows are the writers' business, so the walk ends however fast they come.
        last = self.keys.greatest()
        state, total = RUNNING if last else WALKED, self.keys.estimate()
        return progress._replace(state=state, last_key=last, rows_total=total, key_columns=self.key_columns)

    def _advance(self, progress: BackfillRow) -> BackfillRow:
        if progress.state != RUNNING:
            return self._start(progress)
        other_table = progress.listed and progress.table_name != self.job.table
        if other_table or [name for name in progress.key_columns if name != LISTED] != self.key_columns:
            message = f"the table or the key that {self.job.file} walks has changed since it began"
            raise HistoryError(message, hint=f"walk it again with `backfill run {self.job.version} --restart`")
        started = time.monotonic()
        if self.size > 1:
            self.keys.hurry()
        if progress.listed:
            progress = self._listed_batch(progress)
        elif self.size > 1 and self.job.takes_a_range(self.keys):
            progress = self._range_batch(progress)
        else:
            progress = self._locked_batch(progress)
        seconds, budget = time.monotonic() - started, self.pace.batch_seconds
        fitting = self.size * min(budget / max(seconds, 1e-6), 2)
        self.size = max(2, round(min(fitting, budget * _ROWS_PER_SECOND)))
        return progress._replace(duration_ms=progress.duration_ms + math.ceil(seconds * 1000))

    def _listed_batch(self, progress: BackfillRow) -> BackfillRow:
        self.size = min(self.size, self.keys.longest_list)
        listed = self.listing.take(progress, self.size)
        rows, written = self.listing.lock(listed)
        if written and self.written is Written.STOP:
            raise _written_since(self.job, listed.watched, written)
        if self.written is Written.KEEP:
            kept = set(written)
            rows = [key for key in rows if key not in kept]
        if rows:
            self.job.change(partial(self.keys.among, rows))
        count = len(listed.keys)
        return _moved(progress, count, (), ends=progress.rows_done + count == progress.rows_total)

    def _locked_batch(self, progress: BackfillRow) -> BackfillRow:
        self.size = min(self.size, self.keys.longest_list)
        rows = self.keys.page(self.size, progress.reached_key, progress.last_key)
        if rows:
            self.job.change_exactly(self.keys, rows)
        ends = len(rows) < self.size
        return _moved(progress, len(rows), progress.last_key if ends else rows[-1], ends=ends)

    def _range_batch(self, progress: BackfillRow) -> BackfillRow:
        keys, after = self.keys, progress.reached_key
        found = keys.nth(self.size, after, progress.last_key, for_update=True)
        rows = self.size if found else keys.count(after, progress.last_key)
        self.job.change(partial(keys.between, after, found or progress.last_key))
        return _moved(progress, rows, found or progress.last_key, ends=not found)


def _written_since(job: Job, columns: Sequence[str], rows: Sequence[Key]) -> Held:
    return Held(
        f"{job.file} changes {', '.join(columns)} from its own value, and an app has written that since it was queued",
        details=[f"The first such rows of {job.table} have the keys {rows_of(rows[:5])}", "Earlier batches stay done"],
        hint="to leave every such row as the app wrote it, run `backfill run --keep-written`; if what apps write "
        "needs the change too, or is not harmed by it, run `backfill run --dual-write-deployed`",
    )


def _moved(progress: BackfillRow, rows: int, reached: Key, *, ends: bool) -> BackfillRow:
    return progress._replace(
        state=WALKED if ends else RUNNING, reached_key=reached, rows_done=progress.rows_done + rows
    )
