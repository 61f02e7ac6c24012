"""Run the queued backfills in batches, or show and verify them."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ...errors import UsageError
from ..context import Context, Report, exit_code


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("run", "status"), metavar="{run,status}")
    parser.add_argument("backfill", nargs="?", metavar="VERSION", help="with run: only this backfill")
    parser.add_argument("--restart", action="store_true", help="walk the table again from its first row")
    parser.add_argument(
        "--dual-write-deployed",
        action="store_true",
        help="confirm that every release writes the columns or rows being filled",
    )
    parser.add_argument(
        "--keep-written",
        action="store_true",
        help="where it reads what it sets, leave the rows that an app has written since it was queued",
    )
    parser.add_argument("--batch-seconds", type=float, default=0.1, metavar="SECONDS", help="the time for one batch")
    parser.add_argument("--pause", type=float, default=0.0, metavar="SECONDS", help="the rest after each batch")


def run(context: Context, args: Namespace) -> Report:
    from ...features.backfill.runner import read_backfills, run_backfills
    from ...features.backfill.walk import Pace

    pace = Pace(args.batch_seconds, args.pause)
    options = {
        "restart": args.restart,
        "dual_write_deployed": args.dual_write_deployed,
        "keep_written": args.keep_written,
    }
    if args.action == "status" and (args.backfill or any(options.values())):
        raise UsageError("`backfill status` takes no version and no option of `backfill run`")
    with context.migrator() as migrator, migrator.history() as history:
        if args.action == "status":
            found = read_backfills(history)
            lines = [each.text for each in found] or ["No backfills."]
            failed = any(each.problem for each in found)
            return Report({"backfills": [vars(each) for each in found]}, lines, exit_code(failed=failed))
        completed = []
        for each in run_backfills(history, args.backfill, pace, **options):
            context.console.line(each.text)
            completed.append(vars(each))
        return Report({"backfills": completed}, [] if completed else ["No backfill is waiting."])
