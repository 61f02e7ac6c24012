"""Record files as applied without running them, to take over an existing database."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ...errors import UsageError
from ...migrations.version import Version
from ...plural import count
from ..context import Context, Report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("last", nargs="?", metavar="VERSION", help="the last file that the database already has")
    parser.add_argument("--unchecked", action="store_true", help="do not check that their tables and columns exist")
    parser.add_argument("--from-ledger", action="store_true", help="record what another tool's ledger lists")
    parser.add_argument("--ledger-table", metavar="[SCHEMA.]NAME", help="that ledger, if it is not found by itself")


def run(context: Context, args: Namespace) -> Report:
    from ...features.adopt import baseline

    if (args.last is None) != args.from_ledger:
        raise UsageError("baseline takes either a version or --from-ledger")
    if (args.unchecked and args.from_ledger) or (args.ledger_table and not args.from_ledger):
        raise UsageError("--unchecked goes with a version, and --ledger-table with --from-ledger")
    with context.migrator() as migrator:
        if args.from_ledger:
            done = baseline.from_ledger(migrator, args.ledger_table)
        else:
            done = baseline.up_to(migrator, Version.parse(args.last), check=not args.unchecked)
    source = f", as listed in {done.ledger}" if done.ledger else ""
    lines = [
        *(f"Recorded {name}" for name in done.recorded),
        *(f"Note: {note}" for note in done.notes),
        f"Recorded {count(len(done.recorded), 'file')} without running any SQL{source}; {len(done.pending)} pending.",
    ]
    return Report(vars(done), lines)
