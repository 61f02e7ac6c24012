"""The SQLMIGRATE_RUNNER setting, and its system checks."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from django.conf import settings
from django.core import checks

from sqlmigrate_runner import MigrationError, Settings, UsageError
from sqlmigrate_runner.migrations.folder import versions_in

_EXAMPLE = 'write SQLMIGRATE_RUNNER = {"default": {"DIR": BASE_DIR / "sql"}}'


def aliases() -> list[str]:
    configured = getattr(settings, "SQLMIGRATE_RUNNER", {})
    if not isinstance(configured, Mapping) or not all(isinstance(each, Mapping) for each in configured.values()):
        raise UsageError("SQLMIGRATE_RUNNER must map each database alias to its settings", hint=_EXAMPLE)
    return list(configured)


def settings_for(alias: str) -> Settings:
    """A relative DIR starts at BASE_DIR, where the project has one."""
    if alias not in settings.DATABASES:
        raise UsageError(f"{alias!r} is not in DATABASES", hint=f"use one of: {', '.join(settings.DATABASES)}")
    parsed = Settings.parse(getattr(settings, "SQLMIGRATE_RUNNER")[alias] if alias in aliases() else {})  # noqa: B009
    return parsed._replace(dir=parsed.dir and os.path.join(getattr(settings, "BASE_DIR", ""), parsed.dir))


def check_settings(**_: object) -> list[checks.CheckMessage]:
    return list(_problems())


def _problems() -> Iterator[checks.CheckMessage]:
    try:
        configured = aliases()
    except UsageError as error:
        yield _error(error, "SQLMIGRATE_RUNNER", "E001")
        return
    if not configured:
        yield checks.Warning("SQLMIGRATE_RUNNER names no database", hint=_EXAMPLE, id="sqlmigrate_runner.W001")
    for alias in configured:
        try:
            parsed = settings_for(alias)
            if parsed.dir or parsed.on_startup == "migrate" or not (parsed.app or parsed.on_startup == "check"):
                versions_in(parsed.folder())
        except MigrationError as error:
            yield _error(error, f"SQLMIGRATE_RUNNER[{alias!r}]", "E002" if isinstance(error, UsageError) else "E003")


def _error(error: MigrationError, where: str, number: str) -> checks.Error:
    message = "; ".join([error.message, *error.details])
    return checks.Error(message, hint=error.hint, obj=where, id=f"sqlmigrate_runner.{number}")
