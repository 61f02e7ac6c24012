"""Who uses this database: each application's releases, and the tables and columns that they map."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...database.facts import StoredValues
from ...database.ledger import now, whoami
from ...database.own_table import OwnTable
from ...database.session import Session
from ...errors import DatabaseError

_OWNER = "owner"
# Stored for the schema of the runner's tables, so that a database restored under another name is still protected.
_HOME = ""
# The app of the rows that stand for unfinished renames. They are retired and map nothing, so they hold nothing.
_NO_APP = ""
_COLUMNS = """
    app {key} NOT NULL,
    release_name {key} NOT NULL,
    variant varchar(64) NOT NULL,
    footprint {text} NOT NULL,
    on_startup varchar(20),
    db_login {text},
    registered_by {text} NOT NULL,
    registered_at varchar(32) NOT NULL,
    retired_at varchar(32),
    PRIMARY KEY (app, release_name, variant)
"""


class MappedColumn(NamedTuple):
    """A column as a model sees it. None stands for "does not apply" or "unknown".

    `type` is the SQL type that the framework would create, in lower case. `filled` says that the app can give it a
    value in an INSERT. `references` is a table, and `on_delete` what deleting its row is expected to do: cascade,
    set null, set default, restrict or no action. `emulated` says that the app does that itself, as Django does.
    `version` marks an optimistic lock's counter.
    """

    name: str
    type: str = ""
    nullable: bool = True
    filled: bool = True
    length: int | None = None
    precision: int | None = None
    scale: int | None = None
    aware: bool | None = None
    references: str | None = None
    on_delete: str | None = None
    emulated: bool = False
    version: bool = False


class MappedTable(NamedTuple):
    """`schema` is None where it is not known. `writes` is False for a model that only reads.

    `certain` is False for a table that need not exist, such as one that usually lives in another database.
    """

    name: str
    columns: tuple[MappedColumn, ...] = ()
    schema: str | None = None
    writes: bool = True
    certain: bool = True

    def column(self, name: str) -> MappedColumn | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def is_named(self, table: str) -> bool:
        """`table` is NAME or SCHEMA.NAME, in any case. Where either lacks a schema, the name decides."""
        table, own = table.lower(), self.name.lower()
        if table != own and not table.endswith(f".{own}"):
            return False
        return table == own or self.schema is None or table == f"{self.schema.lower()}.{own}"


class Footprint(NamedTuple):
    """What a release's models map. With `everything`, they are not known, and `tables` may be only a part."""

    tables: tuple[MappedTable, ...] = ()
    everything: bool = False

    @property
    def names(self) -> set[str]:
        return {table.name for table in self.tables}

    @classmethod
    def of(cls, tables: Iterable[MappedTable], *, everything: bool = False) -> Footprint:
        """Merges models that share a table. No tables at all means everything."""
        groups: dict[tuple[str, str], list[MappedTable]] = defaultdict(list)
        for table in tables:
            groups[table.schema or "", table.name].append(table)
        merged = []
        for _, group in sorted(groups.items()):
            # The last of a name counts, and a column is a counter if any model says so.
            mapped = sorted((column for table in group for column in table.columns), key=lambda each: each.version)
            columns = {column.name: column for column in mapped}
            in_order = tuple(columns[name] for name in sorted(columns))
            writes, certain = any(table.writes for table in group), any(table.certain for table in group)
            merged.append(group[0]._replace(columns=in_order, writes=writes, certain=certain))
        return cls(tuple(merged), everything or not merged)

    @classmethod
    def load(cls, text: str) -> Footprint:
        stored = json.loads(text)
        tables = (
            MappedTable(name, tuple(MappedColumn(*column) for column in columns), *rest)
            for name, columns, *rest in stored["tables"]
        )
        return cls(tuple(tables), stored["everything"])

    def dump(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))

    def digest(self) -> str:
        # `certain` can differ between the processes of one release.
        mapped = self._replace(tables=tuple(table._replace(certain=True) for table in self.tables))
        return hashlib.sha256(mapped.dump().encode()).hexdigest()[:12]

    def moved(self, old: str | None, new: str | None) -> Footprint:
        """With the tables of one schema in another."""
        tables = (table._replace(schema=new) if table.schema == old else table for table in self.tables)
        return self._replace(tables=tuple(tables))

    def maps(self, table: str, column: str | None = None) -> bool:
        """Whether a model is known to map it."""
        return any(each.is_named(table) and (column is None or each.column(column)) for each in self.tables)

    def uses(self, table: str, column: str | None = None) -> bool:
        """Whether it may be in use."""
        return self.everything or self.maps(table, column)


EVERYTHING = Footprint(everything=True)


