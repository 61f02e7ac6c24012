"""`baseline`: records files as applied without running them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from ...database.apps import Apps
from ...database.attempts import Attempts
from ...database.backfills import Backfills
from ...database.catalog import Catalog, Table
from ...database.facts import Facts
from ...database.session import Session
from ...errors import FileError, HistoryError, Place, Unsupported, UsageError
from ...guard.guard import Guard
from ...scripts.folder import Folder, Script
from ...scripts.lexer import split
from ...scripts.plan import Plan
from ...scripts.version import Version
from ..backfill.adopting import find_progress
from ..drift.check import start_managing
from ..history import History
from ..migrator import Migrator
from ..reading import reader_for
from . import handover
from .foreign import Foreign, ledgers_in
from .matching import Origins, match, origins_of


@dataclass
class Baselined:
    recorded: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ledger: str | None = None


def up_to(migrator: Migrator, version: Version, *, check: bool = True) -> Baselined:
    folder = migrator.folder()
    if version not in folder.versioned:
        raise UsageError(f"no file has the version {version}", hint="name the last file that the database has")
    scripts = [script for number, script in folder.versioned.items() if number <= version]
    with migrator.locked() as session:
        _require_sql(session, scripts)
        try:
            catalog = session.catalog()
        except Unsupported as error:
            if check:
                error.hint = "check the schema yourself, then pass --unchecked"
                raise
            catalog = Catalog("")
        tables = _described(session, scripts, check=check) if check or catalog.tables else {}
        if check:
            hint = "baseline an earlier version, or pass --unchecked if the database is right"
            _require(session, tables, catalog, hint)
        names = [name.rpartition(".")[2].lower() for name in tables] if check else [t.name for t in catalog.tables]
        result = _record(session, folder, scripts, ledgers_in(catalog), names, Baselined())
        _watch(session, tables, catalog)
        return result


def from_ledger(migrator: Migrator, table: str | None = None) -> Baselined:
    folder = migrator.folder()
    origins = origins_of([*folder.versioned.values(), *folder.repeatable])
    with migrator.locked() as session:
        catalog = session.catalog()
        ledger = _choose(catalog, origins, table)
        entries = ledger.read(session)
        if not (entries.applied or entries.failed or entries.floor or entries.repeatable):
            # Recording anything would stop `migrate` from noticing that the database is already built.
            raise HistoryError(
                f"{ledger} is empty, so nothing was recorded",
                hint="use `migrate` if the database is new; otherwise say how far it is with `baseline VERSION`",
            )
        found = match(ledger.kind, entries, folder, origins)
        if found.problems:
            raise HistoryError(
                f"{ledger} does not agree with these files, so nothing was recorded",
                details=found.problems,
                hint=f"put it right with {ledger.kind.tool}, or import the folder that built this database",
            )
        # Unless the files came from this ledger's tool, their numbers can agree with it by chance.
        check = not any(origin.tool == ledger.kind.tool for origin in origins.values())
        tables = _described(session, found.applied, check=check)
        if check:
            _require(session, tables, catalog, f"check that {ledger} is the one for these files")
        result = _record(session, folder, found.applied, [ledger], (), Baselined(notes=found.notes, ledger=str(ledger)))
        _watch(session, tables, catalog)
        return result


def _require_sql(session: Session, scripts: Sequence[Script]) -> None:
    """A dump that failed leaves an empty file, from which a new database would get no tables."""
    syntax = reader_for(session).syntax
    if not any(statement.text for script in scripts for statement in split(script.chunks(), syntax, script.name)):
        raise FileError(
            "this file has no SQL, so it cannot describe the database, and nothing was recorded",
            place=Place(scripts[0].name),
            hint="take the dump again, and check that the command succeeds",
        )


def _choose(catalog: Catalog, origins: Origins, table: str | None) -> Foreign:
    tool = next((origin.tool for origin in origins.values()), "plain")
    if table:
        schema, _, name = table.rpartition(".")
        found = [ledger] if (ledger := Foreign.of(catalog.table(name, schema or None), tool)) else []
    else:
        found = ledgers_in(catalog)
    usable = [ledger for ledger in found if ledger.kind.id_of]
    # Files without a tool's marks may have been taken for another's.
    usable = [ledger for ledger in usable if ledger.kind.tool == tool] or usable
    if len(usable) > 1:
        message = f"the database has several ledgers: {', '.join(map(str, usable))}"
        raise UsageError(message, hint="name one with --ledger-table")
    if not usable:
        raise HistoryError(
            f"{table} is not a ledger of SQL files" if table else "the database has no ledger of SQL files",
            details=[f"{ledger} does not list SQL files" for ledger in found],
            hint="name the ledger with --ledger-table, or say how far the database is with `baseline VERSION`",
        )
    return usable[0]


def _described(session: Session, scripts: Sequence[Script], *, check: bool) -> dict[str, tuple[str, ...]]:
    """Without `check`, a file that cannot be read is no obstacle, since it will never run here."""
    guard = Guard(session.dialect.name, session.dialect.version, edition=session.settings.edition)
    for script in scripts:
        with nullcontext() if check else suppress(FileError):
            guard.replay(script)
    return guard.tables()


def _find(catalog: Catalog, name: str) -> Table | None:
    schema, _, bare = name.rpartition(".")
    return catalog.table(bare, schema or None) or catalog.table(name)


def _watch(session: Session, tables: Iterable[str], catalog: Catalog) -> None:
    """From here on, `drift` compares with these tables as they stand."""
    if found := [table for name in tables if (table := _find(catalog, name)) and not Foreign.of(table)]:
        start_managing(session, catalog, found)


def _require(session: Session, tables: dict[str, tuple[str, ...]], catalog: Catalog, hint: str) -> None:
    if absent := list(_absent(session, tables, catalog)):
        message = "the database lacks some of what these files describe, so nothing was recorded"
        raise HistoryError(message, details=absent, hint=hint)


def _absent(session: Session, tables: dict[str, tuple[str, ...]], catalog: Catalog) -> Iterator[str]:
    for name, columns in tables.items():
        schema, _, bare = name.rpartition(".")
        if table := _find(catalog, name):
            yield from (f"the column {name}.{column} is missing" for column in columns if not table.column(column))
        # A table without known columns is one that the files only mention, perhaps after IF EXISTS.
        # The catalog leaves out the server's own tables.
        elif columns and not session.dialect.is_table(session.dialect.qualify(schema, bare)):
            yield f"the table {name} is missing"


def _record(
    session: Session,
    folder: Folder,
    scripts: Sequence[Script],
    ledgers: Sequence[Foreign],
    tables: Sequence[str],
    result: Baselined,
) -> Baselined:
    history, attempts = History(session, folder), Attempts(session)
    versions, repeatables = history.versions, history.repeatables
    with session.lock.briefly():
        versions.create()
        Plan.make(folder, versions.read()).check(out_of_order=True)
        if any(script.version is None for script in scripts):
            repeatables.create()
        # Apps whose login may not run DDL register there, perhaps before any file is pending.
        Apps(session).create()
        if ledgers:
            Facts(session).create()
        new = [script for script in scripts if script.key not in versions.records]
        backfills = {row.version: row for row in find_progress(history, new)}
        if backfills:
            Backfills(session).create()
    with session.lock.transaction():
        versions.read()
        repeatables.read()
        unfinished = attempts.read()
        for script in scripts:
            ledger = versions if script.version else repeatables
            if script.key not in ledger.records:
                kind = "adopted" if ledgers else "baseline"
                if progress := backfills.get(script.key):
                    kind = "backfill"
                    Backfills(session).insert(progress)
                    if not progress.complete:
                        result.notes.append(f"{script.name} is not shown to have run; `backfill run` does it")
                ledger.note(ledger.write(script, kind=kind))
                result.recorded.append(script.name)
                if script.key in unfinished:
                    attempts.delete(script.key)
        if ledgers:
            handover.remember(session, ledgers, tables, source=bool(result.ledger))
    plan = Plan.make(folder, versions.records)
    result.pending = [script.name for script in plan.pending]
    result.notes += (f"{script.name} was passed over; `migrate --out-of-order` applies it" for script in plan.late)
    return result
