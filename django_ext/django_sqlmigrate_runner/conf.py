"""The SQLMIGRATE_RUNNER setting, and its system checks."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from django.conf import settings
from django.core import checks

from sqlmigrate_runner import MigrationError, Settings, UsageError
from sqlmigrate_runner.migrations.folder import versions_in

_EXAMPLE = 'write SQLMIGRATE_RUNNER = {"default": {"DIR": BASE_DIR / "sql"}}'


def _configuration() -> Mapping[str, Mapping[str, object]]:
    configured = getattr(settings, "SQLMIGRATE_RUNNER", {})
    if not isinstance(configured, Mapping) or not all(isinstance(each, Mapping) for each in configured.values()):
        raise UsageError("SQLMIGRATE_RUNNER must map each database alias to its settings", hint=_EXAMPLE)
    return configured


def aliases() -> list[str]:
    return list(_configuration())


def settings_for(alias: str) -> Settings:
    """A relative DIR starts at BASE_DIR, where the project has one."""
    if alias not in settings.DATABASES:
        raise UsageError(f"{alias!r} is not in DATABASES", hint=f"use one of: {', '.join(settings.DATABASES)}")
    parsed = Settings.parse(_configuration().get(alias, {}))
    if not parsed.dir:
        return parsed
    return parsed._replace(dir=os.path.join(getattr(settings, "BASE_DIR", ""), parsed.dir))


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
            works_without_folder = parsed.on_startup == "check" or (parsed.app and parsed.on_startup == "off")
            if parsed.dir or not works_without_folder:
                versions_in(parsed.folder())
        except MigrationError as error:
            yield _error(error, f"SQLMIGRATE_RUNNER[{alias!r}]", "E002" if isinstance(error, UsageError) else "E003")


def _error(error: MigrationError, where: str, number: str) -> checks.Error:
    message = "; ".join([error.message, *error.details])
    return checks.Error(message, hint=error.hint, obj=where, id=f"sqlmigrate_runner.{number}")
