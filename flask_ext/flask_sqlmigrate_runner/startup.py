"""The start-up hook, which acts when the app is built to serve or to work."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from flask.cli import ScriptInfo
from sqlalchemy import Column, Table, event

from sqlmigrate_runner import MigrationError, Settings, UsageError
from sqlmigrate_runner.hosting.process import is_entry_point, is_worker, program_name, stack, under_tests
from sqlmigrate_runner.hosting.startup import is_wanted, start

from .conf import read_settings
from .connection import lend
from .databases import Databases

if TYPE_CHECKING:
    from sqlmigrate_runner.hosting.enrolment import Enrolment

_SERVERS = ("gunicorn", "uvicorn", "hypercorn", "daphne", "granian", "waitress", "waitress-serve", "cheroot", "twistd")


def install_hook(databases: Databases) -> None:
    if under_tests() or databases.app.testing:
        return
    context = click.get_current_context(silent=True)
    in_flask = context is not None and context.find_object(ScriptInfo) is not None
    developing = context is not None and in_flask and context.command.name == "run"
    serving = developing if in_flask else _is_server()
    command = _flask_command() if in_flask else None
    with _shown_by_click(in_flask):
        try:
            wanted = {bind: each for bind, each in read_settings(databases.app).items() if is_wanted(each)}
        except UsageError:
            # Flask's other commands leave bad settings to `flask db-runner`.
            if in_flask and not serving and not is_worker(Settings(), command):
                return
            raise
        if not wanted:
            return
        hook = _Hook(databases, wanted, in_flask)
        if serving or any(is_worker(each, command) for each in wanted.values()):
            hook.start(developing=developing, more_to_come=True)
        if hook.enrolments or not (in_flask or serving):
            hook.guard_requests()


class _Hook:
    """`waiting` holds the binds that have yet to start. One that fails stays there, and is tried again."""

    def __init__(self, databases: Databases, wanted: dict[str | None, Settings], in_flask: bool) -> None:
        self.databases, self.waiting, self.in_flask = databases, wanted, in_flask
        self.enrolments: list[Enrolment] = []
        self.mutex = threading.Lock()

    def start(self, *, developing: bool, more_to_come: bool = False) -> None:
        with self.mutex:
            for bind, settings in list(self.waiting.items()):
                lent = partial(lend, self.databases.engine(bind), keep=False)
                models = partial(self.databases.models, bind)
                if enrolment := start(settings, lent, models, developing=developing, more_to_come=more_to_come):
                    self.enrolments.append(enrolment)
                    self._follow(bind, enrolment)
                del self.waiting[bind]

    def guard_requests(self) -> None:
        """A script or an unknown server starts when it calls `app.run`, or else before its first request.

        Each request also lets the enrolments catch up with models that were defined since the last.
        """
        app = self.databases.app
        serve = app.wsgi_app
        run = app.run

        def start_then_run(*arguments: Any, **options: Any) -> None:
            try:
                self.start(developing=True)
            except MigrationError as error:
                raise SystemExit(f"Error: {error}") from error
            run(*arguments, **options)

        def start_then_serve(environ: Any, start_response: Any) -> Any:
            if self.waiting and not app.testing:
                # Werkzeug's server and its test client leave these marks.
                self.start(developing="werkzeug.socket" in environ or "werkzeug.request" in environ)
            for enrolment in self.enrolments:
                enrolment.before_request()
            return serve(environ, start_response)

        app.run = start_then_run  # type: ignore[method-assign]
        app.wsgi_app = start_then_serve  # type: ignore[method-assign]

    def _follow(self, bind: str | None, enrolment: Enrolment) -> None:
        """Models are often defined after `init_app`, and some only when a view imports them."""
        from .footprint import describe

        dialect = self.databases.engine(bind).dialect
        # A table is reported once it has all of its columns, and again for each that is added later.
        building: set[Table] = set()

        def on_table(table: Table, _metadata: object) -> None:
            building.discard(table)
            if table.metadata in self.databases.metadata(bind):
                with _shown_by_click(self.in_flask):
                    enrolment.defined(describe(table, dialect))

        def on_column(_column: object, table: Table) -> None:
            if isinstance(table, Table) and table not in building:
                on_table(table, None)

        event.listen(Table, "before_parent_attach", lambda table, _metadata: building.add(table))
        event.listen(Table, "after_parent_attach", on_table)
        event.listen(Column, "after_parent_attach", on_column)


@contextmanager
def _shown_by_click(in_flask: bool) -> Iterator[None]:
    try:
        yield
    except MigrationError as error:
        if in_flask:
            raise click.ClickException(str(error)) from error
        raise


def _is_server() -> bool:
    if program_name() in _SERVERS or "uwsgi" in sys.modules or "mod_wsgi" in sys.modules:
        return True
    # A script may load the project's wsgi.py to serve it. Another package's program, such as alembic, does not.
    script = sys.argv[0] if sys.argv else ""
    installed = "-packages" in script or os.path.basename(os.path.dirname(script)) in ("bin", "Scripts")
    return not installed and any(is_entry_point(module) for module, _ in stack())


def _flask_command() -> str | None:
    """The app is built before click has picked the command, so it has to be read off the command line."""
    words = iter(sys.argv[1:])
    for word in words:
        if word in ("--app", "-A", "--env-file", "-e"):
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
