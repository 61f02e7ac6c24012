"""A command's output: results on one stream; notices, errors and a progress line on the other."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from ..masking import one_line, printable, safe_message
from ..reporter import Applied, Reporter


class Console(Reporter):
    def __init__(self, out: TextIO, err: TextIO, *, json: bool = False) -> None:
        self.out, self.err, self.json = out, err, json
        self._mutex = threading.Lock()
        self._activity: tuple[str, float | None] | None = None
        self._activity_began = 0.0
        self._progress_is_drawn = False
        self.failure: OSError | None = None

    def write(self, text: str, stream: TextIO | None = None) -> None:
        """Masks nothing, so it is for text that is masked already, such as JSON or a dry run's SQL."""
        stream = stream or self.out
        encoding = getattr(stream, "encoding", None) or "utf-8"
        text = printable(text)
        with self._mutex:
            self._erase()
            self._activity = None
            try:
                stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
                stream.flush()
            except OSError as error:
                # A run must not fail half way for want of a log, so this is reported at its end.
                self.failure = self.failure or error

    def line(self, text: str) -> None:
        """Part of the result, as it happens. Left out under --json."""
        self.lines([text])

    def lines(self, texts: Iterable[str]) -> None:
        if not self.json:
            self.write("".join(safe_message(one_line(text)) + "\n" for text in texts))

    def applied(self, applied: Applied) -> None:
        self.line(f"Applied {applied}")

    def notice(self, message: str) -> None:
        self.write(safe_message(message) + "\n", self.err)

    def progress(self, activity: str, fraction: float | None = None) -> None:
        if self._activity is None:
            self._activity_began = time.monotonic()
        self._activity = activity, fraction

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        if not self.err.isatty():
            yield
            return
        done = threading.Event()
        ticker = threading.Thread(target=self._tick, args=(done,), daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()
            self._erase()

    def _tick(self, done: threading.Event) -> None:
        while not done.wait(0.2):
            with self._mutex:
                seconds = time.monotonic() - self._activity_began
                if self._activity and seconds >= 0.5:
                    activity, fraction = self._activity
                    share = "" if fraction is None else f" {min(fraction, 1):.0%}"
                    room = shutil.get_terminal_size().columns - 16
                    self.err.write(f"\r{one_line(activity)[:room]}{share} ({seconds:.0f} s)\x1b[K")
                    self.err.flush()
                    self._progress_is_drawn = True

    def _erase(self) -> None:
        if self._progress_is_drawn:
            self.err.write("\r\x1b[K")
            self.err.flush()
            self._progress_is_drawn = False
