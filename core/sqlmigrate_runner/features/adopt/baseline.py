"""`baseline`: records files as applied without running them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...database.facts import StoredValues
from ...database.session import Session
from ...engine.attempts import Attempts
from ...engine.history import History
from ...engine.reading import reader_for
from ...engine.workspace import Workspace
from ...errors import FileError, HistoryError, Place, Unsupported, UsageError
from ...guard.guard import Guard
from ...migrations.folder import Folder
from ...migrations.migration import Migration
from ...migrations.plan import Plan
from ...migrations.version import Version
from ...schema.catalog import Catalog, Column, Table
from ...schema.diff import lacking, say_missing
from ...sql.lexer import split
from ..apps.table import Apps
from ..backfill.adopting import find_progress
from ..backfill.table import BackfillQueue
from ..drift.compare import start_managing
from . import handover
from .foreign import ForeignLedger, ledgers_in
from .matching import Origins, match, origins_of


@dataclass
class Baselined:
    recorded: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ledger: str | None = None


def up_to(workspace: Workspace, version: Version, *, check: bool = True) -> Baselined:
    folder = workspace.folder()
    if version not in folder.versioned:
        raise UsageError(f"no file has the version {version}", hint="name the last file that the database has")
    migrations = [migration for number, migration in folder.versioned.items() if number <= version]
    with workspace.locked() as session:
        _require_sql(session, migrations)
        try:
            catalog = session.catalog()
        except Unsupported as error:
            if check:
                error.hint = "check the schema yourself, then pass --unchecked"
                raise
            catalog = Catalog("")
        tables = _described(session, migrations, check=check) if check or catalog.tables else {}
        if check:
            hint = "baseline an earlier version, or pass --unchecked if the database is right"
            _require_present(session, tables, catalog, hint)
            taken_over = [name.rpartition(".")[2].lower() for name in tables]
        else:
            taken_over = [table.name for table in catalog.tables]
        result = _record(session, folder, migrations, ledgers_in(catalog), taken_over, Baselined())
        _watch_for_drift(session, tables, catalog)
        return result


def from_ledger(workspace: Workspace, table: str | None = None) -> Baselined:
    folder = workspace.folder()
    origins = origins_of([*folder.versioned.values(), *folder.repeatable])
    with workspace.locked() as session:
        catalog = session.catalog()
        ledger = _choose_ledger(catalog, origins, table)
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
            _require_present(session, tables, catalog, f"check that {ledger} is the one for these files")
        result = _record(session, folder, found.applied, [ledger], (), Baselined(notes=found.notes, ledger=str(ledger)))
        _watch_for_drift(session, tables, catalog)
        return result


def _require_sql(session: Session, migrations: Sequence[Migration]) -> None:
    """A dump that failed leaves an empty file, from which a new database would get no tables."""
    syntax = reader_for(session).syntax
    if not any(
        statement.text for migration in migrations for statement in split(migration.chunks(), syntax, migration.name)
    ):
        raise FileError(
            "this file has no SQL, so it cannot describe the database, and nothing was recorded",
            place=Place(migrations[0].name),
            hint="take the dump again, and check that the command succeeds",
        )


def _choose_ledger(catalog: Catalog, origins: Origins, table: str | None) -> ForeignLedger:
    tool = next((origin.tool for origin in origins.values()), "plain")
    if table:
        schema, _, name = table.rpartition(".")
        named = ForeignLedger.of(catalog.table(name, schema or None), tool)
        found = [named] if named else []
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


def _described(session: Session, migrations: Sequence[Migration], *, check: bool) -> dict[str, tuple[str, ...]]:
    """The tables and columns that the files create. Without `check`, a file that cannot be read is passed over."""
    guard = Guard(session.dialect.name, session.dialect.version, edition=session.settings.edition)
    for migration in migrations:
        try:
            guard.replay(migration)
        except FileError:
            if check:
                raise
    return guard.tables()


def _find(catalog: Catalog, name: str) -> Table | None:
    schema, _, bare = name.rpartition(".")
    return catalog.table(bare, schema or None) or catalog.table(name)


def _watch_for_drift(session: Session, tables: Iterable[str], catalog: Catalog) -> None:
    """From here on, `drift` compares with these tables as they stand."""
    found = (_find(catalog, name) for name in tables)
    ours = [table for table in found if table and not ForeignLedger.of(table)]
    if ours:
        start_managing(session, catalog, ours)


def _require_present(session: Session, tables: dict[str, tuple[str, ...]], catalog: Catalog, hint: str) -> None:
    if absent := list(_absent(session, tables, catalog)):
        message = "the database lacks some of what these files describe, so nothing was recorded"
        raise HistoryError(message, details=absent, hint=hint)


def _absent(session: Session, tables: dict[str, tuple[str, ...]], catalog: Catalog) -> Iterator[str]:
    for name, columns in tables.items():
        schema, _, bare = name.rpartition(".")
        if table := _find(catalog, name):
            wanted = Table(schema, bare, columns=tuple(Column(column, "") for column in columns))
            yield from map(say_missing, lacking(wanted, table))
        # A table without known columns is one that the files only mention, perhaps after IF EXISTS.
        # The catalog leaves out the server's own tables.
        elif columns and not session.dialect.is_table(session.dialect.qualify(schema, bare)):
            yield f"the table {name} is missing"


def _record(
    session: Session,
    folder: Folder,
    migrations: Sequence[Migration],
    ledgers: Sequence[ForeignLedger],
    tables: Sequence[str],
    result: Baselined,
) -> Baselined:
    history = History(session, folder)
    attempts = Attempts(session)
    versions, repeatables = history.versions, history.repeatables
    with session.lock.in_hand():
        versions.create()
        Plan.make(folder, versions.read()).check(out_of_order=True)
        if any(migration.version is None for migration in migrations):
            repeatables.create()
        # Apps whose login may not run DDL register there, perhaps before any file is pending.
        Apps(session).create()
        if ledgers:
            StoredValues(session).create()
        new = [migration for migration in migrations if migration.key not in versions.records]
        backfills = {row.version: row for row in find_progress(history, new)}
        if backfills:
            BackfillQueue(session).create()
    with session.lock.transaction():
        versions.read()
        repeatables.read()
        unfinished = attempts.read()
        for migration in migrations:
            ledger = versions if migration.version else repeatables
            if migration.key not in ledger.records:
                kind = "adopted" if ledgers else "baseline"
                if progress := backfills.get(migration.key):
                    kind = "backfill"
                    BackfillQueue(session).insert(progress)
                    if not progress.complete:
                        result.notes.append(f"{migration.name} is not shown to have run; `backfill run` does it")
                ledger.note(ledger.write(migration, kind=kind))
                result.recorded.append(migration.name)
                if migration.key in unfinished:
                    attempts.delete(migration.key)
        if ledgers:
            handover.remember(session, ledgers, tables, source=bool(result.ledger))
    plan = Plan.make(folder, versions.records)
    result.pending = [migration.name for migration in plan.pending]
    result.notes += (
        f"{migration.name} was passed over; `migrate --out-of-order` applies it" for migration in plan.late
    )
    return result
