"""The start-up hook, which acts only when the app is loaded to serve or to work."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.conf import settings
from django.core.signals import request_started
from django.db.models.signals import class_prepared

from sqlmigrate_runner import MigrationError, Settings, UsageError
from sqlmigrate_runner.hosting.process import is_entry_point, is_worker, stack, under_tests
from sqlmigrate_runner.hosting.startup import start

from . import conf
from .connection import lend

if TYPE_CHECKING:
    from sqlmigrate_runner.hosting.enrolment import Enrolment, Models

_DEVELOPMENT_SERVERS = ("runserver", "runserver_plus")
# These may import wsgi.py without serving it.
_ANALYSERS = ("sphinx", "mypy", "mypy_django_plugin", "pdoc")


def run_hook() -> None:
    command = _command()
    developing = command in _DEVELOPMENT_SERVERS
    if under_tests() or (developing and not _is_serving_process()):
        return
    serving = developing or (command is None and _loaded_by_server())
    try:
        for alias, parsed in _configured(strictly=serving or is_worker(Settings(), command)):
            if serving or is_worker(parsed, command):
                enrolment = start(parsed, partial(lend, alias), partial(models_of, alias), developing=developing)
                if enrolment and (enrolment.app or enrolment.filling):
                    _follow(enrolment)
    except MigrationError as error:
        if developing:
            # The reloader would swallow any ordinary exception, and wait.
            raise SystemExit(f"Error: {error}") from error
        raise


def models_of(alias: str) -> Models:
    # Imported here, so that a start-up that only migrates does not pay for it.
    from . import footprint

    return footprint.models_of(alias)


def _follow(enrolment: Enrolment) -> None:
    """Models outside models.py are defined whenever their module is imported."""

    def on_model(sender: Any, **_: object) -> None:
        meta = sender._meta
        if meta.apps is apps and not meta.auto_created:
            # Only once it is in the registry, with its relations resolved.
            apps.lazy_model_operation(lambda _: enrolment.defined(), (meta.app_label, meta.model_name))

    def on_request(**_: object) -> None:
        enrolment.before_request()

    class_prepared.connect(on_model, weak=False)
    request_started.connect(on_request, weak=False)


def _configured(*, strictly: bool) -> list[tuple[str, Settings]]:
    """Bad settings stop a server or a worker. Other commands leave them to the system checks."""
    try:
        return [(alias, conf.settings_for(alias)) for alias in conf.aliases()]
    except UsageError:
        if strictly:
            raise
        return []


def _command() -> str | None:
    """The management command that is loading Django, whatever the script is called."""
    for module, frame in stack():
        if (module, frame.f_code.co_name) == ("django.core.management", "execute") and "subcommand" in frame.f_locals:
            return str(frame.f_locals["subcommand"])
    return None


def _is_serving_process() -> bool:
    """False for the reloader's parent, and for --help."""
    if {"--help", "-h"} & set(sys.argv):
        return False
    return "--noreload" in sys.argv or "true" in (os.environ.get("RUN_MAIN"), os.environ.get("WERKZEUG_RUN_MAIN"))


def _loaded_by_server() -> bool:
    paths = (getattr(settings, name, None) or "" for name in ("WSGI_APPLICATION", "ASGI_APPLICATION"))
    entry_points = {path.rpartition(".")[0] for path in paths if path}
    modules = {module for module, _ in stack()}
    if any(module.partition(".")[0] in _ANALYSERS for module in modules):
        return False
    return any(module in entry_points or is_entry_point(module) for module in modules)
