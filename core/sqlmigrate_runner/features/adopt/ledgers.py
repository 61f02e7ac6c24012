"""Other tools' ledgers: what each looks like, and what its rows say. Nothing here touches a database."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from posixpath import basename, dirname
from typing import Any, NamedTuple

from ...settings import OTHER_LEDGERS

Rows = Sequence[Sequence[Any]]


class Entries(NamedTuple):
    """`applied` has each id with its checksum, if any. Everything up to the version `floor` counts as applied too."""

    applied: dict[str, int | None]
    failed: Sequence[str] = ()
    floor: str | None = None
    repeatable: dict[str, int | None] | None = None

    def has(self, key: str | None) -> bool:
        if key is None:
            return False
        return key in self.applied or (self.floor is not None and rank(key) <= rank(self.floor))


def _listed(rows: Rows) -> Entries:
    return Entries(dict.fromkeys(".".join(map(str, row)) for row in rows))


class LedgerKind(NamedTuple):
    """`columns` are those that are read, sorted by the first.

    `id_of` gives the ledger's id for a path, for the tools that run SQL files. `definition` is that of the tool's own
    table, for histories that alter it.
    """

    tool: str
    columns: tuple[str, ...]
    entries: Callable[[Rows], Entries] = _listed
    id_of: Callable[[str], str | None] | None = None
    definition: str | None = None

    @property
    def tables(self) -> tuple[str, ...]:
        return OTHER_LEDGERS[self.tool]


def flyway_version(version: str) -> str:
    """Flyway takes 1_2, 01.2 and 1.2.0 for one version."""
    return re.sub(r"(?:\.0)+$", "", ".".join(part.lstrip("0") or "0" for part in re.split("[._]", version)))


def flyway_checksum(chunks: Iterable[str]) -> int:
    """CRC-32 of the text without its line ends, as a signed number."""
    crc = 0
    for chunk in chunks:
        crc = zlib.crc32(chunk.encode().translate(None, b"\r\n"), crc)
    return crc if crc < 2**31 else crc - 2**32


def rank(version: str) -> list[int]:
    """Another tool's version as a sort key."""
    return [int(part) for part in re.findall("[0-9]+", version)]


def _flyway(rows: Rows) -> Entries:
    versioned: dict[str, int | None] = {}
    repeatable: dict[str, int | None] = {}
    failed = []
    floor = None
    for _, version, description, kind, checksum, success in rows:
        if version is None:
            state, key = repeatable, description
        else:
            state, key = versioned, flyway_version(version)
        if not success:
            failed.append(key)
        elif kind == "DELETE" or kind.startswith("UNDO"):
            state.pop(key, None)
        elif kind.endswith("BASELINE"):
            floor = key
        elif kind != "SCHEMA":
            state[key] = checksum
    return Entries(versioned, failed, floor, repeatable)


def _golang_migrate(rows: Rows) -> Entries:
    versions = [str(version) for version, _ in rows if int(version) >= 0]
    failed = [str(version) for version, dirty in rows if dirty]
    return Entries(dict.fromkeys(versions), failed, versions[-1] if versions else None)


def _goose(rows: Rows) -> Entries:
    # Old releases add a row for each rollback, and every release starts with a row for version 0.
    latest = {str(version): is_applied for _, version, is_applied in rows if version}
    return Entries(dict.fromkeys(version for version, is_applied in latest.items() if is_applied))


def _prisma(rows: Rows) -> Entries:
    live = [(name, finished) for name, finished, rolled_back in rows if rolled_back is None]
    applied = dict.fromkeys(name for name, finished in live if finished is not None)
    return Entries(applied, [name for name, finished in live if finished is None])


def _sqlx(rows: Rows) -> Entries:
    applied = dict.fromkeys(str(version) for version, success, *_ in rows if success)
    return Entries(applied, [str(version) for version, success, *_ in rows if not success])


def _digits(path: str) -> str | None:
    match = re.match("[0-9]+", basename(path))
    return match[0] if match else None


def _number(path: str) -> str | None:
    digits = _digits(path)
    return digits and str(int(digits))


def _flyway_id(path: str) -> str | None:
    match = re.match(r"[vV]?([0-9]+(?:[._][0-9]+)*)", basename(path))
    return flyway_version(match[1]) if match else None


