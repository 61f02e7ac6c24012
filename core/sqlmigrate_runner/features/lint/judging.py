"""Chooses which files the guard judges, and against what."""

from __future__ import annotations

from ...database.session import Session
from ...engine.history import History
from ...engine.reading import reader_for
from ...errors import UsageError
from ...guard import Guard, Verdict
from ...migrations.folder import Folder
from ...migrations.version import Version
from ...schema.catalog import Catalog


def guard_for(
    session: Session, catalog: Catalog | None = None, *, live: bool = True, server_version: str | None = None
) -> Guard:
    """A guard for this server that starts from `catalog`, else from its schema or, unless `live`, from nothing."""
    dialect = session.dialect
    if catalog is None and live:
        catalog = session.catalog()
    version = server_version or dialect.version
    return Guard(dialect.name, version, catalog, session.settings.edition, reader_for(session).syntax)


def lint_files(guard: Guard, folder: Folder, since: Version | None) -> list[Verdict]:
    """The files after `since` are one deployment. Without it, each file is one."""
    # A mistyped version could otherwise leave nothing to judge, and pass.
    if since is not None and since != Version(0) and since not in folder.versioned:
        raise UsageError(f"no file has the version {since}", hint="give --since the newest deployed version, or 0")
    verdicts = []
    for migration in folder.migrations:
        if since is not None and migration.version is not None and migration.version <= since:
            guard.replay(migration)
            continue
        verdicts.append(guard.judge(migration, guard.backfilled))
        if since is None:
            guard.deployed()
    return verdicts


def lint_pending(history: History, server_version: str | None = None, catalog: Catalog | None = None) -> list[Verdict]:
    """What is pending, as one deployment, against the live schema. `catalog` saves reading that again."""
    session, folder, plan = history.session, history.folder, history.plan()
    guard, past = guard_for(session, catalog, server_version=server_version), guard_for(session, live=False)
    # `migrate` holds a file back until the backfills before it are verified, so here they count as done.
    for migration in folder.versioned.values():
        if migration.key in history.versions.records and migration.contains("backfill"):
            past.replay(migration)
    migrations = (*plan.pending, *plan.due(folder, history.repeatables.records, revert=True))
    return [guard.judge(migration, past.backfilled | guard.backfilled) for migration in migrations]
