"""Where a session begins: a host's connection gets its driver, its dialect and its lock."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from ..reporter import Reporter
from ..settings import Settings
from .session import Session


def borrow(connection: Any, settings: Settings, reporter: Reporter) -> AbstractContextManager[Session]:
    return Session.borrow(connection, settings, reporter)
