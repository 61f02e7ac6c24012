"""Holds the migration lock while another tool works: in this process, or as a command."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from ...database.borrow import exclusive_use
from ...database.dialects.generic.rowlock import RowLock
from ...database.lock import Lock
from ...database.session import Session
from ...errors import DatabaseError, LockError, Unsupported, cleaning_up

if TYPE_CHECKING:
    from ...engine.workspace import Workspace

_CHECK_EVERY = 0.2
# A server that is silent for this many seconds may have given the lock to someone else.
_SILENCE = 5.0


@contextmanager
def lending_connection(workspace: Workspace) -> Iterator[None]:
    """Holds the lock while the connection is the host's again, in the mode that it came in."""
    with workspace.session() as session:
        held = _take(session)
    # A run inside the block would wait for ever on some databases, so it is refused on all.
    with cleaning_up(lambda: _release_lent(session, held)), exclusive_use(session.driver.connection):
        try:
            yield
        except BaseException:
            if isinstance(session.lock, RowLock):
                # Releasing it commits, and must not keep half of the block's work. There may be none to roll back.
                with suppress(Exception):
                    session.driver.connection.rollback()
            raise


def run_command(workspace: Workspace, command: Sequence[str], *, stdout: int | None = None) -> int:
    """Returns the command's exit code. If the lock is lost, the command is stopped and LockError raised."""
    from .supervised import supervised

    with workspace.session() as session, _take(session), _LockWatch(session) as watch:
        # Also ends any line of progress, which would be drawn over the command's output.
        session.reporter.notice(f"Running {command[0]} under the migration lock")
        with supervised(command, stdout) as process:
            while (code := process.wait(0.02)) is None:
                if reason := watch.failure():
                    process.stop()
                    raise _lock_lost(f"so {command[0]} was stopped", reason)
        if reason := watch.finish():
            raise _lock_lost(f"perhaps before {command[0]} ended with {code}", reason)
    return code


def _take(session: Session) -> ExitStack:
    if type(session.lock) is Lock:
        raise Unsupported(f"{session.dialect.name} databases have no lock to hold for another tool")
    with ExitStack() as stack:
        with session.interrupts.deferred():
            stack.enter_context(session.lock.for_run())
            stack.enter_context(session.lock.across_transactions("running another tool"))
        return stack.pop_all()


def _release_lent(session: Session, held: ExitStack) -> None:
    try:
        with ExitStack() as stack, cleaning_up(held.close):
            if _is_idle(session):
                stack.enter_context(session.driver.borrowed())
            else:
                notice = "The migration lock was released with a transaction still open; commit within it"
                session.reporter.notice(notice)
    except Exception as error:
        raise _lock_lost("so the block did not run under it to the end", _reason(error)) from error


def _is_idle(session: Session) -> bool:
    """Ends the block's transaction if the lock cannot be released within it. False if it stays open."""
    connection = session.driver.connection
    if not session.driver.in_transaction():
        return True
    try:
        session.query("SELECT 1")
    except DatabaseError:
        # It has failed, and can only be rolled back.
        connection.rollback()
        return True
    if isinstance(session.lock, RowLock):
        connection.commit()
        return True
    return False


def _reason(error: Exception) -> str:
    return str(getattr(error, "message", error))


def _lock_lost(consequence: str, reason: str) -> LockError:
    hint = "see how far the other tool got, then run it again"
    return LockError(f"the migration lock was lost, {consequence}", details=[reason], hint=hint)


class _LockWatch:
    """Keeps asking whether the lock is ours. It asks from a thread, since a cut connection may never answer."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.done = threading.Event()
        self.error: str | None = None
        self.asked_at: float | None = None
        self.thread = threading.Thread(target=self._ask, daemon=True)

    def __enter__(self) -> _LockWatch:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def failure(self) -> str | None:
        asked_at = self.asked_at
        if not self.error and asked_at and time.monotonic() - asked_at > _SILENCE:
            # This process may have been suspended, with the answer waiting.
            time.sleep(0.1)
            if self.asked_at == asked_at:
                self.error = f"the server has not answered for {_SILENCE:g} s"
                # Not every driver shows its socket.
                with suppress(Exception):
                    self.session.driver.hang_up()
        return self.error

    def finish(self) -> str | None:
        """Has the server asked once more, and returns why the lock was lost, if it was."""
        self.done.set()
        while self.thread.is_alive():
            self.thread.join(0.05)
            self.failure()
        return self.error

    def _ask(self) -> None:
        last = False
        while not last:
            last = self.done.wait(_CHECK_EVERY)
            self.asked_at = time.monotonic()
            try:
                self.session.lock.verify()
                self.session.flush()
            except Exception as error:
                self.error = self.error or _reason(error)
                return
            finally:
                self.asked_at = None
