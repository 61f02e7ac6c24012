"""What a command is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import UsageError
from ..migrator import Migrator
from ..settings import Settings
from .console import Console

if TYPE_CHECKING:
    from ..hosting.enrolment import Models


class Host(NamedTuple):
    """What a front end supplies for one database."""

    settings: Settings
    # Lends a DB-API connection. Told False, it need not create a database file that is missing.
    connect: Callable[[bool], AbstractContextManager[Any]] | None
    # What the app that runs the command maps.
    models: Callable[[], Models] | None = None


class FrontEnd(NamedTuple):
    """`option` is the flag that chooses the database, and `host` is called with its value."""

    program: str
    option: str
    option_help: str
    host: Callable[[str | None], Host]
    default_command: str | None = None


class Report(NamedTuple):
    """A command's result: `data` under --json, else `lines`."""

    data: Mapping[str, object]
    lines: Sequence[str] = ()
    exit_code: int = 0


def exit_code(*, failed: object, unsettled: object = False) -> int:
    """1 for a failure. Else 3 where work remains or the answer is not known, and 0 where all is well."""
    if failed:
        return 1
    return 3 if unsettled else 0


class Context:
    def __init__(self, host: Host, settings: Settings, console: Console) -> None:
        self.host, self.settings, self.console = host, settings, console

    @property
    def has_database(self) -> bool:
        return self.host.connect is not None

    @contextmanager
    def migrator(self, *, create: bool = False) -> Iterator[Migrator]:
        """`create` makes the database file if it is missing."""
        if self.host.connect is None:
            raise UsageError("no database is set", hint="pass --url, or set DATABASE_URL")
        with self.host.connect(create) as connection:
            yield Migrator.from_settings(connection, self.settings, self.console)
