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
from ..sql.step import WORK, Step
from .attempts import ALL_WRITES, Attempt
from .history import Request
from .saved_session import needs_replay, saved_session

LOOK_AND_SAY = "look in the database, then use `migrate --resume --outcome applied` or `--outcome not-applied`"
UNDO_AND_RESUME = "look in the database and undo what stayed, then use `migrate --resume --outcome not-applied`"
# Statements enough for one write and its settings.
_LOOK_AHEAD = 100
_MOVES_ROWS = re.compile(
    r"(?i)RENAME\b|ALTER TABLE\b.*\b(?:RENAME|EXCHANGE PARTITION|USING(?! (?:INDEX|BTREE|HASH|GIST)\b))\b"
    r"|ALTER TABLE\b.*\bCHANGE (?:COLUMN )?+(?:IF EXISTS )?+`?(\w++)`? (?!`?\1\b)"
    r"|CREATE [\w ]{0,25}?TABLE\b.*\b(?:SELECT|RETURNING|AS TABLE)\b"
)
_PREPARED = re.compile(r"(?i)(?:(PREPARE)|(?:DEALLOCATE|DROP) PREPARE|DEALLOCATE) ([^ (]+)")
# The server makes up a name, so a second run adds a second index, constraint or set of partitions.
_ADDS_UNNAMED = re.compile(
    r"(?i)CREATE (?:\w+ )?INDEX (?:CONCURRENTLY )?ON\b"
    r"|ALTER (?:\w+ )*?TABLE\b.*\b(?:COALESCE PARTITION|ADD PARTITION PARTITIONS|ADD ?(?:\(.*, ?|\( ?)?(?:CONSTRAINT )?"
    r"(?:(?:CHECK|EXCLUDE|FOREIGN KEY)\b|(?:(?:UNIQUE|FULLTEXT|SPATIAL|VECTOR|INDEX|KEY) ?)+(?:\(|USING\b|NULLS\b))"
    r"|(?:MODIFY|CHANGE)\b.*\b(?:UNIQUE|CHECK|REFERENCES)\b)"
)
_SAFE_TO_REPEAT = re.compile(
    r"(?i)(?:CREATE|DROP) (?:\w+ ){1,3}IF (?:NOT )?EXISTS\b|CREATE OR REPLACE (?!TABLE|SEQUENCE)"
)
_SETS = re.compile(r"(?i)(?:RE)?SET\b(?! TRANSACTION\b)|(?:SELECT|DO)\b.*(?:\bset_config\b|\bINTO ?@|:=)")
# These reach beyond the session, or hold for one use only.
_SETS_ONCE = re.compile(
    r"(?i)(?:^SET|,) ?(?:@@)?(?:SESSION[ .])?(?:GLOBAL|PERSIST\w*|(?:last_)?insert_id|identity|gtid_next)\b"
)


def harms_if_repeated(step: Step) -> bool:
    """Besides changes to rows, a second rename or copy can put an empty table in the place of a full one."""
    return Effect.DATA in step.effects or _MOVES_ROWS.match(step.code) is not None


def duplicating_step(program: Program, earlier: Attempt) -> Step | None:
    """A statement that has committed, or may have, and that a run from the top would silently do twice."""
    reach = max(earlier.furthest, earlier.done + earlier.doubtful)
    return next((step for step in islice(program.steps(), reach) if _ADDS_UNNAMED.match(step.code)), None)


def is_setting(step: Step) -> bool:
    """Whether it does nothing but give values to settings or variables, so that it can be run again."""
    only_session = Effect.SESSION in step.effects and not step.effects & (WORK | Effect.REPLAY)
    return only_session and _SETS.match(step.code) is not None and not _SETS_ONCE.search(step.code)


def chain(digest: str, step: Step) -> str:
    """The digest of the statements so far and this one. In a large file, the rows after COPY are not part of it."""
    statement, chained = step.statement, hashlib.sha256(digest.encode())
    for text in (statement.text.rstrip(), *(statement.data if isinstance(statement.data, tuple) else ())):
        chained.update(text.encode())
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
    start = _skipping(program, count_done)
    if needs_replay(saved_session(earlier)):
        start.replay += _settings(islice(program.steps(), earlier.done))
        start.replay.sort(key=lambda step: step.statement.end)
    # The saved state is from before these.
    start.prepare[:0] = filter(is_setting, islice(program.steps(), earlier.done, count_done))
    return start


def _can_recover(step: Step) -> bool:
    """Whether the server shows what became of it, or a second run does no harm."""
    return Effect.OUTSIDE in step.effects and not _ADDS_UNNAMED.match(step.code)


def _require_repeatable(program: Program, earlier: Attempt, step: Step | None) -> None:
    if earlier.doubtful and not (step and (_can_recover(step) or _SAFE_TO_REPEAT.match(step.code))):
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
    others = [index for index, step in enumerate(steps) if not (is_setting(step) or _PREPARED.match(step.code))]
    writes = [index for index in others if Effect.DATA in steps[index].effects]
    is_single = writes == others[:1] and bool(writes) and len(steps) < _LOOK_AHEAD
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
                yield from block if any(map(is_setting, block)) else ()
                block = []
        elif is_setting(step):
            yield step
    yield from filter(is_setting, block)


def _skipping(program: Program, count: int) -> Start:
    start = Start(resumes=True)
    prepared: dict[str, Step] = {}
    # What the earlier session held and nothing can bring back, by name.
    lost: dict[str, str] = {}
    steps = program.steps()
    for step in islice(steps, count):
        start.skip, start.digest = start.skip + 1, chain(start.digest, step)
        if Effect.TEMPORARY in step.effects:
            lost[step.table or ""] = "the temporary table"
        for name, source in list(prepared.items()):
            variable = re.search(r"(?i) FROM (@\w+)$", source.code)
            if variable and re.search(rf"(?i)INTO {variable[1]}\b|{variable[1]} ?:?=", step.code):
                lost[name] = "the prepared statement"
                del prepared[name]
        if named := _PREPARED.match(step.code):
            name = named[2].lower()
            lost.pop(name, None)
            prepared.pop(name, None)
            prepared.update({name: step} if named[1] else {})
        elif Effect.REPLAY in step.effects:
            # Of the statements that lock tables, only the last one still holds.
            if Effect.AUTOCOMMITS in step.effects:
                start.replay = [earlier for earlier in start.replay if Effect.AUTOCOMMITS not in earlier.effects]
            start.replay.append(step)
    start.prepare = list(prepared.values())
    for step in steps if lost else ():
        if Effect.TEMPORARY in step.effects or ((named := _PREPARED.match(step.code)) and named[1]):
            lost.pop(step.table or step.code.split()[1].lower(), None)
        elif re.match(r"(?i)DROP (?:TEMPORARY )?TABLE IF EXISTS", step.code):
            continue
        elif used := lost.keys() & re.findall(r"[\w$]+", step.statement.text.lower()):
            raise PartlyApplied(
                f"this statement needs {lost[min(used)]} {min(used)}, which went with the earlier attempt",
                place=step.place(),
                hint="make it again just before this statement and resume, or use `migrate --from-top`",
            )
    return start
