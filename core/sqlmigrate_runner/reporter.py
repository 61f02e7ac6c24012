"""How a run tells of its progress. This one logs; the commands have one that prints."""

from __future__ import annotations

import logging
from typing import NamedTuple

from .masking import one_line, safe_message


def _make_safe(record: logging.LogRecord) -> bool:
    record.msg, record.args = safe_message(record.getMessage()), ()
    return True


log = logging.getLogger("sqlmigrate_runner")
log.addFilter(_make_safe)


class Applied(NamedTuple):
    """A file that is durably applied. A repeatable file has no version."""

    version: str | None
    file: str
    seconds: float

    def __str__(self) -> str:
        duration = f"{self.seconds * 1000:.0f} ms" if self.seconds < 1 else f"{self.seconds:.1f} s"
        return f"{one_line(self.file)} ({duration})"


class Reporter:
    def applied(self, applied: Applied) -> None:
        log.info("Applied %s", applied)

    def notice(self, message: str) -> None:
        """Something that the user should see even when all goes well, such as a wait."""
        log.warning("%s", message)

    def progress(self, activity: str, fraction: float | None = None) -> None:
        """What is under way. Called often, so it must be cheap."""