class Release(NamedTuple):
    """One name can start with several footprints, its `variants`, and all of them are protected.

    `on_startup` is the start-up mode, or None for a release that was registered by a command. `login` is the
    database user that registered it. The mode, the login and `registered_at` are those of its latest registration.
    """

    app: str
    release: str
    variants: tuple[Footprint, ...] = (EVERYTHING,)
    on_startup: str | None = None
    login: str | None = None
    registered_at: str = ""
    retired_at: str | None = None

    def __str__(self) -> str:
        return f"{self.app}, release {self.release}"

    @property
    def retired(self) -> bool:
        return self.retired_at is not None

    @property
    def footprint(self) -> Footprint:
        """All of its variants together."""
        tables = (table for variant in self.variants for table in variant.tables)
        return Footprint.of(tables, everything=any(variant.everything for variant in self.variants))

    def uses(self, table: str, column: str | None = None) -> bool:
        """Whether dropping it could break this release. True of everything, if its models are not known."""
        return any(variant.uses(table, column) for variant in self.variants)

    def maps(self, table: str, column: str | None = None) -> bool:
        """Whether each of its processes that may use the table is known to map this."""
        users = [variant for variant in self.variants if variant.uses(table)]
        return bool(users) and all(variant.maps(table, column) for variant in users)


class Apps(OwnTable):
    """Each call reads afresh. Those that write belong in a transaction under the lock, after `create`."""

    suffix, columns = "_apps", _COLUMNS

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.homes.registry)
        # Where the owner is kept.
        self.facts = StoredValues(session, self.home)

    def all(self) -> list[Release]:
        """Retired ones too, by app and then by age. A release is active while any of its variants is."""
        if not self.exists():
            return []
        rows = self.session.query(
            "SELECT app, release_name, footprint, on_startup, db_login, registered_at, retired_at "
            f"FROM {self.table} ORDER BY app, registered_at, release_name, variant"
        )
        releases: dict[tuple[str, str], Release] = {}
        for app, name, text, *rest in rows:
            if app == _NO_APP:
                continue
            release = Release(app, name, (Footprint.load(text).moved(_HOME, self.home.schema),), *rest)
            if earlier := releases.get((app, name)):
                retired_at = earlier.retired_at and release.retired_at
                release = release._replace(variants=earlier.variants + release.variants, retired_at=retired_at)
            releases[app, name] = release
        return list(releases.values())

    def active(self) -> list[Release]:
        return [release for release in self.all() if not release.retired]

    def protected(self, app: str) -> set[tuple[str, str]]:
        """The (release, variant) of an app's active rows, in one query."""
        sql = f"SELECT release_name, variant FROM {self.table} WHERE app = ? AND retired_at IS NULL"
        try:
            return {(release, variant) for release, variant in self.session.query(sql, [app])}
        except DatabaseError:
            # Mostly the table is missing. Whoever goes on to register meets any other cause again.
            return set()

    def add(
        self, app: str, release: str, variant: str, footprint: Footprint, mode: str | None, login: str | None
    ) -> None:
        """Records one variant, which protects the release's others again if it was retired."""
        footprint = footprint.moved(self.home.schema, _HOME)
        self.remove(app, release, variant)
        self.session.send(
            f"INSERT INTO {self.table} (app, release_name, variant, footprint, on_startup, db_login, registered_by, "
            "registered_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [app, release, variant, footprint.dump(), mode, login, whoami(), now()],
        )

    def remove(self, app: str, release: str, variant: str) -> None:
        sql = f"DELETE FROM {self.table} WHERE app = ? AND release_name = ? AND variant = ?"
        self.session.send(sql, [app, release, variant])

    def retire(self, release: Release) -> None:
        sql = f"UPDATE {self.table} SET retired_at = ? WHERE app = ? AND release_name = ?"
        self.session.send(sql, [now(), release.app, release.release])

    def renames(self) -> set[str]:
        """The stems of their files. They are kept here since an app's login may read no other table of the runner's."""
        return {
            stem for (stem,) in self.session.query(f"SELECT release_name FROM {self.table} WHERE app = ?", [_NO_APP])
        }

    def set_renames(self, stems: Iterable[str]) -> None:
        self.session.send(f"DELETE FROM {self.table} WHERE app = ?", [_NO_APP])
        for stem in stems:
            self.add(_NO_APP, stem, "rename", Footprint(), None, None)
            self.retire(Release(_NO_APP, stem))

    def owner(self) -> str | None:
        """The one app that may migrate, if any was named."""
        owner: str | None = self.facts.get(_OWNER)
        return owner

    def set_owner(self, app: str) -> None:
        """After `facts.create`."""
        self.facts.set(_OWNER, app)
