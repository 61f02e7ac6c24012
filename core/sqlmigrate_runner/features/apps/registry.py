"""Changes to who is registered. Each takes the migration lock, so that none happens while a file is judged or run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ...database.parts import require_catalog
from ...database.session import Session
from ...database.upgrades import upgrade
from ...errors import DatabaseError, MigrationError, UsageError
from .footprint import EVERYTHING, Footprint
from .table import Apps, Release

UNKNOWN = "unknown"


@contextmanager
def changing(session: Session) -> Iterator[Apps]:
    """A transaction under the lock."""
    apps = Apps(session)
    try:
        with session.lock.for_run():
            with session.lock.in_hand():
                apps.create()
            upgrade(apps)
            with session.lock.transaction():
                yield apps
                session.lock.verify()
    except DatabaseError as error:
        if not error.connection_lost:
            error.hint = (
                f"this login needs SELECT, INSERT, UPDATE and DELETE on {apps.table}; if that table is missing, "
                "run `apps register NAME` with a login that may create it"
            )
        raise


def add(apps: Apps, app: str, release: str, variant: str, footprint: Footprint, mode: str | None) -> None:
    session = apps.session
    login = None if session.dialect.in_a_file else session.value("SELECT CURRENT_USER")
    apps.add(app, release, variant, footprint, mode, login)


def register_unknown(session: Session, app: str, release: str | None) -> str:
    """Records an app whose models are not known, and returns the release's name."""
    # Without a catalog, no file could be judged from here on.
    require_catalog(session)
    with changing(session) as apps:
        add(apps, app, release or UNKNOWN, UNKNOWN, EVERYTHING, None)
    return release or UNKNOWN


def check_owner(apps: Apps, app: str, replacing: str | None) -> None:
    """Raises unless `app` may become the owner."""
    owner = apps.owner()
    if owner not in (None, app, replacing):
        raise MigrationError(f"{owner} owns this schema", hint=f"to give it to {app}, add --replace {owner}")


def set_owner(session: Session, app: str, replacing: str | None) -> None:
    with session.lock.for_run(), session.lock.in_hand():
        Apps(session).facts.create()
    with changing(session) as apps:
        check_owner(apps, app, replacing)
        apps.set_owner(app)


def retire(session: Session, app: str, only: str | None, keep: Collection[str]) -> list[Release]:
    """Retires one release, or all but those to keep, and returns those that were active."""
    # Checked before the lock too, so that a mistyped name creates nothing.
    _chosen(Apps(session), app, only, keep)
    with changing(session) as apps:
        chosen = _chosen(apps, app, only, keep)
        for release in chosen:
            apps.retire(release)
    return chosen


def retire_named(session: Session, app: str, names: Collection[str]) -> list[Release]:
    retired = []
    for name in names:
        # The others are checked as names to keep, so that a mistyped one stops this before any is retired.
        retired += retire(session, app, name, keep=[other for other in names if other != name])
    return retired


def _chosen(apps: Apps, app: str, only: str | None, keep: Collection[str]) -> list[Release]:
    known = apps.all()
    own = {release.release: release for release in known if release.app == app}
    if not own:
        names = ", ".join(sorted({release.app for release in known}))
        raise UsageError(f"no app {app} is registered", hint=f"use one of: {names}" if names else None)
    # A mistyped --except would otherwise retire the very release that is running.
    for name in (*keep, only):
        if name is not None and name not in own:
            raise UsageError(f"{app} has no release {name}", hint=f"use one of: {', '.join(own)}")
    return [each for name, each in own.items() if not each.retired and name not in keep and only in (None, name)]
