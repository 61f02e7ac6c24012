"""Hands each statement to what reads its kind, and reads the blocks and routines that hold further statements."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from ..sql.parsing import Cursor, Nodes, Unreadable, calls, parse, separated, words
from . import rows
from .creating import begin_table, create, fill_from
from .dropping import drop, rename, truncate
from .objects import alter
from .queries import common_tables
from .reading import Reading

_HARMLESS = frozenset(
    "COMMENT GRANT REVOKE ANALYZE ANALYSE BEGIN START COMMIT END SAVEPOINT RELEASE PREPARE DEALLOCATE "
    "SHOW VALUES".split()
)
# Within a block: what leads up to a statement, and what is no SQL at all.
_LEADS = ("BEGIN NOT ATOMIC", "BEGIN ATOMIC", "BEGIN", "ELSE", "LOOP", "REPEAT", "EXCEPTION")
_CONDITIONS = ("IF", "ELSIF", "ELSEIF", "WHEN", "CASE")
_LOOPS = ("WHILE", "FOR", "FOREACH")
_PROCEDURAL = frozenset(
    "END RAISE RETURN NULL EXIT CONTINUE GET ASSERT OPEN FETCH MOVE CLOSE LEAVE ITERATE SIGNAL RESIGNAL UNTIL".split()
)
_DEPTH = 8
_CHANGES_SCHEMA = re.compile(r"\b(?:ALTER|DROP|RENAME)\s+(?:TABLE|VIEW)\b", re.IGNORECASE)


def read(reading: Reading, nodes: Nodes) -> None:
    """Applies one statement to the model. What cannot be understood is reported."""
    reading.options = ""
    try:
        cursor = Cursor(nodes)
        if not nodes or reading.rules.read(reading, Cursor(nodes)):
            return
        if nodes[0].up in ("INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE", "VALUES", "SET", "DO"):
            for function in filter(None, map(reading.function, calls(nodes))):
                if function.volatile and function.source and _CHANGES_SCHEMA.search(function.source):
                    read_text(reading, function.source)
        if handler := _HANDLERS.get(nodes[0].up):
            cursor.next()
            handler(reading, cursor)
        elif nodes[0].up not in _HARMLESS and nodes[0].up not in reading.rules.harmless_statements:
            raise cursor.unknown()
    except Unreadable as error:
        reading.report("unreadable", cause=str(error))
    except IndexError:
        reading.report("unreadable", cause="a part of it is missing")


def read_block(reading: Reading, nodes: Nodes, line_of: Callable[[int], int] | None = None) -> None:
    """Procedural code. Every statement in it is taken to run, whatever condition it is under."""
    if reading.depth == _DEPTH:
        raise Unreadable("its routines call each other too deeply")
    site = reading.site
    declaring = False
    reading.depth += 1
    try:
        for cursor in map(Cursor, reading.rules.statements(nodes)):
            if line_of:
                reading.site = replace(site, line=line_of(cursor.peek().start))
            declaring = _pass_control(reading, cursor, declaring)
            if line_of and cursor:
                reading.site = replace(site, line=line_of(cursor.peek().start))
            assigns = any(node.up == ":=" for node in cursor.nodes[cursor.at :][:4]) or cursor.peek(1).up == "="
            if declaring or assigns or cursor.peek().up in _PROCEDURAL or cursor.peek().up == "DECLARE":
                _follow_calls(reading, cursor.rest())
            else:
                read(reading, cursor.rest())
    finally:
        reading.site = site
        reading.depth -= 1


def read_text(reading: Reading, text: str, line: int | None = None) -> None:
    """Code in a string. `line` is where that begins, if it stands in this file."""
    if not line:
        reading.indirect_sql.append(text)
    current_line = line or 0
    counted_to = 0

    def line_of(offset: int) -> int:
        nonlocal current_line, counted_to
        current_line += text.count("\n", counted_to, offset)
        counted_to = offset
        return current_line

    read_block(reading, parse(text, reading.rules.syntax), line_of if line else None)


def _pass_control(reading: Reading, cursor: Cursor, declaring: bool) -> bool:
    """Moves to the statement proper, and says whether that is among declarations."""
    while True:
        # A label is `<<name>>` or `name:`.
        if cursor.take("< <"):
            cursor.at += 3
        elif cursor.peek(1).up == ":":
            cursor.at += 2
        elif reading.rules.declare_sections and cursor.take("DECLARE"):
            declaring = True
        elif cursor.take(*_LEADS):
            declaring = False
        elif not declaring and (word := cursor.take(*_CONDITIONS, *_LOOPS)):
            _follow_calls(reading, cursor.until({"THEN"} if word in _CONDITIONS else {"LOOP", "DO"}))
            cursor.take("THEN", "LOOP", "DO")
        else:
            return declaring


def _follow_calls(reading: Reading, nodes: Nodes, *, for_effect: bool = False) -> None:
    """Reads the user's own functions. One that is not known is suspect only where it is called `for_effect`."""
    if any(node.up == "EXECUTE" for node in nodes):
        reading.report("unreadable", cause="it runs SQL that is put together at run time")
    for name in calls(nodes):
        function = reading.function(name)
        if function and function.volatile and function.source is not None:
            read_text(reading, function.source)
        elif for_effect:
            may_write = function.volatile if function else name.text.lower() not in reading.rules.functions
            if may_write:
                reading.report("unreadable", cause=f"what {name.text}() does is not known")


