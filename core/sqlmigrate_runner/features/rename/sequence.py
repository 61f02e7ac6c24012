"""`new --rename` and `new --contract`."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from ...engine.history import History
from ...errors import FileError, UsageError
from ...guard.dialects import Rules, find
from ...migrations.folder import LATER
from ...migrations.version import Version
from ...settings import Settings
from ...sql.parsing import calls, parse
from ...sql.syntax import NAME, name_parts
from ..authoring.new_file import next_names, write_new
from .dialects import rename_class
from .phases import BACKFILL, CONTRACT, EXPAND, Heading, stem_of, waiting_in
from .writer import NAME_BYTES, Rename, mentions, refusal


@dataclass(frozen=True)
class Written:
    """`files` are paths, the contraction last. `plan` says which deployment belongs between which of them."""

    files: list[str]
    plan: list[str]
    notes: list[str]


def write_rename(history: History, request: str) -> Written:
    """Reads the column from the live schema, and writes all of the files or none."""
    settings = history.session.settings
    rename = _prepare(history, request)
    steps = {EXPAND: rename.expand(), BACKFILL: rename.backfill(), **rename.enforce()}
    steps = {step: sql for step, sql in steps.items() if sql} | {CONTRACT: rename.contract()}
    column = f"{rename.table_sql}.{rename.old_sql}"
    stem = stem_of(rename.table.name, rename.old.name, rename.new)
    names = next_names(settings.folder(), [f"{stem}_{step}" for step in steps if step != CONTRACT])
    names.append(f"{LATER}/{stem}_{CONTRACT}.sql")
    after = f"-- sqlmigrate:after-backfill {Version.parse(names[1])}\n"
    paths = []
    with ExitStack() as undo:
        for name, (step, sql) in zip(names, steps.items(), strict=True):
            wait = "" if step in (EXPAND, BACKFILL) else after
            text = f"{Heading(column, rename.new_sql, step)}\n{wait}{sql}"
            paths.append(write_new(settings.folder(), name, text, settings.encoding))
            undo.callback(os.remove, paths[-1])
        undo.pop_all()
    notes = [
        f"The trigger {trigger.name} will fire for each row that the backfill copies."
        for trigger in rename.fired_by_copy()
    ]
    notes += (f"Before the contraction, check {name}, which may use {column}." for name in rename.suspects())
    return Written(paths, _plan(names, column, rename.new_sql), notes)


def _prepare(history: History, request: str) -> Rename:
    session = history.session
    writer = rename_class(session.dialect)
    rules = find(session.dialect.name)()
    *schema, name, old, new = _names_in(request, rules)
    for migration in history.plan().pending:
        if any(mentions(chunk, name) for chunk in migration.chunks()):
            hint = "run `migrate` first: the files are written from this database's schema"
            raise UsageError(f"{migration.name} is pending, and may change {name}", hint=hint)
    catalog = session.catalog()
    table = catalog.table(name, *schema)
    if not table or "view" in table.kind:
        raise UsageError(f"this database has no table {'.'.join([*schema, name])}", hint="check the name")
    column = table.column(old)
    if not column:
        hint = f"choose from {', '.join(column.name for column in table.columns)}"
        raise UsageError(f"{table.name} has no column {old}", hint=hint)
    if any(rules.key(other.name) == rules.key(new) for other in table.columns):
        raise UsageError(f"{table.name} has a column {new} already", hint="choose another name")
    column = writer.with_exact_default(session, table, column)
    called = calls(parse(column.default or "", rules.syntax))
    default_is_stable = all(rules.stored(function).lower() in rules.stable_functions for function in called)
    rename = writer(session, catalog, table, column, new, default_is_stable=default_is_stable)
    if obstacles := list(dict.fromkeys(rename.obstacles())):
        raise refusal(table, column, obstacles)
    return rename


def _names_in(request: str, rules: Rules) -> list[str]:
    """The three or four names of [SCHEMA.]TABLE.OLD:NEW, as the server stores them."""
    match = re.fullmatch(rf"\s*({NAME})\s*:\s*({NAME})\s*", request) if request.isprintable() else None
    source = name_parts(match[1]) if match else []
    target = name_parts(match[2]) if match else []
    if len(source) not in (2, 3) or len(target) != 1 or len(target[0].encode()) > NAME_BYTES:
        message = f"--rename takes TABLE.OLD:NEW, with names of at most {NAME_BYTES} bytes"
        raise UsageError(message, hint="try `new --rename users.mail:email`")
    nodes = [node for node in parse(request, rules.syntax) if node.up not in (".", ":")]
    if len(nodes) != len(source) + 1 or not all(node.is_name for node in nodes):
        raise UsageError(f"{request} is not how this database spells names", hint="quote them as its SQL does")
    return [rules.stored(node) for node in nodes]


def _plan(names: list[str], old: str, new: str) -> list[str]:
    expand, backfill, *enforce = (str(Version.parse(name)) for name in names[:-1])
    enforcing = f", then `migrate` again for {', '.join(enforce)}" if enforce else ""
    return [
        f"1. Deploy these files with today's code. `migrate` applies {expand}, queues {backfill} and exits with 3.",
        f"2. Run `backfill run`{enforcing}. Until then no code may use {new}.",
        f"3. Deploy code that uses {new} and no longer maps {old}, one app at a time. Old releases go on working.",
        f"4. Once you will not roll back, retire the releases that map {old}: `apps retire`.",
        f"5. In a later deployment, run `new --contract` and `migrate`, which removes {old} and the triggers.",
    ]


def write_contraction(settings: Settings, which: str | None) -> str:
    """Moves a file out of later/ and gives it the next version. `which` is TABLE.OLD or the file's name."""
    directory = settings.folder()
    waiting = waiting_in(directory)
    chosen = []
    for path in waiting:
        name = os.path.basename(path)
        known_as = [name, name[:-4], f"{LATER}/{name}", path]
        if heading := Heading.of(path, settings.encoding):
            known_as += [heading.column, f"{heading.column}:{heading.new}"]
        if not which or which.lower() in map(str.lower, known_as):
            chosen.append(path)
    if not waiting:
        raise UsageError(f"no file is waiting in {os.path.join(directory, LATER)}", hint="`new --rename` writes one")
    if len(chosen) != 1:
        details = [os.path.basename(path) for path in waiting]
        raise UsageError("say which of these files is due", details=details, hint="run `new --contract FILE`")
    [name] = next_names(directory, [os.path.basename(chosen[0])[:-4]])
    target = os.path.join(directory, name)
    try:
        os.rename(chosen[0], target)
    except OSError as error:
        raise FileError(f"cannot move {chosen[0]} to {target}: {error.strerror}") from None
    with suppress(OSError):
        os.rmdir(os.path.dirname(chosen[0]))
    return target
