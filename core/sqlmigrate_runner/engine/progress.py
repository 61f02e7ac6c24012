"""How far a file has got that commits as it goes, in memory and in its attempt's row.

Before each statement that may commit, the row is brought up to date in the open transaction. Whatever commits the
file's work then commits the row with it, so after any crash the row is true.
"""

from __future__ import annotations

import json
import os
from itertools import islice

from ..errors import MigrationError
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import WORK, Step
from ..sql.syntax import words_in
from .attempts import ALL_WRITES, Attempt
from .executor import Executor
from .recovery import LOOK_AND_SAY, UNDO_AND_RESUME, Start, chain, duplicating_step, is_unchanged
from .repeating import harms_if_repeated, undone_by
from .saved_session import save_session

_LISTED = 20


class Progress:
    """Each position is an `Attempt`: the file has run as far as `reached`, and committed as far as `safe`.

    To mark is to write a position to the attempt's row. `marked` is the last one, which may not have been sent yet.
    """

    def __init__(self, executor: Executor, program: Program, earlier: Attempt | None, start: Start) -> None:
        self.executor, self.program, self.session, self.key = executor, program, executor.session, program.migration.key
        self.earlier = self.marked = earlier
        self.safe = Attempt(os.urandom(8).hex(), start.skip, digest=start.digest)
        if earlier:
            furthest = max(earlier.furthest, earlier.done)
            self.safe = self.safe._replace(furthest=furthest, changed_data=earlier.changed_data)
        self.reached = self.safe
        # The number of the last statement so far that changes the database, and not only the session.
        self._last_work = 0
        # Whether the server ended a marked transaction by itself, and so may never say what it left.
        self.rolled_back_unseen = False
        self._state: object = None
        self._state_changed = bool(start.skip)
        # A run from the top may trip over an earlier attempt's work, which reaches this far. That attempt's row is
        # kept, and can still be resumed, for as many statements as leave its work alone.
        self._earlier_end = 0
        if earlier and not start.resumes:
            self._earlier_end = earlier.done + earlier.doubtful
        self._file_unchanged = earlier is not None and self._earlier_end > 0 and is_unchanged(program, earlier)
        self._keep_row_until = self._earlier_end if self._file_unchanged else -1

    def arrive(self, step: Step) -> Attempt:
        """Returns where the file will be once this step has run."""
        before = self.reached = self.reached._replace(next_line=step.statement.line)
        if self.safe.done == before.done:
            self.safe = self.safe._replace(next_line=before.next_line)
        harms = harms_if_repeated(step)
        if before.done < self._keep_row_until and (harms or undone_by(step)):
            self._keep_row_until = before.done
        changed = before.changed_data or int(harms)
        return before._replace(done=before.done + 1, digest=chain(before.digest, step), changed_data=changed)

    def ran(self, step: Step, after: Attempt) -> None:
        self.reached = after
        if step.effects & WORK:
            self._last_work = after.done
        self._state_changed |= bool(step.effects & (Effect.SESSION | Effect.DATA))

    def now(self, build: object = None) -> Attempt:
        """`reached`, with what it would take to go on from there in another session."""
        if self._state_changed:
            self._state, self._state_changed = save_session(self.executor.state, self.program), False
        saved = {name: part for name, part in (("session", self._state), ("build", build)) if part}
        self.reached = self.reached._replace(saved_state=json.dumps(saved) if saved else None)
        return self.reached

    def mark(self, attempt: Attempt) -> None:
        attempts = self.executor.attempts
        if attempt.done < self._keep_row_until:
            return
        with self.executor.state.as_host():
            if self.reached.done and Effect.SESSION in self.program.effects:
                self.session.lock.verify()
            if self.marked:
                attempts.update(self.key, attempt)
            else:
                attempts.insert(self.key, attempt)
        self.session.separate()
        self.marked = attempt

    def mark_writes(self) -> None:
        """Puts every write from `safe` on in doubt. It must be committed before the first of them."""
        self._keep_row_until = min(self._keep_row_until, self.safe.done)
        self.rolled_back_unseen = self.session.dialect.rollback_fell_short = False
        self.mark(self.safe._replace(doubtful=ALL_WRITES, changed_data=1))

    def read_back(self) -> bool:
        """After a transaction has ended in some way, whether the last mark was committed."""
        marked, self.marked = self.marked, self.executor.attempts.read().get(self.key)
        return self.marked is not None and self.marked == marked and marked is not self.earlier

    def ahead(self) -> Attempt | None:
        """After `read_back`, this attempt's row if it tells of work that may have committed since `safe`."""
        row = self._own_row()
        return row if row and row.doubtful != ALL_WRITES and row.done + row.doubtful > self.safe.done else None

    def left_changes(self) -> bool:
        """After `read_back`, whether the rollback may have left changes. The server says so of temporary tables too."""
        row, warned = self._own_row(), self.session.dialect.rollback_fell_short
        if row and row.doubtful == ALL_WRITES and row.done == self.safe.done:
            return warned or self.rolled_back_unseen
        return warned and not self.program.temporary

    def _own_row(self) -> Attempt | None:
        return self.marked if self.marked and self.marked.run_id == self.safe.run_id else None

    def settle(self, error: BaseException, *, failed_whole: bool) -> None:
        """After a failure and the rollback, brings the row up to what is known, and tells the user.

        `failed_whole` says that the server refused the statement in flight, which then did nothing.
        """
        report = error if isinstance(error, MigrationError) else MigrationError("")
        hint, report.hint = report.hint, "part of the file may have committed; `status` shows how far it got"
        attempts, migration = self.executor.attempts, self.program.migration
        if self.executor.has_recorded(self.program):
            return
        outcome = self._outcome(failed_whole)
        committed = self._committed_lines(outcome)
        with self.session.lock.transaction():
            if self.marked:
                attempts.delete(self.key)
            if committed or outcome.doubtful or outcome.changed_data or _has_build(outcome):
                attempts.insert(self.key, outcome)
        if committed:
            report.details += ["These statements have committed, and stay:", *committed]
        if outcome.doubtful == ALL_WRITES:
            report.details.append(
                "The server could not roll back changes to a table without transactions, if any were made at line "
                f"{outcome.next_line} or later"
            )
        elif outcome.doubtful:
            report.details.append(f"The statement at line {outcome.next_line} may have taken effect, now or earlier")
        advice = self._advice(outcome, bool(committed))
        if hint and (committed or outcome.doubtful):
            report.hint = f"{hint}; {advice}"
        else:
            report.hint = hint or advice
        if report is not error and (committed or outcome.doubtful):
            # An interrupt has no message to carry this.
            self.session.reporter.notice(f"{migration.name} is partly applied: {outcome}")

    def _outcome(self, failed_whole: bool) -> Attempt:
        outcome, earlier = self.safe, self.earlier
        if self.read_back() and failed_whole:
            # Settings since the last work are left to be made again, so that they can be corrected.
            settings_only = self._last_work <= outcome.done and not _has_build(self.reached)
            if not settings_only:
                outcome = self.reached
        else:
            outcome = self.ahead() or outcome
        if self.left_changes():
            outcome = outcome._replace(changed_data=1, doubtful=outcome.doubtful or ALL_WRITES)
        if outcome.doubtful or outcome.done >= max(self._earlier_end, outcome.furthest):
            return outcome
        if (
            earlier
            and outcome.done < self._earlier_end
            and self._file_unchanged
            and not self._undid_earlier_work(outcome.done)
        ):
            return earlier._replace(changed_data=outcome.changed_data)
        # It may have failed only because an earlier attempt's work is in its way.
        return outcome._replace(doubtful=1)

    def _undid_earlier_work(self, done: int) -> bool:
        """Whether the statements that ran again removed something that later ones of the earlier attempt concern."""
        steps = islice(self.program.steps(), self._earlier_end)
        undone = {word for step in islice(steps, done) for word in undone_by(step)}
        return any(undone & words_in(step.code) for step in steps)

    def _committed_lines(self, outcome: Attempt) -> list[str]:
        work = (step for step in islice(self.program.steps(), outcome.done) if step.effects & WORK)
        lines = [f"  line {step.statement.line}: {_brief(step)}" for step in islice(work, _LISTED)]
        if next(work, None):
            lines.append(f"  and the rest before line {outcome.next_line}")
        return lines

    def _advice(self, outcome: Attempt, committed: bool) -> str:
        if outcome.doubtful == ALL_WRITES:
            return UNDO_AND_RESUME
        if outcome.doubtful and outcome.next_line != self.reached.next_line:
            return "go on from where the earlier attempt stopped, with `migrate --resume`"
        if outcome.doubtful:
            return LOOK_AND_SAY
        if outcome.changed_data or (not self.program.only_builds and duplicating_step(self.program, outcome)):
            return "correct the cause, then go on with `migrate --resume`, or repeat it all with `migrate --from-top`"
        if committed and not self.program.only_builds:
            return "correct the cause, then go on with `migrate --resume`; a plain `migrate` runs the file from the top"
        return "correct the cause and run again"


def _has_build(attempt: Attempt) -> bool:
    return "build" in json.loads(attempt.saved_state or "{}")


def _brief(step: Step) -> str:
    code = step.statement.syntax.code(step.statement.masked())
    return f"{code[:70]}..." if len(code) > 70 else code
