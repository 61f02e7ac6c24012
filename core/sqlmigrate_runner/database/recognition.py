"""Which driver and which dialect a connection gets."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..errors import DatabaseError, Unsupported, UsageError
from .dialect import Dialect, Lookalike
from .drivers import Driver
from .plugins import DIALECTS_GROUP, dialect_class, driver_class, offered
from .session import Session

# A driver for one of these cannot reach another.
_NATIVE = {"postgres", "mysql", "sqlite", "sqlserver", "duckdb"}
# Servers with a dialect of their own, by a query and the start of its answer.
_SIGNATURES = (
    ("postgres", "SELECT version()", "PostgreSQL"),
    ("mysql", "SELECT @@innodb_flush_log_at_trx_commit", ""),
    ("sqlserver", "SELECT @@VERSION", "Microsoft SQL"),
    ("sqlite", "SELECT sqlite_version()", ""),
)


def driver_for(connection: Any) -> Driver:
    # Pools and tracers hand out proxies, on which setting autocommit does nothing.
    while (inner := getattr(connection, "driver_connection", getattr(connection, "__wrapped__", None))) is not None:
        connection = inner
    if not hasattr(connection, "cursor") or hasattr(connection, "__aenter__") or hasattr(connection, "vendor"):
        raise UsageError(
            f"expected a DB-API connection, not {type(connection).__name__}",
            hint="pass the driver's own, synchronous connection",
        )
    packages = [kind.__module__.partition(".")[0] for kind in type(connection).__mro__ if kind is not object]
    if driver := driver_class(*packages):
        return driver.adopt(connection)
    from .drivers.dbapi import AnyDriver

    return AnyDriver(connection)


def dialect_for(session: Session) -> Dialect:
    """The one that the setting names, or else the driver's. Where the driver cannot tell, the server is asked."""
    name = session.settings.dialect or session.driver.dialect
    if name == "generic" and not session.settings.dialect:
        if claimant := _claimant(session):
            return claimant(session)
        name = _by_signature(session) or name
    dialect = dialect_class(name)
    if dialect.any_driver:
        _require_proof(session, dialect)
    else:
        _require_own_driver(session, dialect)
    try:
        return dialect(session)
    except Lookalike:
        return (_claimant(session) or dialect_class(dialect.lookalike))(session)


def _claimant(session: Session) -> type[Dialect] | None:
    """Another package's dialect that takes the server for its own."""
    for dialect in offered(DIALECTS_GROUP, Dialect):
        # Its query may be no SQL to this server.
        with suppress(DatabaseError):
            if dialect.claims(session):
                return dialect
    return None


def _by_signature(session: Session) -> str | None:
    for name, sql, start in _SIGNATURES:
        with suppress(DatabaseError):
            answer = session.value(sql)
            if answer is not None and str(answer).startswith(start):
                return name
    return None


def _require_proof(session: Session, dialect: type[Dialect]) -> None:
    if dialect.proof_query and session.driver.dialect != dialect.name:
        try:
            session.query(dialect.proof_query)
        except DatabaseError as error:
            if error.connection_lost:
                raise
            raise _mismatch(dialect, "another kind of database") from error


def _require_own_driver(session: Session, dialect: type[Dialect]) -> None:
    driver = session.driver
    if dialect.name != driver.dialect and {dialect.name, driver.dialect} <= _NATIVE:
        raise _mismatch(dialect, driver.dialect)
    if not driver.specific:
        package = type(driver.connection).__module__.partition(".")[0]
        raise Unsupported(
            f"the lock and safeguards for {dialect.name} do not work through {package}",
            hint=f"connect with {' or '.join(dialect.drivers)}, or set `dialect` to generic to do without them",
        )


def _mismatch(dialect: type[Dialect], actual: str) -> UsageError:
    hint = "leave `dialect` out, or connect to the database that you meant"
    return UsageError(f"`dialect` is {dialect.name}, but the connection is to {actual}", hint=hint)
