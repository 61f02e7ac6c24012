"""Where a file starts that an earlier attempt left partly applied."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice, takewhile

from ..errors import PartlyApplied, Place, UsageError
from ..migrations.program import Program
from ..plural import count
from ..sql.effects import Effect
from ..sql.objects import Kind
from ..sql.step import WORK, Step
from ..sql.syntax import words_in
from .attempts import ALL_WRITES, Attempt
from .history import Request
from .repeating import adds_unnamed, is_safe_to_repeat
from .saved_session import needs_replay, saved_session

LOOK_AND_SAY = "look in the database, then use `migrate --resume --outcome applied` or `--outcome not-applied`"
UNDO_AND_RESUME = "look in the database and undo what stayed, then use `migrate --resume --outcome not-applied`"
# Statements enough for one write and its settings.
_LOOK_AHEAD = 100
_PREPARE = re.compile(r"(?i)PREPARE ([^ (]+)")
_DEALLOCATE = re.compile(r"(?i)(?:(?:DEALLOCATE|DROP) PREPARE|DEALLOCATE) ([^ (]+)")
_SETS = re.compile(r"(?i)(?:RE)?SET\b(?! TRANSACTION\b)|(?:SELECT|DO)\b.*(?:\bset_config\b|\bINTO ?@|:=)")
# These reach beyond the session, or hold for one use only.
_SETS_ONCE = re.compile(
    r"(?i)(?:^SET|,) ?(?:@@)?(?:SESSION[ .])?(?:GLOBAL|PERSIST\w*|(?:last_)?insert_id|identity|gtid_next)\b"
)


def duplicating_step(program: Program, earlier: Attempt) -> Step | None:
    """A statement that has committed, or may have, and that a run from the top would silently do twice."""
    reach = max(earlier.furthest, earlier.done + earlier.doubtful)
    return next(filter(adds_unnamed, islice(program.steps(), reach)), None)


def is_setting(step: Step) -> bool:
    """Whether it does nothing but give values to settings or variables, so that it can be run again."""
    only_session = Effect.SESSION in step.effects and not step.effects & (WORK | Effect.REPLAY)
    return only_session and _SETS.match(step.code) is not None and not _SETS_ONCE.search(step.code)


def chain(digest: str, step: Step) -> str:
    """The digest of the statements so far and this one. In a large file, the rows after COPY are not part of it."""
    statement, chained = step.statement, hashlib.sha256(digest.encode())
    chained.update(statement.text.rstrip().encode())
    if isinstance(statement.data, tuple):
        for rows in statement.data:
            chained.update(rows.encode())
    return chained.hexdigest()


@dataclass
class Start:
    """The first `skip` steps are not run again.

    The session that they left comes back by running `replay`, loading the saved state, and running `prepare`.
    Those two hold every statement of the file that is run again.
    """

    resumes: bool = False
    skip: int = 0
    digest: str = ""
    replay: list[Step] = field(default_factory=list)
    prepare: list[Step] = field(default_factory=list)


def find_start(program: Program, earlier: Attempt | None, request: Request, *, took_effect: bool = False) -> Start:
    """`took_effect` says that the server shows the statement that the earlier attempt stopped at as done."""
    name = program.migration.name
    if earlier is None or request.from_top:
        return Start()
    if not request.resume and earlier.changed_data:
        raise PartlyApplied(
            "an earlier attempt may have committed a change to the data, which running the file again would repeat",
            place=Place(name, earlier.next_line),
            details=[f"In that attempt, {earlier}"],
            hint="go on from there with `migrate --resume`, or run all of it again with `migrate --from-top`",
        )
    step, unchanged = step_at(program, earlier.done), is_unchanged(program, earlier)
    # With nothing but index builds and the like, going on is as safe as starting over, which would only fail.
    if not request.resume and not (program.only_builds and unchanged):
        _require_repeatable(program, earlier, step)
        return Start()
    if not unchanged:
        raise PartlyApplied(
            f"the part that committed ({count(earlier.done, 'statement')}) has changed, so the file cannot be resumed",
            place=Place(name),
            hint="put it back as it was, or make it safe to repeat and use `migrate --from-top`",
        )
    if request.outcome == "applied" and not earlier.doubtful:
        raise UsageError(f"no statement of {name} is in doubt", hint="use `migrate --resume` without --outcome")
    count_done = earlier.done
    if earlier.doubtful == ALL_WRITES:
        count_done += _writes_to_skip(program, earlier, request.outcome)
    elif earlier.doubtful and not request.outcome and not (step and _can_recover(step)):
        raise _unknown_outcome(program, earlier, step)
    elif step and (took_effect or request.outcome == "applied"):
        count_done += 1
    start = _start_after(program, count_done)
    if needs_replay(saved_session(earlier)):
        start.replay += _settings(islice(program.steps(), earlier.done))
        start.replay.sort(key=lambda step: step.statement.end)
    # The saved state is from before these.
    start.prepare[:0] = filter(is_setting, islice(program.steps(), earlier.done, count_done))
    return start


def _can_recover(step: Step) -> bool:
    """Whether the server shows what became of it, or a second run does no harm."""
    return Effect.OUTSIDE in step.effects and not adds_unnamed(step)


def _require_repeatable(program: Program, earlier: Attempt, step: Step | None) -> None:
    if earlier.doubtful and not (step and (_can_recover(step) or is_safe_to_repeat(step))):
        raise _unknown_outcome(program, earlier, step)
    if duplicating := duplicating_step(program, earlier):
        raise PartlyApplied(
            "an earlier attempt committed this statement, and running it again would add the same thing twice",
            place=duplicating.place(),
            details=[f"In that attempt, {earlier}"],
            hint="go on from there with `migrate --resume`, or run all of it again with `migrate --from-top`",
        )


def _unknown_outcome(program: Program, earlier: Attempt, step: Step | None) -> PartlyApplied:
    return PartlyApplied(
        "the earlier attempt ended during this statement, and whether it took effect is unknown",
        place=step.place() if step else Place(program.migration.name, earlier.next_line),
        hint=LOOK_AND_SAY,
    )


def _writes_to_skip(program: Program, earlier: Attempt, outcome: str | None) -> int:
    """A transaction was undone only in part. The user can vouch for none of its writes, or for its only one."""
    if outcome == "not-applied":
        return 0
    rest = islice(program.steps(), earlier.done, None)
    steps = list(islice(takewhile(lambda step: Effect.AUTOCOMMITS not in step.effects, rest), _LOOK_AHEAD))
    work = [index for index, step in enumerate(steps) if not (is_setting(step) or _only_prepares(step))]
    writes = [index for index in work if Effect.DATA in steps[index].effects]
    # Nothing but settings may come before the write, since they are all that a resumed run makes up for.
    is_single = len(writes) == 1 and writes[0] == work[0] and len(steps) < _LOOK_AHEAD
    if outcome == "applied" and is_single:
        return writes[0] + 1
    hint = UNDO_AND_RESUME
    if is_single:
        hint += "; if the statement took effect in every table, use `--outcome applied` instead"
    raise PartlyApplied(
        "from here on, the earlier attempt's writes may have stayed in tables without transactions, and in no others",
        place=steps[writes[0]].place() if writes else Place(program.migration.name, earlier.next_line),
        hint=hint,
    )


def is_unchanged(program: Program, earlier: Attempt) -> bool:
    return reduce(chain, islice(program.steps(), earlier.done), "") == earlier.digest


def step_at(program: Program, index: int) -> Step | None:
    return next(islice(program.steps(), index, None), None)


def _settings(steps: Iterable[Step]) -> Iterator[Step]:
    """With the file's own transactions around them, which decide whether they last."""
    block: list[Step] = []
    for step in steps:
        if block or Effect.BEGIN in step.effects:
            if is_setting(step) or not step.effects & (WORK | Effect.SESSION):
                block.append(step)
            if step.effects & (Effect.COMMIT | Effect.ROLLBACK):
                if any(map(is_setting, block)):
                    yield from block
                block = []
        elif is_setting(step):
            yield step
    yield from filter(is_setting, block)