def _folder(path: str) -> str | None:
    return dirname(path) or None


def _diesel_id(path: str) -> str | None:
    return dirname(path).partition("_")[0].replace("-", "") or None


def _stem(path: str) -> str:
    return basename(path).rpartition(".")[0]


_NOW = "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP"
KINDS = (
    LedgerKind(
        "flyway",
        ("installed_rank", "version", "description", "type", "checksum", "success"),
        _flyway,
        _flyway_id,
        "installed_rank INT NOT NULL PRIMARY KEY, version VARCHAR(50), description VARCHAR(200) NOT NULL, "
        "type VARCHAR(20) NOT NULL, script VARCHAR(1000) NOT NULL, checksum INT, installed_by VARCHAR(100) NOT NULL, "
        f"installed_on {_NOW}, execution_time INT NOT NULL, success BOOLEAN NOT NULL",
    ),
    LedgerKind(
        "golang-migrate",
        ("version", "dirty"),
        _golang_migrate,
        _number,
        "version BIGINT NOT NULL PRIMARY KEY, dirty BOOLEAN NOT NULL",
    ),
    LedgerKind(
        "goose",
        ("id", "version_id", "is_applied"),
        _goose,
        _number,
        f"id SERIAL PRIMARY KEY, version_id BIGINT NOT NULL, is_applied BOOLEAN NOT NULL, tstamp {_NOW}",
    ),
    LedgerKind(
        "diesel",
        ("version",),
        _listed,
        _diesel_id,
        f"version VARCHAR(50) NOT NULL PRIMARY KEY, run_on {_NOW}",
    ),
    LedgerKind(
        "prisma",
        ("migration_name", "finished_at", "rolled_back_at"),
        _prisma,
        _folder,
        "id VARCHAR(36) NOT NULL PRIMARY KEY, checksum VARCHAR(64) NOT NULL, finished_at TIMESTAMP NULL, "
        "migration_name VARCHAR(255) NOT NULL, logs TEXT, rolled_back_at TIMESTAMP NULL, "
        f"started_at {_NOW}, applied_steps_count INT NOT NULL DEFAULT 0",
    ),
    LedgerKind(
        "sqlx",
        ("version", "success", "installed_on", "execution_time"),
        _sqlx,
        _number,
        f"version BIGINT NOT NULL PRIMARY KEY, description TEXT NOT NULL, installed_on {_NOW}, "
        "success BOOLEAN NOT NULL, checksum TEXT NOT NULL, execution_time BIGINT NOT NULL",
    ),
    LedgerKind(
        "yoyo",
        ("migration_id",),
        _listed,
        _stem,
        "migration_hash VARCHAR(64) NOT NULL PRIMARY KEY, migration_id VARCHAR(255), applied_at_utc TIMESTAMP NULL",
    ),
    LedgerKind("dbmate", ("version",), _listed, _digits, "version VARCHAR(128) NOT NULL PRIMARY KEY"),
    LedgerKind("django", ("app", "name")),
    LedgerKind("alembic", ("version_num",)),
    LedgerKind("ef core", ("migrationid",)),
    LedgerKind("ef core", ("migration_id",)),
    LedgerKind("ef6", ("migrationid",)),
    LedgerKind("liquibase", ("filename", "id", "author")),
    LedgerKind("dbup", ("scriptname",)),
    LedgerKind("roundhouse", ("script_name",)),
)
# Their columns give them away under any name.
_DISTINCT = ("flyway", "goose", "prisma", "sqlx")
TABLES = frozenset(table for kind in KINDS for table in kind.tables)


def identify(table: str, columns: Collection[str], tool: str | None = None) -> LedgerKind | None:
    """Whose ledger a table is. With `tool`, the table is known to be a ledger, and probably that tool's."""
    present = {column.lower() for column in columns}
    fitting = [kind for kind in KINDS if present.issuperset(kind.columns)]
    for kind in fitting:
        if kind.tool in _DISTINCT or table.lower() in kind.tables:
            return kind
    of_sql_files = [kind for kind in fitting if kind.id_of]
    if not tool or not of_sql_files:
        return None
    return next((kind for kind in of_sql_files if kind.tool == tool), of_sql_files[0])
