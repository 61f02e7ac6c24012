"""Whether a file may run before an unfinished backfill: only if the tables end up the same whichever comes first."""

from __future__ import annotations

from collections.abc import Set

from ...migrations.program import Program
from ...sql.objects import Beyond, Kind, Role, When
from ...sql.parsing import END, Cursor, Nodes, Unreadable, parse, separated, walk
from ...sql.step import Step
from ...sql.syntax import unquote
from .job import Job
from .reach import Reach, Routes

_NO_COLUMN = ("CONSTRAINT", "UNIQUE", "PRIMARY", "FOREIGN", "CHECK", "EXCLUDE", "PARTITION", "SYSTEM", "PERIOD")


def overtakes(program: Program, job: Job, routes: Routes, *, with_triggers: bool) -> str | None:
    """What the file does that has to wait. `with_triggers` lets it make the triggers that the backfill awaits."""
    reach = job.reach(routes)
    for step in program.steps():
        if _only_adds(step, job, routes.routines) or (with_triggers and _makes_trigger_code(step)):
            continue
        # Apps may be waiting for a view that a versioned file has dropped.
        if not program.migration.version and _only_defines_views(step, reach):
            continue
        if reason := routes.of_step(step).meets(reach):
            return f"{reason} at line {step.statement.line}"
    return None


def _makes_trigger_code(step: Step) -> bool:
    subject = step.objects().subject if step.verb == "CREATE" else None
    return subject is not None and subject.kind in (Kind.TRIGGER, Kind.FUNCTION)


def _only_defines_views(step: Step, reach: Reach) -> bool:
    """Whether it makes or drops views that the backfill does not use, and reads no row for them."""
    objects = step.objects()
    now = objects.having(~Role(0), until=When.PERHAPS)
    unused = all(mention.kind is Kind.VIEW and mention.name.lower not in reach.words for mention in now)
    return step.verb in ("CREATE", "DROP") and bool(now) and unused and objects.beyond is Beyond.NOTHING


def _only_adds(step: Step, job: Job, routines: Set[str]) -> bool:
    """Whether it only adds columns, plain indexes, values of an enum, comments, grants or statistics."""
    if step.verb not in ("CREATE", "ALTER"):
        return step.verb in ("COMMENT", "GRANT") or _only_analyzes(step)
    try:
        cursor = Cursor(parse(step.statement.text, job.syntax))
        if cursor.take("ALTER TYPE"):
            cursor.qualified()
            return cursor.take("ADD VALUE") is not None
        if not cursor.take("ALTER TABLE"):
            return cursor.take("CREATE INDEX", "CREATE FULLTEXT INDEX", "CREATE SPATIAL INDEX") is not None
        cursor.take_all("IF EXISTS", "ONLY")
        cursor.qualified()
        return all(_is_addition(Cursor(action), job, routines) for action in separated(cursor.rest()))
    except Unreadable:
        return False


def _only_analyzes(step: Step) -> bool:
    return step.verb == "ANALYZE" and all(mention.role is Role.MAINTAINED for mention in step.objects().mentions)


def _is_addition(action: Cursor, job: Job, routines: Set[str]) -> bool:
    if action.take("ALGORITHM", "LOCK", "COMMENT", "ADD INDEX", "ADD KEY", "ADD FULLTEXT", "ADD SPATIAL"):
        return True
    if not action.take("ADD") or action.peek().up in _NO_COLUMN:
        return False
    action.take_all("COLUMN", "IF NOT EXISTS")
    columns = separated(action.bracket() or action.rest())
    return all(_is_apart(column, job, routines) for column in columns)


def _is_apart(column: Nodes, job: Job, routines: Set[str]) -> bool:
    """Whether the backfill works as before beside this new column, whose value does not depend on it."""
    said = {node.up for node in column}
    if not column or "PRIMARY" in said or any(_goes_by_position(template.nodes) for template in job.templates):
        return False
    if job.adds_rows and ("UNIQUE" in said or ("NOT" in said and "DEFAULT" not in said)):
        return False
    name, *definition = walk(Cursor(column).until({"REFERENCES", "AFTER"}) or column)
    used = {unquote(node.text).lower() for node in definition if node.is_name}
    filled = {filled.lower() for _, filled in job.fills}
    return unquote(name.text).lower() not in job.names and not used & (filled | routines)


def _goes_by_position(query: Nodes) -> bool:
    """Whether it takes or gives all of a table's columns, as `SELECT *` and an INSERT with no list do."""
    for at, (before, node, after) in enumerate(zip([END, *query], query, [*query[1:], END], strict=False)):
        if node.up == "NATURAL" or (node.up == "*" and before.up in ("SELECT", "DISTINCT", "RETURNING", ",", ".")):
            return True
        # Unless it is the function, REPLACE puts the default back into each column that it does not list.
        if node.up == "REPLACE" and after.up != "(":
            return True
        if node.up == "INSERT":
            cursor = Cursor(query[at:])
            cursor.until({"(", "SELECT", "WITH", "VALUES"})
            listed = cursor.bracket()
            if not listed or listed[0].up in ("SELECT", "WITH"):
                return True
    return any(_goes_by_position(node.items) for node in query if node.items)
