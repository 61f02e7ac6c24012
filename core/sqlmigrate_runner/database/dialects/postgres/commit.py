"""A commit that waits for the disk and any synchronous standby. Cancelled, it still succeeds, with only a warning."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from ...drivers.libpq import LibpqDriver
from ...session import Session, Unconfirmed

# Seconds for which a run that has been told to stop still waits for a commit.
_LAST_WAIT = 1.0


def commit_durably(session: Session) -> None:
    session.send(
        "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
    )
    session.send("SET LOCAL client_min_messages = warning")
    driver, listens = session.driver, True
    assert isinstance(driver, LibpqDriver)
    if not driver.knows_cancelled_wait:
        # With deferred triggers out of the way, the COMMIT of an open transaction has nothing else to warn of.
        session.send("SET CONSTRAINTS ALL IMMEDIATE")
        session.flush()
        listens = driver.in_transaction()

    def hear() -> None:
        session.unconfirmed |= listens

    stopping = session.unconfirmed or isinstance(sys.exception(), KeyboardInterrupt | SystemExit)
    time_limit = _cancelled_if_slow(driver) if stopping else nullcontext()
    with driver.hearing_cancelled_wait(hear), time_limit:
        session.send("COMMIT")
        session.flush()
    if session.unconfirmed:
        session.interrupts.check()
        raise Unconfirmed


@contextmanager
def _cancelled_if_slow(driver: LibpqDriver) -> Iterator[None]:
    """For a clean-up, which the signal that caused it no longer cancels."""
    done = threading.Event()

    def cancel() -> None:
        while not done.wait(_LAST_WAIT):
            with suppress(Exception):
                driver.cancel()

    thread = threading.Thread(target=cancel, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
