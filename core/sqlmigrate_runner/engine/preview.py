"""A dry run: the statements that a run would send for each migration, past the same checks."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ..migrations.program import Program
from ..migrations.survey import survey
from .attempts import Attempt, Attempts
from .check import Check, tell_warnings
from .history import History
from .reading import reader_for
from .recovery import Start, find_start, step_at
from .rendering import as_sql, opening


def preview(history: History, checks: Sequence[Check]) -> Iterator[tuple[str, str]]:
    migrations, reader = history.due(), reader_for(history.session)
    attempts = Attempts(history.session).read()
    tell_warnings(checks)
    if not migrations:
        return
    for check in checks:
        check.before_run(migrations)
    for migration in migrations:
        program, earlier = survey(migration, reader), attempts.get(migration.key)
        for check in checks:
            check.before_file(program)
        start = find_start(program, earlier, history.request)
        for check in checks:
            check.after_file(program)
        # So that a file with nothing to send is named too.
        yield migration.name, ""
        text = next(filter(None, (check.preview(program) for check in checks)), None) or _file(program, earlier, start)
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
    yield from as_sql(chain(opening(program), start.replay, start.prepare, islice(program.steps(), start.skip, None)))
