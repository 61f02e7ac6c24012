"""Convert another tool's folder, once, into a new folder of ours."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ...errors import UsageError
from ...plural import count
from ..context import Context, Report
from ..wording import short_path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the other tool's folder, which is only read")
    parser.add_argument(
        "--tool",
        help="flyway, golang-migrate, dbmate, goose, diesel, prisma, sqlx, yoyo or plain (default: recognised)",
    )
    parser.add_argument(
        "--placeholder", action="append", metavar="NAME=VALUE", help="a Flyway placeholder or goose variable"
    )
    parser.add_argument("--leave-out", action="store_true", help="leave out what cannot be converted")


def run(context: Context, args: Namespace) -> Report:
    from ...features.adopt.convert import convert

    settings = context.settings
    placeholders = _placeholders(args.placeholder or [])
    done = convert(args.source, settings, tool=args.tool, placeholders=placeholders, leave_out=args.leave_out)
    guessed = "" if settings.dialect else " (--dialect changes that)"
    undone = f" Dropped {count(len(done.undo), 'undo file')}." if done.undo else ""
    take_over = "baseline VERSION" if done.tool == "plain" else "baseline --from-ledger"
    lines = [
        *(f"Left out {path}: {reason}" for path, reason in done.left_out.items()),
        *(f"Note: {note}" for note in done.notes),
        f"Wrote {count(len(done.files), 'file')} to {short_path(settings.folder())}.{undone}",
        f"The source was read as {done.tool}, in the SQL of {done.dialect}{guessed}.",
        f"Next: `{take_over}` on each existing database, or `migrate` on an empty one.",
    ]
    return Report(vars(done), lines)


def _placeholders(given: list[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    if not all(name and equals_sign for name, equals_sign, _ in pairs):
        raise UsageError("--placeholder takes NAME=VALUE")
    values = {name: value for name, _, value in pairs}
    for name, _, value in pairs:
        if values[name] != value:
            raise UsageError(f"--placeholder {name} is given more than once, with different values; give it once")
    return values
