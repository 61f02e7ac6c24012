"""A dry run: the statements that a run would send for each file, through the same checks and gates."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..features.backfill.check import BackfillCheck
from ..migrations.program import Program, Step
from ..sql.effects import Effect
from ..sql.lexer import Statement
from ..sql.secrets import mask_rows
from .attempts import Attempt, Attempts
from .check import Check, open_gates, tell_warnings
from .history import History
from .reading import reader_for
from .recovery import Start, find_start, step_at


def preview(history: History) -> Iterator[tuple[str, str]]:
    migrations = history.due()
    reader, checks = reader_for(history.session), open_gates(history, dry_run=True)
    attempts = Attempts(history.session).read()
    tell_warnings(checks)
    for check in checks if migrations else ():
        check.before_run(migrations)
    for migration in migrations:
        program, earlier = reader.read(migration), attempts.get(migration.key)
        for check in checks:
            check.before_file(program)
        start = find_start(program, earlier, history.request)
        for check in checks:
            check.after_file(program)
        # So that a file with nothing to send is named too.
        yield migration.name, ""
        text = _backfill(program, checks) if program.directive("backfill") else _file(program, earlier, start)
        yield from ((migration.name, piece) for piece in text)


def _file(program: Program, earlier: Attempt | None, start: Start) -> Iterator[str]:
    saved = json.loads(earlier.saved_state or "{}") if earlier else {}
    if not program.transactional:
        yield "-- Runs outside a transaction\n"
    if start.skip:
        first = step_at(program, start.skip)
        yield f"-- Resumes at {first.place() if first else 'its end'}\n"
    if start.skip and "session" in saved:
        yield "-- The settings and variables that the earlier attempt left are restored\n"
    if earlier and "build" in saved:
        yield f"-- The index at line {earlier.next_line} is not built again if the earlier attempt has finished it\n"
    yield from _sql(chain(_opening(program), start.replay, start.prepare, islice(program.steps(), start.skip, None)))


def _backfill(program: Program, checks: list[Check]) -> Iterator[str]:
    holding = next(check.holding for check in checks if isinstance(check, BackfillCheck))
    if holding.supposed[program.migration.key].complete:
        yield "-- A backfill that runs at once, with {batch} as the whole table, unless that has grown by then\n"
        yield from _sql(chain(_opening(program), program.steps()))
    else:
        yield "-- A backfill that is only queued. `backfill run` will run this for each batch:\n"
        yield "\n".join(f"--   {line}" for line in "".join(_sql(program.steps())).split("\n"))


def _opening(program: Program) -> list[Step]:
    """What is sent ahead of the file's own steps: settings that must precede the transaction, and `session_sql`."""
    preamble = program.reader.preamble
    if not program.transactional:
        return list(preamble)
    return [*program.early, *(step for step in preamble if Effect.EARLY not in step.effects)]


def _sql(steps: Iterable[Step]) -> Iterator[str]:
    for number, step in enumerate(steps):
        text, rows = _terminated(step.statement), step.statement.data
        yield f"\n{text}" if number else text
        if rows is not None:
            yield "\n"
            yield from mask_rows(step.statement.text, rows)
            yield "\\."


def _terminated(statement: Statement) -> str:
    """As the server's own client would need it."""
    text, syntax = statement.masked(), statement.syntax
    if syntax.batch_separator:
        return f"{text}\nGO"
    if any(mark in text.rpartition("\n")[2] for mark in ("--", "#", "//")):
        *_, last = syntax.tokens(statement.text, comments=True)
        if last.kind == "comment":
            text += "\n"
    if syntax.delimiter_command and ";" in text and any(token.text == ";" for token in syntax.tokens(statement.text)):
        return f"DELIMITER ;;\n{text};;\nDELIMITER ;"
    return f"{text};"
