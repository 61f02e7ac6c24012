"""Who uses this database: each application's releases, with their footprints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...database.facts import StoredValues
from ...database.ledger import now, whoami
from ...database.own_table import OwnTable
from ...database.session import Session
from ...errors import DatabaseError, HistoryError
from .footprint import EVERYTHING, Footprint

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
            try:
                footprint = Footprint.load(text)
            except (ValueError, LookupError, TypeError, AttributeError):
                # To leave it out would be to miss its holds.
                message = f"what {app}, release {name}, has registered in {self.table} cannot be read"
                raise HistoryError(message, hint="upgrade sqlmigrate-runner") from None
            release = Release(app, name, (footprint.moved(_HOME, self.home.schema),), *rest)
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
