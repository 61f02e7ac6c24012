"""A borrowed connection, with its dialect, its lock and the runner's tables. `borrow` makes one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..errors import MigrationError
from ..reporter import Applied, Reporter
from ..settings import Settings
from .channel import Channel
from .dialect import Dialect
from .drivers import Driver
from .homes import SUFFIXES, Home, Homes
from .lock import Lock

if TYPE_CHECKING:
    from ..schema.catalog import Catalog


class Unconfirmed(MigrationError):
    """A commit took effect on the server, whose wait for its standby was then cancelled."""

    def __init__(self) -> None:
        super().__init__(
            "the wait for a synchronous standby was cancelled, so a failover may lose what was last committed",
            hint="once the standby has caught up or taken over, `status` shows what is applied",
        )


class Session(Channel):
    # `borrow` sets these, in this order, once it has asked the server what it is.
    dialect: Dialect
    homes: Homes
    lock: Lock

    def __init__(self, driver: Driver, settings: Settings, reporter: Reporter) -> None:
        super().__init__(driver, settings, reporter)
        # What has been durably applied through this session. Any error that ends it carries the list.
        self.applied: list[Applied] = []
        # Set for good once a commit has taken effect on this server, but may be lost in a failover.
        self.unconfirmed = False
        self._existing: dict[Home, set[str]] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Within `lock.for_run`, with signals held back so that the lock is always released."""
        with self.interrupts.deferred(), self.lock.for_run():
            self._existing.clear()
            yield

    def begin(self) -> None:
        self.dialect.begin()

    def commit(self, *, lazily: bool = False) -> None:
        waiting, self.with_commit = self.with_commit, []
        for sql in waiting:
            self.send(sql)
        self.dialect.commit(lazily=lazily)
        self.flush()

    def rollback(self) -> None:
        self.discard()
        self._existing.clear()
        self.dialect.rollback()
        self.flush()

    def separate(self) -> None:
        """Keeps the statements so far from sharing a transaction with the next, merely by being sent with it."""
        if self.dialect.batch_is_transaction:
            self.flush()

    def table(self, suffix: str = "", home: Home | None = None) -> str:
        """One of the runner's tables, qualified and quoted. Here and below, `home` is the ledger's by default."""
        return self.dialect.table_name(home or self.homes.ledger, suffix)

    def has_table(self, suffix: str = "", home: Home | None = None) -> bool:
        home = home or self.homes.ledger
        name, known = home.table + suffix, self._existing.get(home)
        # Unless the lock spans the run, another runner may have created it since we looked.
        if known is None or (name not in known and not self.lock.spans_run):
            known = self.dialect.existing(home.schema, [home.table + ending for ending in SUFFIXES])
            self._existing[home] = known
        return name in known

    def create_table(self, suffix: str, columns: str, home: Home | None = None) -> None:
        """Creates one of the runner's tables if it is missing. `{key}`, `{text}` and `{number}` stand for types.

        Call it under the lock, and not within a file's transaction, which some servers would commit.
        """
        assert suffix in SUFFIXES
        if not self.has_table(suffix, home):
            self.dialect.create_table(home or self.homes.ledger, suffix, columns.format_map(self.dialect.types))
            self.flush()
            self._existing.clear()

    def owns(self, schema: str | None, name: str) -> bool:
        """Whether this is one of the runner's tables."""
        return any(home.has_name(schema, name) for home in set(self.homes))

    def catalog(self, only: Collection[str] | None = None) -> Catalog:
        """The live schema, or at least its tables of these names. Raises Unsupported where it cannot be read."""
        return self.dialect.catalog_reader()(self, only)