def _start_after(program: Program, skipped: int) -> Start:
    start, objects = Start(resumes=True), _SessionObjects()
    steps = program.steps()
    for step in islice(steps, skipped):
        start.skip, start.digest = start.skip + 1, chain(start.digest, step)
        objects.follow(step)
        if Effect.REPLAY in step.effects and not _only_prepares(step):
            # Of the statements that lock tables, only the last one still holds.
            if Effect.AUTOCOMMITS in step.effects:
                start.replay = [earlier for earlier in start.replay if Effect.AUTOCOMMITS not in earlier.effects]
            start.replay.append(step)
    start.prepare = list(objects.prepared.values())
    objects.refuse_use_of_lost(steps)
    return start


def _only_prepares(step: Step) -> bool:
    return bool(_PREPARE.match(step.code) or _DEALLOCATE.match(step.code))


class _SessionObjects:
    """The prepared statements and temporary tables that the earlier attempt's session held, by lower-case name."""

    def __init__(self) -> None:
        # The statements that can be prepared again, and what to call each thing that nothing can bring back.
        self.prepared: dict[str, Step] = {}
        self.lost: dict[str, str] = {}

    def follow(self, step: Step) -> None:
        if Effect.TEMPORARY in step.effects:
            self.lost[step.table or ""] = "the temporary table"
        for name, prepare in list(self.prepared.items()):
            if _overwrites_source(step, prepare):
                self.lost[name] = "the prepared statement"
                del self.prepared[name]
        if named := _PREPARE.match(step.code) or _DEALLOCATE.match(step.code):
            name = named[1].lower()
            self.lost.pop(name, None)
            self.prepared.pop(name, None)
            if step.verb == "PREPARE":
                self.prepared[name] = step

    def refuse_use_of_lost(self, remaining: Iterable[Step]) -> None:
        for step in remaining:
            if not self.lost:
                return
            if Effect.TEMPORARY in step.effects:
                self.lost.pop(step.table or "", None)
            elif named := _PREPARE.match(step.code):
                self.lost.pop(named[1].lower(), None)
            elif (used := self.lost.keys() & words_in(step.statement.text)) and not _drops_if_exists(step):
                raise PartlyApplied(
                    f"this statement needs {self.lost[min(used)]} {min(used)}, which went with the earlier attempt",
                    place=step.place(),
                    hint="make it again just before this statement and resume, or use `migrate --from-top`",
                )


def _overwrites_source(step: Step, prepare: Step) -> bool:
    """Whether it assigns to the variable that held a prepared statement's text."""
    variable = re.search(r"(?i) FROM (@\w+)$", prepare.code)
    return bool(variable and re.search(rf"(?i)INTO {variable[1]}\b|{variable[1]} ?:?=", step.code))


def _drops_if_exists(step: Step) -> bool:
    subject = step.objects().subject if step.verb == "DROP" else None
    return subject is not None and subject.kind is Kind.TABLE and subject.conditional
