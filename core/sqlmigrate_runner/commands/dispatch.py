"""From a command line to an exit code, the same for every front end."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TextIO

from ..database.interrupts import Terminated
from ..errors import Held, MigrationError
from ..masking import mask_passwords, safe_message
from ..settings import OPTIONS, Settings
from .console import Console
from .context import Context, FrontEnd, Report
from .parsing import HelpRequested, parse


class Outcome(NamedTuple):
    """`error` is the text of a failure, for the front end to show."""

    exit_code: int
    error: str | None = None
    cause: BaseException | None = None

    def show(self, err: TextIO) -> int:
        if self.error:
            with suppress(OSError):
                label = "Held" if isinstance(self.cause, Held) else "Error"
                err.write(f"{label}: {self.error}\n")
        return self.exit_code


def dispatch(
    front: FrontEnd, words: Sequence[str], out: TextIO, err: TextIO, keywords: Mapping[str, object] | None = None
) -> Outcome:
    """Runs a command. `keywords` are options given from Python."""
    own_words = words[: words.index("--")] if "--" in words else words
    console = Console(out, err, json="--json" in own_words or bool(keywords and keywords.get("json")))
    try:
        with console.showing_progress():
            report = _run(front, words, console, keywords or {})
    except HelpRequested as answer:
        console.write(str(answer))
        return _finished(0, console)
    except (MigrationError, KeyboardInterrupt, Terminated) as error:
        return _failure(error, console)
    if console.json:
        console.write(json.dumps(_masked(report.data), indent=2) + "\n")
    console.lines(report.lines)
    return _finished(report.exit_code, console)


def _finished(exit_code: int, console: Console) -> Outcome:
    if console.failure is None:
        return Outcome(exit_code)
    if isinstance(console.failure, BrokenPipeError):
        # The reader, such as `head`, has gone, and wants no more.
        return Outcome(exit_code or 1)
    reason = console.failure.strerror or console.failure
    return Outcome(exit_code or 1, f"the command ran, but its output could not be written: {reason}", console.failure)


def _masked(data: object) -> object:
    """As JSON values, without passwords. A dry run's SQL has been masked already, and more exactly."""
    if isinstance(data, Mapping):
        return {key: value if key == "sql" else _masked(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_masked(item) for item in data]
    return data if data is None or isinstance(data, int | float) else mask_passwords(str(data))


def _run(front: FrontEnd, words: Sequence[str], console: Console, keywords: Mapping[str, object]) -> Report:
    command, args = parse(front, words, keywords)
    host = front.host(getattr(args, front.option))
    given = {name: getattr(args, name) for name in OPTIONS if getattr(args, name) is not None}
    settings = Settings.parse({**host.settings._asdict(), **given})
    report: Report = command.run(Context(host, settings, console), args)
    return report


def _failure(error: BaseException, console: Console) -> Outcome:
    unconfirmed = getattr(error, "unconfirmed", [])
    if isinstance(error, MigrationError):
        shown = error
    else:
        interrupted = isinstance(error, KeyboardInterrupt)
        shown = MigrationError("interrupted" if interrupted else "terminated")
        shown.exit_code = 130 if interrupted else 143
        shown.unconfirmed = unconfirmed
    text = str(shown)
    if suppressed := getattr(error, "suppressed", []):
        first = suppressed[0]
        text += safe_message(f"\n  Also, while cleaning up: {getattr(first, 'message', first)}")
    if console.json:
        place = {name: getattr(shown.place, name, None) for name in ("file", "line", "column")}
        data = {
            "error": {"type": type(error).__name__, "message": text, **place},
            "applied": [applied._asdict() for applied in getattr(error, "applied", ())],
            "unconfirmed": unconfirmed,
        }
        console.write(json.dumps(_masked(data), indent=2) + "\n")
    return Outcome(shown.exit_code, text, error)
