"""What a driver is told of a database URL."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple


class Address(NamedTuple):
    scheme: str
    driver: str | None
    user: str | None
    password: str | None
    host: str | None
    port: int | None
    database: str | None
    options: Mapping[str, str]
    # False where a database file that is missing must not come into being.
    create: bool

    def __repr__(self) -> str:
        return f"<{self.scheme} URL>"

    def file(self) -> str:
        """The database file to open. Looking at one that is not there yet must not create it."""
        path = self.database or ":memory:"
        missing = not os.path.exists(path) and os.path.isdir(os.path.dirname(path) or ".")
        return ":memory:" if missing and not self.create else path
