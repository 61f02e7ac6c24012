"""What the start-up hooks share: when to act, and what to do."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import takewhile
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..engine.history import Request
from ..errors import Held
from ..features.rename import has_renames
from ..migrations.migration import Migration
from ..migrator import Migrator, apply_due
from ..settings import Settings

if TYPE_CHECKING:
    from .enrolment import Enrolment, Models

# Each is a run of words that must all be on the command line.
_WORKERS = (
    "celery worker",
    "celery beat",
    "rq worker",
    "rq worker-pool",
    "rqworker",
    "rqworker-pool",
    "dramatiq",
    "rundramatiq",
    "huey_consumer",
    "run_huey",
    "qcluster",
    "db_worker",
    "process_tasks",
    "procrastinate worker",
    "runworker",
)


def program_name() -> str:
    """`celery` for both the script and `python -m celery`."""
    folder, name = os.path.split(sys.argv[0] if sys.argv else "")
    return os.path.basename(folder) if name == "__main__.py" else os.path.splitext(name)[0]


def stack() -> Iterator[tuple[str, FrameType]]:
    """Each caller's module and frame. A framework tells nothing of why it is being loaded, so these have to."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame.f_globals.get("__name__", ""), frame
        frame = frame.f_back


def is_entry_point(module: str) -> bool:
    return module.rpartition(".")[2] in ("wsgi", "asgi")


def under_tests() -> bool:
    return "PYTEST_VERSION" in os.environ or program_name() in ("pytest", "py.test", "unittest", "python -m unittest")


def is_worker(settings: Settings, command: str | None = None) -> bool:
    """`command` is the framework's command that is running, if any."""
    arguments = set(sys.argv[1:])
    if arguments & {"--help", "-h", "--version"}:
        return False
    patterns = (pattern.split() for pattern in (*_WORKERS, *settings.workers))
    return any(
        first.removesuffix(".py") in (command, program_name()) and arguments.issuperset(rest)
        for first, *rest in patterns
    )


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
    checks, registers = settings.on_startup == "check", bool(settings.app) and not developing
    if settings.on_startup == "off" and not registers:
        return None
    with lend() as connection:
        migrator = Migrator(connection, **settings._asdict())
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
    folder, to = migrator.folder(), None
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
        return list(takewhile(lambda migration: migration.key not in history.versions.records, blank))[::-1]
