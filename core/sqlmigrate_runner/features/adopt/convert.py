"""`import`: writes what a reader made of another tool's folder as a folder of ours, whole or not at all."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...database.parts import language_of
from ...database.plugins import dialect_class
from ...errors import FileError, Place, UsageError, mask_passwords
from ...migrations.folder import REPEATABLE
from ...migrations.migration import Migration
from ...migrations.program import Program
from ...migrations.reader import Reader
from ...migrations.sql_file import SqlFile
from ...migrations.survey import survey
from ...plural import count
from ...settings import Settings
from ...sql.effects import Effect
from .ledgers import KINDS, LedgerKind
from .naming import FIRST, repeatable_names, versioned_names
from .origin import LEDGER, LEFT_OUT, Origin
from .source import SourceFolder, SourceHistory, SourceStep
from .tools import READERS, recognise

_NO_TRANSACTION = "-- sqlmigrate:no-transaction\n"
_DIALECT_MARKS = {
    "postgres": r"\$\$|::\w|\b(?:(?:big)?serial|jsonb|timestamptz|bytea|concurrently|create extension)\b",
    "mysql": r"\b(?:auto_increment|engine ?=|unsigned|utf8mb4|longtext|delimiter|modify column)\b|/\*!",
    "sqlite": r"\b(?:autoincrement|pragma|without rowid|sqlite_\w+)\b",
    "sqlserver": r"(?m)^go\s*$|\[dbo\]|\bdbo\.|\b(?:n?varchar ?\(max|identity ?\( ?[0-9]|begin tran\b|begin try\b)",
}


@dataclass
class Imported:
    """`files` has each new file's origin, and `left_out` the reason for each path in the source."""

    tool: str
    dialect: str
    files: dict[str, str] = field(default_factory=dict)
    undo: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def convert(
    folder: str,
    settings: Settings,
    *,
    tool: str | None = None,
    placeholders: Mapping[str, str] | None = None,
    leave_out: bool = False,
) -> Imported:
    """Converts `folder` into `settings.dir`."""
    source = SourceFolder(folder, settings.encoding, placeholders or {})
    target = Path(settings.folder()).resolve()
    tool = _tool(source, tool)
    history = _read(source, tool)
    result = Imported(tool, settings.dialect or _dialect(history), {}, history.undo, history.strays, history.notes)
    try:
        _check_target(source.root.resolve(), target)
        # On the target's own file system, so that a rename moves it.
        near = next(place for place in (target, *target.parents) if place.exists())
        with tempfile.TemporaryDirectory(prefix=".import-", dir=near) as scratch:
            draft = _Draft(Path(scratch, "new"), settings.encoding, result)
            draft.write(history.steps)
            if result.left_out and not leave_out:
                raise FileError(
                    f"{count(len(result.left_out), 'file')} cannot be converted, so nothing was written",
                    details=[f"{path}: {reason}" for path, reason in result.left_out.items()],
                    hint="rewrite them as plain SQL, or import the rest with --leave-out",
                )
            _publish(draft.root, target)
    except OSError as error:
        raise FileError(f"cannot be written: {error.strerror}", place=Place(str(target))) from None
    return result


def _tool(source: SourceFolder, chosen: str | None) -> str:
    if chosen and chosen.lower() not in READERS:
        raise UsageError(f"unknown tool {chosen!r}", hint=f"use one of: {', '.join(READERS)}")
    tools = [chosen.lower()] if chosen else recognise(source)
    if len(tools) > 1:
        message = f"{source.root} has the marks of several tools: {', '.join(tools)}"
        raise UsageError(message, hint="say which one ran it, with --tool")
    return tools[0]


def _read(source: SourceFolder, tool: str) -> SourceHistory:
    history = READERS[tool].read(source)
    history.refuse_duplicates()
    if not history.steps:
        below = sorted({path.partition("/")[0] for path in source.sql if "/" in path})
        missing = "migrations" if tool == "plain" else f"migrations of {tool}"
        raise FileError(
            f"{source.root} holds no {missing}",
            details=[f"{path}: {reason}" for path, reason in history.strays.items()],
            hint=f"import the folder below it that does: {', '.join(below)}" if below else "check the path",
        )
    known = {*(step.path for step in history.steps), *history.undo, *history.superseded, *history.strays}
    why = "it has no number or date" if tool == "plain" else f"{tool} would not run a file of this name"
    for path in source.sql:
        if path not in known:
            history.strays[path] = "it is in a sub-folder" if "/" in path and tool == "plain" else why
    return history