def _select(reading: Reading, cursor: Cursor, common: Nodes = ()) -> None:
    listed = cursor.until({"INTO", "FROM"})
    into = cursor.take("INTO")
    if into and reading.rules.selects_into_tables(reading):
        modifiers = cursor.take_all("TEMP", "TEMPORARY", "UNLOGGED", "TABLE")
        if table := begin_table(reading, cursor.qualified(), modifiers):
            fill_from(reading, table, [*common, *cursor.nodes])
            reading.put(table)
        return
    rest = cursor.rest()
    _follow_calls(reading, listed, for_effect=not into)
    _follow_calls(reading, rest, for_effect=not into and len(rest) > 2 and rest[2].up == "(")


def _call(reading: Reading, cursor: Cursor) -> None:
    parts = cursor.qualified()
    function = reading.find_object("function", parts)[1]
    if not function or function.source is None:
        raise Unreadable(f"what the procedure {parts[-1].text} does is not known")
    read_text(reading, function.source)


def _execute(reading: Reading, cursor: Cursor) -> None:
    cursor.take("IMMEDIATE")
    pieces = separated(cursor.until({"INTO", "USING"}), "||")
    if not pieces or any(node.kind != "string" for piece in pieces for node in piece):
        raise Unreadable("it runs SQL that is put together at run time")
    read_text(reading, "".join(node.value for piece in pieces for node in piece))


def _with(reading: Reading, cursor: Cursor) -> None:
    cursor.at = 0
    for _, _, query in common_tables(cursor):
        if query and query[0].up in ("INSERT", "UPDATE", "DELETE", "MERGE"):
            read(reading, query)
    common = cursor.nodes[: cursor.at]
    main = Cursor(cursor.rest())
    if main.take("INSERT", "REPLACE"):
        rows.insert(reading, main, common)
    elif main.take("SELECT"):
        _select(reading, main, common)
    elif main.peek().up != "(":
        read(reading, main.nodes)


def _explain(reading: Reading, cursor: Cursor) -> None:
    if " ANALYZE " in words(cursor.until({"SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE"})):
        read(reading, cursor.rest())


def _rollback(reading: Reading, cursor: Cursor) -> None:
    if reading.transition.tables or reading.transition.objects:
        raise Unreadable("which of the changes before it are undone is not followed")


def _set(reading: Reading, cursor: Cursor) -> None:
    for item in separated(cursor.rest()):
        said = [node.value if node.kind == "string" else node.text for node in item]
        said = [word.lower() for word in said if word.upper() not in ("@", ".", "=", ":=", "TO", "SESSION", "LOCAL")]
        if len(said) > 1:
            reading.settings["".join(said[:-1])] = said[-1]


_HANDLERS: dict[str, Callable[[Reading, Cursor], None]] = {
    "CREATE": create,
    "ALTER": alter,
    "DROP": drop,
    "RENAME": rename,
    "TRUNCATE": truncate,
    "INSERT": rows.insert,
    "REPLACE": rows.insert,
    "UPDATE": rows.update,
    "DELETE": rows.delete,
    "MERGE": rows.merge,
    "WITH": _with,
    "SELECT": _select,
    "PERFORM": _select,
    "CALL": _call,
    "EXECUTE": _execute,
    "EXPLAIN": _explain,
    "SET": _set,
    "ROLLBACK": _rollback,
    "ABORT": _rollback,
    "(": lambda reading, cursor: read(reading, cursor.nodes[0].items),
}
