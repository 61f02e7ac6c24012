"""Apply what is pending."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import groupby

from ..console import Console
from ..context import Context, Report

_NOTHING = "Nothing to apply."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--to", metavar="VERSION", help="stop after this version")
    parser.add_argument("--dry-run", action="store_true", help="print the SQL instead of running it")
    parser.add_argument("--resume", action="store_true", help="skip what an earlier attempt at a file committed")
    parser.add_argument("--from-top", action="store_true", help="run a partly applied file again, data changes too")
    parser.add_argument(
        "--outcome",
        choices=("applied", "not-applied"),
        help="with --resume: what became of the statement that the earlier attempt stopped at",
    )


def run(context: Context, args: Namespace) -> Report:
    options = {"resume": args.resume, "from_top": args.from_top, "outcome": args.outcome}
    with context.migrator(create=not args.dry_run) as migrator:
        if args.dry_run:
            return _show(migrator.preview(args.to, **options), context.console)
        applied = migrator.migrate(args.to, revert=True, **options)
    return Report({"applied": [each._asdict() for each in applied]}, [] if applied else [_NOTHING])


def _show(preview: Iterator[tuple[str, str]], console: Console) -> Report:
    """Text is written piece by piece, since a file may not fit in memory."""
    files = []
    for name, pieces in groupby(preview, key=lambda piece: piece[0]):
        files.append({"file": name})
        if console.json:
            files[-1]["sql"] = "".join(text for _, text in pieces)
            continue
        console.line(f"-- {name}")
        try:
            for _, text in pieces:
                console.write(text)
                if console.failure:
                    return Report({})
        finally:
            # The next file may be refused while this one's end is being looked for.
            console.write("\n\n")
    return Report({"pending": files}, [] if files else [_NOTHING])
