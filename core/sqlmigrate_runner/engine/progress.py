"""How far a file has got that commits as it goes, in memory and in its attempt's row.

Before each statement that may commit, the row is brought up to date in the open transaction. Whatever commits the
file's work then commits the row with it, so after any crash the row is true.
"""

from __future__ import annotations

import json
import os
import re
from itertools import islice
from typing import Any

from ..errors import MigrationError
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import WORK, Step
from ..sql.syntax import NAME
from .attempts import ALL_WRITES, Attempt
from .executor import Executor
from .recovery import LOOK_AND_SAY, UNDO_AND_RESUME, Start, chain, duplicating_step, harms_if_repeated, is_unchanged
from .saved_session import save_session

_LISTED = 20
# What a statement removes or overwrites, by name.
_UNDOES = re.compile(
    r"(?i)\b(?:DROP|REPLACE|MODIFY|CHANGE|REVOKE|RENAME)\b(?: (?:TABLE|VIEW|COLUMN|INDEX|KEY|FOREIGN|CONSTRAINT|"
    rf"TRIGGER|FUNCTION|PROCEDURE|CONCURRENTLY|IF EXISTS)\b)* ?({NAME}(?:, ?{NAME})*)?"
)


class Progress:
    """`reached` has run and `safe` has committed. `marked` is the last mark, which may not have been sent yet."""

    def __init__(self, executor: Executor, program: Program, earlier: Attempt | None, start: Start) -> None:
        self.executor, self.program, self.session, self.key = executor, program, executor.session, program.migration.key
        self.earlier = self.marked = earlier
        self.safe = Attempt(os.urandom(8).hex(), start.skip, digest=start.digest)
        if earlier:
            furthest = max(earlier.furthest, earlier.done)
            self.safe = self.safe._replace(furthest=furthest, changed_data=earlier.changed_data)
        self.reached, self._worked = self.safe, 0
        # Whether the server ended a marked transaction by itself, and so may never say what it left.
        self.rolled_back_unseen = False
        self._state: Any = None
        self._state_moved = bool(start.skip)
        # A run from the top may trip over an earlier attempt's work, which reaches this far. That attempt's row is
        # kept, and can still be resumed, for as many statements as leave its work alone.
        self._reach = earlier.done + earlier.doubtful if earlier and not start.resumes else 0
        self._unchanged = earlier is not None and self._reach > 0 and is_unchanged(program, earlier)
        self._harmless = self._reach if self._unchanged else -1

    def arrive(self, step: Step) -> Attempt:
        """Returns where the file will be once this step has run."""
        before = self.reached = self.reached._replace(next_line=step.statement.line)
        if self.safe.done == before.done:
            self.safe = self.safe._replace(next_line=before.next_line)
        harms = harms_if_repeated(step)
        if before.done < self._harmless and (harms or _UNDOES.search(step.code)):
            self._harmless = before.done
        changed = before.changed_data or int(harms)
        return before._replace(done=before.done + 1, digest=chain(before.digest, step), changed_data=changed)

    def ran(self, step: Step, after: Attempt) -> None:
        self.reached = after
        self._worked = after.done if step.effects & WORK else self._worked
        self._state_moved |= bool(step.effects & (Effect.SESSION | Effect.DATA))

    def now(self, build: Any = None) -> Attempt:
        """`reached`, with what it would take to go on from there in another session."""
        if self._state_moved:
            self._state, self._state_moved = save_session(self.executor.state, self.program), False
        saved = {name: part for name, part in (("session", self._state), ("build", build)) if part}
        self.reached = self.reached._replace(saved_state=json.dumps(saved) if saved else None)
        return self.reached

    def mark(self, attempt: Attempt) -> None:
        attempts = self.executor.attempts
        if attempt.done < self._harmless:
            return
        with self.executor.state.as_host():
            if self.reached.done and Effect.SESSION in self.program.effects:
                self.session.lock.verify()
            (attempts.update if self.marked else attempts.insert)(self.key, attempt)
        self.session.separate()
        self.marked = attempt

    def mark_writes(self) -> None:
        """Puts every write from `safe` on in doubt. It must be committed before the first of them."""
        self._harmless = min(self._harmless, self.safe.done)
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
        told = error if isinstance(error, MigrationError) else MigrationError("")
        hint, told.hint = told.hint, "part of the file may have committed; `status` shows how far it got"
        attempts, migration = self.executor.attempts, self.program.migration
        if self.executor.has_recorded(self.program):
            return
        truth = self._truth(failed_whole)
        stuck = self._stuck(truth)
        with self.session.lock.transaction():
            if self.marked:
                attempts.delete(self.key)
            if stuck or truth.doubtful or truth.changed_data or _has_build(truth):
                attempts.insert(self.key, truth)
        told.details += ["These statements have committed, and stay:", *stuck] if stuck else []
        if truth.doubtful == ALL_WRITES:
            told.details.append(
                "The server could not roll back changes to a table without transactions, if any were made at line "
                f"{truth.next_line} or later"
            )
        elif truth.doubtful:
            told.details.append(f"The statement at line {truth.next_line} may have taken effect, now or earlier")
        advice = self._advice(truth, bool(stuck))
        told.hint = "; ".join(filter(None, (hint, advice))) if stuck or truth.doubtful or not hint else hint
        if told is not error and (stuck or truth.doubtful):
            # An interrupt has no message to carry this.
            self.session.reporter.notice(f"{migration.name} is partly applied: {truth}")

    def _truth(self, failed_whole: bool) -> Attempt:
        truth, earlier = self.safe, self.earlier
        if self.read_back() and failed_whole:
            # Settings since the last work are left to be made again, so that they can be corrected.
            settings_only = self._worked <= truth.done and not _has_build(self.reached)
            truth = truth if settings_only else self.reached
        else:
            truth = self.ahead() or truth
        if self.left_changes():
            truth = truth._replace(changed_data=1, doubtful=truth.doubtful or ALL_WRITES)
        if truth.doubtful or truth.done >= max(self._reach, truth.furthest):
            return truth
        if earlier and truth.done < self._reach and self._unchanged and not self._tampered(truth.done):
            return earlier._replace(changed_data=truth.changed_data)
        # It may have failed only because an earlier attempt's work is in its way.
        return truth._replace(doubtful=1)

    def _tampered(self, done: int) -> bool:
        """Whether the statements that ran again removed something that later ones of the earlier attempt concern."""
        steps = islice(self.program.steps(), self._reach)
        undone = {
            word for step in islice(steps, done) for names in _UNDOES.findall(step.code) for word in _words(names)
        }
        return any(undone & _words(step.code) for step in steps)

    def _stuck(self, truth: Attempt) -> list[str]:
        work = (step for step in islice(self.program.steps(), truth.done) if step.effects & WORK)
        lines = [f"  line {step.statement.line}: {_brief(step)}" for step in islice(work, _LISTED)]
        return lines + [f"  and the rest before line {truth.next_line}"] * (next(work, None) is not None)

    def _advice(self, truth: Attempt, stuck: bool) -> str:
        if truth.doubtful == ALL_WRITES:
            return UNDO_AND_RESUME
        if truth.doubtful and truth.next_line != self.reached.next_line:
            return "go on from where the earlier attempt stopped, with `migrate --resume`"
        if truth.doubtful:
            return LOOK_AND_SAY
        if truth.changed_data or (not self.program.only_builds and duplicating_step(self.program, truth)):
            return "correct the cause, then go on with `migrate --resume`, or repeat it all with `migrate --from-top`"
        if stuck and not self.program.only_builds:
            return "correct the cause, then go on with `migrate --resume`; a plain `migrate` runs the file from the top"
        return "correct the cause and run again"


def _has_build(attempt: Attempt) -> bool:
    return "build" in json.loads(attempt.saved_state or "{}")


def _brief(step: Step) -> str:
    code = step.statement.syntax.code(step.statement.masked())
    return f"{code[:70]}..." if len(code) > 70 else code


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
