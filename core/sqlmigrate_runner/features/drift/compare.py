"""`drift`, `drift --accept`, and the snapshot of tables that are taken over."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...database.parts import require_catalog
from ...database.session import Session
from ...engine.history import History
from ...engine.reading import reader_for
from ...engine.workspace import Workspace
from ...errors import Unsupported, UsageError
from ...migrations.folder import Folder
from ...schema.catalog import Catalog, Table
from ...schema.diff import Difference, TableName, diff, differing
from ...schema.parts import TABLE
from ...sql.syntax import Syntax
from .dialects import witness_for
from .statements import Statements
from .table import Stored
from .unfinished import Unfinished
from .witness import Tables
from .wording import Change

_TRIES = 3

# The file is for the other databases: on this one it would fail, since the change is there already.
ADVICE = "undo each change, or put it in a file and run `baseline VERSION` and `drift --accept`"


@dataclass(frozen=True)
class Drift:
    """`uncertain` changes may be the runner's own. `watched` is False if files are recorded without a snapshot."""

    managed: list[str]
    changes: list[Change]
    uncertain: list[Change]
    watched: bool = True


def history_of(workspace: Workspace, session: Session) -> History:
    """The files are needed only to judge a run that never finished, so there need be no folder."""
    return History(session, workspace.folder() if workspace.settings.dir else Folder({}, []))


def find(history: History) -> tuple[Drift, Catalog]:
    """Takes no lock and writes nothing. Returns the catalog that it compared with, too."""
    _require_catalog(history.session)
    witness = witness_for(history.session)
    snapshot = witness.snapshot
    for _ in range(_TRIES):
        history.versions.read()
        notes, stored = snapshot.notes(), snapshot.tables()
        catalog = witness.catalog(None)
        # A run that began meanwhile has left its note by now, or has come and gone.
        later = snapshot.notes()
        if not history.versions.has_moved() or (notes and later.keys() == notes.keys()):
            break
    live = witness.tables_in(catalog)
    stored |= Unfinished(history, witness, notes | later).doubted(stored, live)
    watched = snapshot.exists() or not history.versions.records
    return Drift(sorted(map(str, stored)), *_compare(stored, live, snapshot.syntax), watched), catalog


def accept(workspace: Workspace, names: Collection[str] = ()) -> Drift:
    """Makes the managed tables, or just those named, the standard as they are now. Returns what that accepted."""
    with workspace.locked() as session:
        _require_catalog(session)
        history, witness = history_of(workspace, session), witness_for(session)
        snapshot = witness.snapshot
        with session.lock.in_hand():
            is_first = not snapshot.exists() and not names
            # Read before anything is created, so that a missing folder changes nothing.
            applied = _applied_statements(History(session, workspace.folder())) if is_first else None
            snapshot.create()
        with session.lock.transaction():
            stored = snapshot.tables()
            # A table that is named may be in another runner's schema.
            live = witness.tables_in(session.catalog() if names else witness.catalog(None))
            unfinished = Unfinished(history, witness, snapshot.notes())
            updates: dict[TableName, Stored | None] = {**unfinished.doubted(stored, live)}
            tables = stored | {table: doubted for table, doubted in updates.items() if doubted}
            chosen = {_table_named(name, [*tables, *live], session) for name in names} or set(tables)
            if applied:
                chosen |= {table for table in live if applied.change(table) and not witness.is_tenant(table.schema)}
            updates |= {table: Stored(live[table], {}) if table in live else None for table in chosen}
            session.lock.verify()
            snapshot.store(updates, stored)
            unfinished.close()
    accepted = _compare({table: tables[table] for table in chosen if table in tables}, live, snapshot.syntax)
    managed = [str(table) for table, kept in {**stored, **updates}.items() if kept]
    return Drift(sorted(managed), *accepted)


def start_managing(session: Session, catalog: Catalog, tables: Iterable[Table | None]) -> None:
    """Stores these tables of the catalog as they stand. Call it within `lock.for_run()`, outside any transaction.

    One that is managed already keeps its snapshot, and so its drift.
    """
    witness = witness_for(session)
    snapshot = witness.snapshot
    live = witness.tables_in(catalog._replace(tables=tuple(filter(None, tables))))
    with session.lock.in_hand():
        snapshot.create()
    with session.lock.transaction():
        new = live.keys() - snapshot.tables().keys()
        snapshot.store({table: Stored(live[table], {}) for table in sorted(new)}, ())


def _require_catalog(session: Session) -> None:
    try:
        require_catalog(session)
    except Unsupported:
        raise Unsupported(f"drift is not supported on {session.dialect.name}, whose schema cannot be read") from None


def _compare(stored: dict[TableName, Stored], live: Tables, syntax: Syntax) -> tuple[list[Change], list[Change]]:
    """The changes that are not the runner's, and those that may be."""
    certain: list[Difference] = []
    uncertain: list[Difference] = []
    for table, (expected, doubts) in sorted(stored.items()):
        now = live.get(table, {})
        if parts := differing(expected, now, syntax):
            if TABLE not in doubts or TABLE not in parts:
                # A doubt that has since been undone is none.
                doubts = {part: doubts[part] for part in parts if part in doubts}
            assumed = Stored(expected, doubts).assumed
            uncertain += diff({table: expected}, {table: assumed}, syntax)
            certain += diff({table: assumed}, {table: now}, syntax)
    return [Change.of(each, syntax) for each in certain], [Change.of(each, syntax) for each in uncertain]


def _applied_statements(history: History) -> Statements:
    """A first snapshot covers the tables that these change."""
    records = history.versions.read() | history.repeatables.read()
    migrations = (*history.folder.versioned.values(), *history.folder.repeatable)
    return Statements([migration for migration in migrations if migration.key in records], reader_for(history.session))


def _table_named(name: str, tables: list[TableName], session: Session) -> TableName:
    """With or without its schema. The exact case wins over any other."""
    for spell in (str, str.lower):
        for table in tables:
            if spell(name) in (spell(str(table)), spell(f"{table.schema or session.dialect.schema}.{table.name}")):
                return table
    raise UsageError(f"there is no table {name}", hint="name tables as `drift` lists them")
