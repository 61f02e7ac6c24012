"""The migration lock, and the wait for it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ..errors import LockError, cleaning_up
from .channel import Channel

_QUIET_SECONDS = 0.25


class Lock:
    """A lock that each transaction takes anew, after which it must check the version table again.

    This one is won at once, as suits a database that has nothing better.
    """

    # Whether nobody else can migrate between our transactions.
    spans_run = False
    # Whether `is_free` can tell if a runner is at work, and the version table can usually be read meanwhile.
    can_peek = False
    # Changes with each transaction before which somebody else may have written.
    epoch = 0

    def __init__(self, session: Channel) -> None:
        self.session = session

    def for_run(self) -> AbstractContextManager[None]:
        """Holds the lock for a whole run, where the server can."""
        return nullcontext()

    def across_transactions(self, purpose: str) -> AbstractContextManager[None]:
        """Within `for_run`, keeps other runners out while no transaction is open, or raises Unsupported."""
        return nullcontext()

    def try_begin(self) -> bool:
        """Opens a transaction that holds the lock, or leaves none open."""
        self.session.begin()
        return True

    def is_free(self) -> bool:
        """Whether no runner holds it just now. Only asked where `can_peek`."""
        raise NotImplementedError

    def holder(self) -> str:
        return "another session"

    def verify(self) -> None:
        """Fails the transaction if the lock has been lost, now or at the next flush."""

    def begin(self) -> None:
        self.wait(self.try_begin)
        if not self.spans_run:
            self.epoch += 1

    def transaction(self) -> AbstractContextManager[None]:
        """Within `for_run`, a transaction under the lock."""
        return self.session.transaction(self.begin)

    def in_hand(self) -> AbstractContextManager[None]:
        """Within `for_run`, the lock by the cheapest means: a transaction only where one is needed."""
        return nullcontext() if self.spans_run else self.transaction()

    def atomically(self) -> AbstractContextManager[None]:
        """With the lock `in_hand`, a transaction, unless the lock has brought one."""
        return self.transaction() if self.spans_run else nullcontext()

    def wait(self, attempt: Callable[[], bool]) -> None:
        session, started, told = self.session, time.monotonic(), False
        timeout = session.settings.lock_timeout
        while not attempt():
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise LockError(
                    f"the migration lock is still held by {self.holder()} after {timeout:g} s",
                    hint="try again later, or raise lock_timeout",
                )
            if not told and waited >= _QUIET_SECONDS:
                session.reporter.notice(f"Waiting for the migration lock, held by {self.holder()}")
                told = True
            session.reporter.progress("Waiting for the migration lock")
            # The pause grows with the wait, so that a free lock is never left idle for long by comparison.
            session.interrupts.sleep(min(0.001 + waited / 25, 0.1))


class SessionLock(Lock):
    """A lock that lasts until it is released or the session ends."""

    spans_run = True

    def try_acquire(self) -> bool:
        raise NotImplementedError

    def release(self) -> bool:
        """Whether it was still held."""
        raise NotImplementedError

    @contextmanager
    def for_run(self) -> Iterator[None]:
        self.wait(self.try_acquire)
        with cleaning_up(self._release):
            yield

    def _release(self) -> None:
        if not self.release():
            raise lost()


def lost() -> LockError:
    return LockError(
        "the migration lock was lost, so nothing more is recorded",
        hint="take out any statement that releases the session's locks, and run again",
    )