def _dialect(history: SourceHistory) -> str:
    """A guess will do: it decides only quoting and what cannot run in a transaction, and those are among the marks."""
    scores = dict.fromkeys(_DIALECT_MARKS, 0.0)
    for step in history.steps:
        code = re.sub(r"--.*", "", step.text[:100_000].lower())
        if "`" in code:
            # A weak mark, since SQLite takes backticks too.
            scores["mysql"] += 0.1
        for name, marks in _DIALECT_MARKS.items():
            if re.search(marks, code):
                scores[name] += 1
    return max(scores, key=scores.__getitem__)


def _check_target(source: Path, target: Path) -> None:
    if target.is_relative_to(source):
        raise UsageError(f"{target} is inside the source, which is never changed", hint="name a new folder with --dir")
    if target.exists() and not all(name.startswith(".") for name in os.listdir(target)):
        raise UsageError(f"{target} is not empty", hint="name a new folder with --dir")


def _publish(draft: Path, target: Path) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
        return
    # The folder itself must stay, since it may be a mount or someone's working directory.
    with ExitStack() as undo:
        for entry in list(draft.iterdir()):
            undo.callback(shutil.move, entry.rename(target / entry.name), entry)
        undo.pop_all()


class _Draft:
    """The new folder. Each file is put to the runner's own reader, which decides whether it needs the directive."""

    def __init__(self, root: Path, encoding: str, result: Imported) -> None:
        self.root, self.encoding, self.result = root, encoding, result
        language = language_of(dialect_class(result.dialect))
        self.reader = Reader(language, language.syntax)
        # The tool's own ledger, until a file is found that names it.
        self.ledger = next((kind for kind in KINDS if kind.tool == result.tool), None)

    def write(self, steps: list[SourceStep]) -> None:
        versioned = [step for step in steps if step.number is not None]
        repeatable = [step for step in steps if step.number is None]
        names = [*versioned_names(versioned, self.result.notes), *repeatable_names(repeatable)]
        self.root.mkdir(parents=True)
        if repeatable:
            (self.root / REPEATABLE).mkdir()
        for name, step in zip(names, versioned + repeatable, strict=True):
            origin = Origin(self.result.tool, step.path, step.id, step.checksum, step.role)
            if obstacle := step.obstacle or self._convert(name, step, origin):
                self.result.left_out[step.path] = obstacle
                text = "-- This step was left out. Write its SQL here before this file is first applied.\n"
                self._save(name, origin._replace(role=LEFT_OUT), text)

    def _convert(self, name: str, step: SourceStep, origin: Origin) -> str | None:
        """Why the runner refuses the file, if it does even with the directive."""
        directive = _NO_TRANSACTION if step.no_transaction else ""
        try:
            program = survey(self._save(name, origin, directive + step.text), self.reader)
        except UnicodeError:
            return f"a placeholder's value cannot be written as {self.encoding}"
        except FileError as error:
            if step.no_transaction:
                source = mask_passwords(error.place.source).strip()[:80] if error.place else ""
                return f"{error.message}: {source}" if source else error.message
            obstacle = self._convert(name, replace(step, no_transaction=True), origin)
            if not obstacle:
                self.result.notes.append(f"{name} is marked no-transaction: {error.message}")
            return obstacle
        if self.ledger and self.ledger.tables[0] in step.text.lower():
            self._provide_ledger(self.ledger, program)
        return None

    def _provide_ledger(self, ledger: LedgerKind, program: Program) -> None:
        """The tool made its ledger before the first file ran, and some histories count on that."""
        table = ledger.tables[0]
        for step in program.steps():
            if re.search(rf"(?i)\b{table}\b", step.code):
                if Effect.CREATES_TABLE not in step.effects or step.table != table:
                    name = f"{FIRST}_{table.strip('_')}.sql"
                    user = program.migration.name
                    text = f"CREATE TABLE IF NOT EXISTS {table} ({ledger.definition});\n"
                    self._save(name, Origin(self.result.tool, role=LEDGER), f"-- {user} expects this table.\n{text}")
                    self.result.notes.append(f"{name} creates {table} in a new database, since {user} expects it")
                self.ledger = None
                return

    def _save(self, name: str, origin: Origin, text: str) -> Migration:
        # The runner keeps the CRLFs in a dump's data only if the file begins as a dump does.
        opening = "--\n" if "\r\n" in text else ""
        # In the encoding of the setting, so that the same setting reads it back.
        data = f"{opening}{origin.header()}\n{text}".encode(self.encoding.removesuffix("-sig"))
        path = os.path.join(self.root, name)
        with open(path, "wb") as file:
            file.write(data)
        self.result.files[name] = origin.path
        return SqlFile(None, name, path, self.encoding)
