"""Lends one of the engine's own connections to the runner."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, SingletonThreadPool, StaticPool, exc, text

from sqlmigrate_runner import DatabaseError, Unsupported
from sqlmigrate_runner.database.recognition import driver_for

# A listener to one of these may choose a tenant's schema, and the pool's own connection does not call it.
_EVENTS = ("engine_connect", "begin", "before_execute", "before_cursor_execute")
_CURRENT_SCHEMA = {
    "postgresql": "SELECT current_schema()",
    "mysql": "SELECT DATABASE()",
    "mariadb": "SELECT DATABASE()",
}


@contextmanager
def lend(engine: Engine, *, keep: bool = True) -> Iterator[Any]:
    """The driver's connection. Unless `keep`, it is closed afterwards, so that no fork inherits it."""
    try:
        # A StaticPool's one connection is the host's too, and handing it back would roll the host's work back.
        shared = engine.pool.connection if isinstance(engine.pool, StaticPool) else None
        lent = shared or engine.raw_connection()
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        reason = getattr(error, "orig", error)
        raise DatabaseError(f"cannot connect: {reason}".strip(), hint="check the engine's URL and pool") from error
    try:
        if not shared:
            _choose_schema(engine, lent)
        yield lent.driver_connection
    except BaseException as error:
        # A connection that could not be cleaned up may still hold the lock.
        keep = keep and not getattr(error, "suppressed", None)
        raise
    finally:
        if not keep and not _may_hold_the_data(engine):
            lent.invalidate()
        if not shared:
            lent.close()


def _choose_schema(engine: Engine, lent: Any) -> None:
    """Lets the engine's listeners put the connection in the schema that the app's own queries would use."""
    sql = _CURRENT_SCHEMA.get(engine.dialect.name)
    translated = (engine.get_execution_options().get("schema_translate_map") or {}).get(None)
    if not sql or not (translated or any(getattr(engine.dispatch, event) for event in _EVENTS)):
        return
    driver = driver_for(lent)
    if driver.in_transaction():
        # The runner will refuse it.
        return
    try:
        connection = Connection(engine, lent)
        chosen = connection.scalar(text(sql))
        connection.commit()
    except exc.SQLAlchemyError as error:
        reason = getattr(error, "orig", error)
        raise DatabaseError(f"cannot connect: {reason}".strip(), hint="check the engine's listeners") from error
    [(actual,)] = driver.query(sql)
    lent.rollback()
    wanted = translated or chosen
    if wanted != actual:
        means = "with schema_translate_map" if translated else "for one transaction at a time"
        raise Unsupported(
            f"the engine chooses the schema {wanted} {means}, so SQL files would run in {actual}",
            hint=f"give DBRunner an engine whose connections start in {wanted}",
        )


def _may_hold_the_data(engine: Engine) -> bool:
    """Whether closing a connection could destroy an in-memory database."""
    database = str(engine.url.database or ":memory:")
    in_memory = ":memory:" in database or "memory" in (engine.url.query.get("mode"), database.rpartition("=")[2])
    return isinstance(engine.pool, StaticPool | SingletonThreadPool) or in_memory
