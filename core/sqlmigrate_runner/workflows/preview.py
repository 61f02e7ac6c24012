"""A dry run: the statements that a run would send for each file, through the same checks and gates."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..database.attempts import Attempt, Attempts
from ..scripts.effects import Does
from ..scripts.lexer import Statement
from ..scripts.program import Program, Step
from ..scripts.secrets import mask_rows
from .gates import Gate, open_gates, tell_warnings
from .gates.backfill import BackfillGate
from .history import History
from .reading import reader_for
from .recovery import Start, find_start, step_at


def preview(history: History) -> Iterator[tuple[str, str]]:
    scripts = history.due()
    reader, gates = reader_for(history.session), open_gates(history, dry_run=True)
    attempts = Attempts(history.session).read()
    tell_warnings(gates)
    for gate in gates if scripts else ():
        gate.before_run(scripts)
    for script in scripts:
        program, earlier = reader.read(script), attempts.get(script.key)
        for gate in gates:
            gate.before_file(program)
        start = find_start(program, earlier, history.request)
        for gate in gates:
            gate.after_file(program)
        # So that a file with nothing to send is named too.
        yield script.name, ""
        text = _backfill(program, gates) if program.directive("backfill") else _file(program, earlier, start)
        yield from ((script.name, piece) for piece in text)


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


def _backfill(program: Program, gates: list[Gate]) -> Iterator[str]:
    holding = next(gate.holding for gate in gates if isinstance(gate, BackfillGate))
    if holding.supposed[program.script.key].complete:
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
    return [*program.early, *(step for step in preamble if Does.EARLY not in step.does)]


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
