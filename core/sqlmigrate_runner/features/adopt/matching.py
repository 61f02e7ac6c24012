"""Which of our files another tool's ledger says are applied."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...migrations.folder import Folder
from ...migrations.migration import Migration
from .ledgers import Entries, LedgerKind, flyway_checksum, rank
from .origin import BASELINE, LEDGER, LEFT_OUT, Origin

Origins = Mapping[Migration, Origin]


class LedgerMatch(NamedTuple):
    """`problems` make the ledger unfit to go by."""

    applied: list[Migration]
    problems: list[str]
    notes: list[str]


def origins_of(migrations: Iterable[Migration]) -> dict[Migration, Origin]:
    return {migration: origin for migration in migrations if (origin := Origin.of(migration))}


def id_in(kind: LedgerKind, migration: Migration, origins: Origins) -> str | None:
    """In a folder that was never imported the names have to do. In one that was, a file without an origin is new."""
    origin = origins.get(migration)
    if origin and origin.tool == kind.tool:
        return origin.id
    if kind.id_of is None or migration.version is None or (origins and not origin):
        return None
    return kind.id_of(origin.path if origin else migration.name)


def match(kind: LedgerKind, entries: Entries, folder: Folder, origins: Origins) -> LedgerMatch:
    found = LedgerMatch([], [f"{key} failed, or never finished" for key in entries.failed], [])
    paths: dict[str, str] = {}
    for migration in folder.versioned.values():
        origin = origins.get(migration, Origin(kind.tool, migration.name))
        key = id_in(kind, migration, origins)
        if key is not None and paths.setdefault(key, origin.path) != origin.path:
            found.problems.append(f"{key} could be {paths[key]} or {origin.path}")
        if origin.role == LEDGER:
            found.applied.append(migration)
        elif origin.role == BASELINE:
            if any(rank(done) >= rank(key or "") for done in [*entries.applied, entries.floor or ""]):
                found.applied.append(migration)
            else:
                found.problems.append(f"{migration.name} stands for all up to {key}, and the database is not that far")
        elif entries.has(key):
            found.applied.append(migration)
            theirs = entries.applied.get(key or "")
            if theirs is not None and origin.role != LEFT_OUT:
                ours = _checksum(migration, origins)
                if ours != theirs:
                    found.problems.append(f"{origin.path} has the checksum {ours}, but was applied with {theirs}")
        elif origin.role == LEFT_OUT:
            found.notes.append(f"{origin.path} was left out and has not run here; {migration.name} keeps its place")
    _judge_unknown(kind, entries, paths, found)
    if entries.applied and not any(map(entries.has, paths)) and not entries.failed:
        found.problems.append("none of what it lists is among the files")
    for migration in folder.repeatable:
        theirs = (entries.repeatable or {}).get(id_in(kind, migration, origins) or "")
        if theirs is not None and theirs == _checksum(migration, origins) and origins[migration].role != LEFT_OUT:
            found.applied.append(migration)
    return found


def _checksum(migration: Migration, origins: Origins) -> int | None:
    origin = origins.get(migration)
    return flyway_checksum(migration.chunks()) if origin is None else origin.checksum


def _judge_unknown(kind: LedgerKind, entries: Entries, paths: Mapping[str, str], found: LedgerMatch) -> None:
    """What the ledger lists and no file stands for."""
    first = min(map(rank, paths), default=[])
    harmless = []
    for key, checksum in entries.applied.items():
        if key in paths:
            continue
        # Old files get squashed away, and Flyway's classes, which have no checksum, may live anywhere.
        if rank(key) < first or (kind.tool == "flyway" and checksum is None):
            harmless.append(key)
        else:
            found.problems.append(f"{key} was applied, but no file stands for it")
    if harmless:
        found.notes.append(f"{kind.tool} also applied {len(harmless)} without a file here, up to {harmless[-1]}")
