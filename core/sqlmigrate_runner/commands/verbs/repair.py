"""Accept an edit to an applied file, without running it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..context import Context, Report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("version", metavar="VERSION", help="the file's version or name")


def run(context: Context, args: Namespace) -> Report:
    with context.migrator() as migrator:
        changed = migrator.repair(args.version)
    line = f"Accepted the edit to {args.version}." if changed else f"{args.version} already matches its record."
    return Report({"version": args.version, "changed": changed}, [line])
