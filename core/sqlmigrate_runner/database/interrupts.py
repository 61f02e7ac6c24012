"""Ctrl-C and SIGTERM, held back until the run can stop cleanly."""

from __future__ import annotations

import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .drivers import Driver

_DEFAULTS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Terminated(SystemExit):
    """SIGTERM arrived. Left alone, it ends the process with the usual status."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class Interrupts:
    """A signal cancels the running statement, and is raised at the next `check`. A second one is raised at once."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._pending: BaseException | None = None
        self._settled = threading.Event()
        self._cancelling = threading.Lock()
        # Within `finishing`, tells the user why the run has not stopped.
        self._explain_wait: Callable[[], None] | None = None

    def check(self) -> None:
        if self._pending and not self._settled.is_set() and not self._explain_wait:
            self._settle()
            raise self._pending

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
            self.check()

    @contextmanager
    def finishing(self, explain_wait: Callable[[], None]) -> Iterator[None]:
        """For work that commits whether or not we hang up. Unless it can be cancelled, a first signal waits for it."""
        self._explain_wait = explain_wait if self._driver.cancels_by_hanging_up else None
        try:
            yield
        finally:
            self._explain_wait = None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Leaves alone the signals that the host handles itself."""
        ours = [number for number, default in _DEFAULTS.items() if signal.getsignal(number) == default]
        if not ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        self._pending = None
        self._settled.clear()
        with ExitStack() as stack:
            # Python runs no handler while a driver waits in C, so a thread has to hear of the signal.
            ear, mouth = (stack.enter_context(end) for end in socket.socketpair())
            mouth.setblocking(False)
            watcher = threading.Thread(target=self._watch, args=(ear, ours), daemon=True)
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(mouth.shutdown, socket.SHUT_WR)
            stack.callback(self._settle)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(mouth.fileno()))
            for number in ours:
                stack.callback(signal.signal, number, signal.signal(number, self._handle))
            try:
                yield
            finally:
                self.check()

    def _handle(self, number: int, _frame: object) -> None:
        again, self._pending = self._pending, KeyboardInterrupt() if number == signal.SIGINT else Terminated()
        if again:
            self._settled.set()
            raise self._pending

    def _settle(self) -> None:
        # Under the mutex, so that a late cancel cannot hit the clean-up.
        with self._cancelling:
            self._settled.set()

    def _watch(self, ear: socket.socket, ours: list[signal.Signals]) -> None:
        while heard := ear.recv(1):
            explained = False
            while heard[0] in ours and not self._settled.wait(self._driver.grace):
                explain_wait = self._explain_wait
                with self._cancelling, suppress(Exception):
                    if self._settled.is_set():
                        break
                    if not explain_wait or _hears_another(ear, ours):
                        self._driver.cancel()
                    elif not explained:
                        explained = True
                        explain_wait()


def _hears_another(ear: socket.socket, ours: list[signal.Signals]) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(ear, selectors.EVENT_READ)
        waiting = ear.recv(4096, socket.MSG_PEEK) if selector.select(0) else b""
    return any(number in ours for number in waiting)
