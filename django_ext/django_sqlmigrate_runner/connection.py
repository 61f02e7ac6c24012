"""Lends Django's own connection to the runner."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from django.db import Error, connections

from sqlmigrate_runner import ConnectionInUse, DatabaseError, StatementError
from sqlmigrate_runner.database.recognition import driver_for
from sqlmigrate_runner.errors import cleaning_up

T = TypeVar("T")


@contextmanager
def lend(alias: str) -> Iterator[Any]:
    """The driver's connection. If it was opened for this, it is closed again, so that no fork inherits it."""
    wrapper: Any = connections[alias]
    if wrapper.in_atomic_block:
        raise ConnectionInUse("the connection is inside atomic()", hint="migrate outside any transaction")
    opened = wrapper.connection is None
    # Where the backend has pools and this alias has none yet, connecting may create one.
    pools = getattr(wrapper, "_connection_pools", None)
    own_pool = opened and pools is not None and alias not in pools
    spoiled = False

    def give_back() -> None:
        if opened or spoiled:
            outside_loop(wrapper, wrapper.close)
        if own_pool:
            wrapper.close_pool()

    with cleaning_up(give_back):
        try:
            outside_loop(wrapper, partial(_make_ready, wrapper))
        except Error as error:
            raise DatabaseError(f"cannot connect: {error}".strip(), hint=f"check DATABASES[{alias!r}]") from error
        try:
            yield wrapper.connection
        except BaseException as error:
            # A connection that could not be cleaned up may still hold the lock.
            spoiled = bool(getattr(error, "suppressed", None) or getattr(error, "connection_lost", False))
            if isinstance(error, StatementError) and not spoiled:
                with suppress(Exception):
                    outside_loop(wrapper, partial(_mention_pending, wrapper, error))
            raise


def _make_ready(wrapper: Any) -> None:
    """Connects, and makes a cursor, since that is when a backend such as django-tenants chooses the schema."""
    wrapper.ensure_connection()
    if wrapper.get_autocommit():
        wrapper.cursor().close()
    elif not driver_for(wrapper.connection).in_transaction():
        wrapper.cursor().close()
        wrapper.commit()


def _mention_pending(wrapper: Any, error: StatementError) -> None:
    from django.db.migrations.executor import MigrationExecutor

    try:
        executor = MigrationExecutor(wrapper)
    finally:
        # Without autocommit, looking has opened a transaction.
        wrapper.rollback()
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        error.details.append(
            f"Django's own migrations are pending ({len(plan)}, from {plan[0][0]}). "
            "If this file needs their tables, run `manage.py migrate` first."
        )


def outside_loop(wrapper: Any, action: Callable[[], T]) -> T:
    """Django refuses database work in a thread whose event loop runs, which is where uvicorn loads the app."""
    with warnings.catch_warnings():
        # Connecting to MySQL sends queries of Django's own.
        warnings.filterwarnings("ignore", "Accessing the database during app initialization")
        if asyncio._get_running_loop() is None:
            return action()
        from concurrent.futures import ThreadPoolExecutor

        wrapper.inc_thread_sharing()
        with cleaning_up(wrapper.dec_thread_sharing), ThreadPoolExecutor(1) as thread:
            return thread.submit(action).result()
