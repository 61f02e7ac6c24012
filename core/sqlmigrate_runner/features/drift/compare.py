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
from ...migrations.survey import survey
from ...schema.catalog import Catalog, Table
from .claims import Claims
from .items import TABLE, Change, Live, changes, differing, key_of, name_of
from .table import Key, Snapshot, Stored
from .unfinished import Unfinished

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
    session, snapshot = history.session, Snapshot(history.session)
    _require_catalog(session)
    for _ in range(_TRIES):
        history.versions.read()
        runs, stored = snapshot.runs(), snapshot.tables()
        catalog = session.catalog()
        # A run that began meanwhile has left its note by now, or has come and gone.
        later = snapshot.runs()
        if not history.versions.has_moved() or (runs and later.keys() == runs.keys()):
            break
    live = Live.of(session, catalog)
    stored |= Unfinished(history, runs | later).suspect(stored, live, {*stored, *live.tables})
    watched = snapshot.exists() or not history.versions.records
    return Drift(sorted(map(name_of, stored)), *_compare(stored, live), watched), catalog


def accept(workspace: Workspace, names: Collection[str] = ()) -> Drift:
    """Makes the managed tables, or just those named, the standard as they are now. Returns what that accepted."""
    with workspace.locked() as session:
        history, snapshot = history_of(workspace, session), Snapshot(session)
        _require_catalog(session)
        with session.lock.in_hand():
            first = not snapshot.exists() and not names
            # Read before anything is created, so that a missing folder changes nothing.
            described = _described(History(session, workspace.folder())) if first else Claims()
            snapshot.create()
        with session.lock.transaction():
            stored, live = snapshot.tables(), Live.read(session)
            unfinished = Unfinished(history, snapshot.runs())
            suspects = unfinished.suspect(stored, live, {*stored, *live.tables})
            tables = stored | suspects
            chosen = {_key_named(name, [*tables, *live.tables], session) for name in names} or set(tables)
            chosen |= {key for key in live.tables if described.names(key) and key[0] not in live.tenants}
            updates = suspects | {key: Stored(live.tables[key], {}) if key in live.tables else None for key in chosen}
            session.lock.verify()
            snapshot.store({key: new for key, new in updates.items() if new != stored.get(key)}, stored)
            unfinished.close(snapshot)
    accepted = _compare({key: tables[key] for key in chosen if key in tables}, live)
    return Drift(sorted(name_of(key) for key in chosen if key in live.tables), *accepted)


def start_managing(session: Session, catalog: Catalog, tables: Iterable[Table | None]) -> None:
    """Stores these tables of the catalog as they stand. Call it within `lock.for_run()`, outside any transaction.

    One that is managed already keeps its snapshot, and so its drift.
    """
    snapshot = Snapshot(session)
    live = Live.of(session, catalog).tables
    with session.lock.in_hand():
        snapshot.create()
    with session.lock.transaction():
        keys = {key_of(session, table) for table in tables if table} - snapshot.tables().keys()
        snapshot.store({key: Stored(live[key], {}) for key in sorted(keys)}, ())


def _require_catalog(session: Session) -> None:
    try:
        require_catalog(session)
    except Unsupported:
        raise Unsupported(f"drift is not supported on {session.dialect.name}, whose schema cannot be read") from None


def _compare(stored: dict[Key, Stored], live: Live) -> tuple[list[Change], list[Change]]:
    """The changes that are not the runner's, and those that may be."""
    certain: list[Change] = []
    uncertain: list[Change] = []
    for key, table in sorted(stored.items()):
        now = live.tables.get(key, {})
        if table.expected != now:
            # A doubt that has since been undone is none.
            doubts = {item: table.doubts[item] for item in differing(table.expected, now) if item in table.doubts}
            assumed = Stored(table.expected, table.doubts if TABLE in doubts else doubts).assumed
            uncertain += changes(key, table.expected, assumed)
            certain += changes(key, assumed, now)
    return certain, uncertain


def _described(history: History) -> Claims:
    """The tables that the applied files name, which a first snapshot covers."""
    claims, reader = Claims(), reader_for(history.session)
    records = history.versions.read() | history.repeatables.read()
    for migration in (*history.folder.versioned.values(), *history.folder.repeatable):
        if migration.key in records:
            claims.add(program := survey(migration, reader))
            claims.tables |= dict.fromkeys(program.created)
    return claims


def _key_named(name: str, keys: list[Key], session: Session) -> Key:
    """With or without its schema. The exact case wins over any other."""
    spellings = [(key, (name_of(key), f"{key[0] or session.dialect.schema}.{key[1]}")) for key in keys]
    exact = (key for key, forms in spellings if name in forms)
    found = next(exact, None) or next((key for key, forms in spellings if name.lower() in map(str.lower, forms)), None)
    if found is None:
        raise UsageError(f"there is no table {name}", hint="name tables as `drift` lists them")
    return found
