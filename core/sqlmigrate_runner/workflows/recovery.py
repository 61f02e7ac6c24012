"""Where a file starts that an earlier attempt left partly applied."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice

from ..database.attempts import Attempt
from ..errors import PartlyApplied, Place, UsageError
from ..plural import count
from ..scripts.effects import Does
from ..scripts.program import Program, Step
from .history import Request

_MOVES_ROWS = re.compile(
    r"(?i)RENAME\b|ALTER TABLE\b.*\b(?:RENAME|EXCHANGE PARTITION|USING(?! (?:INDEX|BTREE|HASH|GIST)\b))\b"
    r"|ALTER TABLE\b.*\bCHANGE (?:COLUMN )?+(?:IF EXISTS )?+`?(\w++)`? (?!`?\1\b)"
    r"|CREATE [\w ]{0,25}?TABLE\b.*\b(?:SELECT|RETURNING|AS TABLE)\b"
)
_PREPARED = re.compile(r"(?i)(?:(PREPARE)|(?:DEALLOCATE|DROP) PREPARE|DEALLOCATE) ([^ (]+)")


def harms_if_repeated(step: Step) -> bool:
    """Besides changes to rows, a second rename or copy can put an empty table in the place of a full one."""
    return Does.DATA in step.does or _MOVES_ROWS.match(step.code) is not None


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
    """

    resumes: bool = False
    skip: int = 0
    digest: str = ""
    replay: list[Step] = field(default_factory=list)
    prepare: list[Step] = field(default_factory=list)


def find_start(program: Program, earlier: Attempt | None, request: Request, *, took_effect: bool = False) -> Start:
    """`took_effect` says that the server shows the statement that the earlier attempt stopped at as done."""
    name = program.script.name
    if earlier is None or request.from_top:
        return Start()
    if not request.resume and earlier.changed_data:
        raise PartlyApplied(
            "an earlier attempt may have committed a change to the data, which running the file again would repeat",
            place=Place(name, earlier.next_line),
            details=[f"In that attempt, {earlier}"],
            hint="go on from there with `migrate --resume`, or run all of it again with `migrate --from-top`",
        )
    # With nothing but index builds and the like, going on is as safe as starting over, which would only fail.
    if not request.resume and not program.only_builds:
        return Start()
    if not is_unchanged(program, earlier):
        if not request.resume:
            return Start()
        raise PartlyApplied(
            f"the part that committed ({count(earlier.done, 'statement')}) has changed, so the file cannot be resumed",
            place=Place(name),
            hint="put it back as it was, or make it safe to repeat and use `migrate --from-top`",
        )
    if request.outcome == "applied" and not earlier.doubtful:
        raise UsageError(f"no statement of {name} is in doubt", hint="use `migrate --resume` without --outcome")
    step = step_at(program, earlier.done)
    if earlier.doubtful and request.resume and not request.outcome and not (step and Does.OUTSIDE in step.does):
        raise PartlyApplied(
            "the earlier attempt ended during this statement, and whether it took effect is unknown",
            place=step.place() if step else Place(name, earlier.next_line),
            hint="look in the database, then use `migrate --resume --outcome applied` or `--outcome not-applied`",
        )
    return _skipping(program, earlier.done + bool(step and (took_effect or request.outcome == "applied")))


def is_unchanged(program: Program, earlier: Attempt) -> bool:
    return reduce(chain, islice(program.steps(), earlier.done), "") == earlier.digest


def step_at(program: Program, index: int) -> Step | None:
    return next(islice(program.steps(), index, None), None)


def _skipping(program: Program, count: int) -> Start:
    start = Start(resumes=True)
    prepared: dict[str, Step] = {}
    # What the earlier session held and nothing can bring back, by name.
    lost: dict[str, str] = {}
    steps = program.steps()
    for step in islice(steps, count):
        start.skip, start.digest = start.skip + 1, chain(start.digest, step)
        if Does.TEMPORARY in step.does:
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
        elif Does.REPLAY in step.does:
            # Of the statements that lock tables, only the last one still holds.
            if Does.AUTOCOMMITS in step.does:
                start.replay = [earlier for earlier in start.replay if Does.AUTOCOMMITS not in earlier.does]
            start.replay.append(step)
    start.prepare = list(prepared.values())
    for step in steps if lost else ():
        if Does.TEMPORARY in step.does or ((named := _PREPARED.match(step.code)) and named[1]):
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
