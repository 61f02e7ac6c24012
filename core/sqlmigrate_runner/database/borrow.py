"""Where a session begins: a host's connection gets its driver, its dialect and its lock."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import ConnectionInUse, cleaning_up
from ..reporter import Reporter
from ..settings import Settings
from .dialect import Dialect
from .homes import Home, Homes
from .recognition import dialect_for, driver_for
from .session import Session

_in_use: set[int] = set()
_mutex = threading.Lock()


@contextmanager
def borrow(
    connection: Any,
    settings: Settings,
    reporter: Reporter,
    *,
    lock_of: str | None = None,
    registry_of: str | None = None,
) -> Iterator[Session]:
    """`lock_of` and `registry_of` name another version table, whose lock or registry this ledger is to share."""
    session = Session(driver_for(connection), settings, reporter)
    try:
        with exclusive_use(session.driver.connection), session.borrowed():
            dialect = session.dialect = dialect_for(session)
            ledger = Home(dialect.schema, dialect.table)
            session.homes = Homes(ledger, _home(dialect, lock_of) or ledger, _home(dialect, registry_of) or ledger)
            session.lock = dialect.lock()
            yield session
    except BaseException as error:
        if session.applied:
            vars(error)["applied"] = session.applied
        raise


def _home(dialect: Dialect, name: str | None) -> Home | None:
    """From NAME or SCHEMA.NAME. The schema is the ledger's by default."""
    if name is None:
        return None
    schema, _, table = name.rpartition(".")
    return Home(dialect.fold(schema) or dialect.schema, dialect.fold(table))


@contextmanager
def exclusive_use(connection: object) -> Iterator[None]:
    """Refuses any other run on this connection meanwhile."""
    with _mutex:
        if id(connection) in _in_use:
            raise ConnectionInUse("the connection is in a run already", hint="give each thread its own connection")
        _in_use.add(id(connection))
    with cleaning_up(lambda: _in_use.discard(id(connection))):
        yield
