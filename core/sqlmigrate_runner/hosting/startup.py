"""What a start-up hook does, whichever framework calls it: migrate, check the models, register the release."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ..engine.history import Request
from ..errors import Held
from ..features.rename import has_renames
from ..migrations.migration import Migration
from ..migrator import Migrator, apply_due
from ..settings import Settings

if TYPE_CHECKING:
    from .enrolment import Enrolment, Models


def is_wanted(settings: Settings) -> bool:
    return settings.on_startup != "off" or bool(settings.app)


def start(
    settings: Settings,
    lend: Callable[[], AbstractContextManager[Any]],
    models: Callable[[], Models],
    *,
    developing: bool,
    more_to_come: bool = False,
) -> Enrolment | None:
    """Raises if the app must not start. Whatever it returns has to hear of models that are defined afterwards."""
    checks = settings.on_startup == "check"
    registers = bool(settings.app) and not developing
    if settings.on_startup == "off" and not registers:
        return None
    with lend() as connection:
        migrator = Migrator.from_settings(connection, settings)
        filling = False
        if settings.on_startup == "migrate":
            try:
                filling = _migrate(migrator, developing)
            except Held as held:
                migrator.reporter.notice(f"Held: {held}")
                checks = True
        if not (checks or registers or filling):
            return None
        from .enrolment import Enrolment

        enrolment = Enrolment(settings, lend, models(), checks=checks, registers=registers)
        with migrator.session() as session:
            enrolment.start(session, more_to_come=more_to_come)
    return enrolment


def _migrate(migrator: Migrator, developing: bool) -> bool:
    """Says whether a rename is unfinished, which stops only a release that uses its new name."""
    folder = migrator.folder()
    to = None
    if developing:
        # Such a server reloads between `new` and the writing of the file's SQL.
        migrations = list(folder.versioned.values())
        if unwritten := _unwritten(migrator, migrations):
            migrator.reporter.notice(
                f"Left pending while empty: {', '.join(migration.name for migration in unwritten)}"
            )
            if unwritten == migrations:
                return False
            to = migrations[-len(unwritten) - 1].version
    with migrator.session() as session:
        history, _ = apply_due(session, folder, Request(to))
        if not has_renames(history):
            return False
        from ..features.rename.progress import is_filling

        return is_filling(history)


def _unwritten(migrator: Migrator, migrations: list[Migration]) -> list[Migration]:
    """The files at the end that are empty and pending."""
    blank = list(takewhile(Migration.is_blank, reversed(migrations)))
    if not blank:
        return []
    with migrator.history() as history:
        newest_first = list(takewhile(lambda migration: migration.key not in history.versions.records, blank))
    return newest_first[::-1]
