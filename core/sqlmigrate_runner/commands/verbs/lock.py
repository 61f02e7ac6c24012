"""Run another tool while holding the migration lock."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..context import Context, Report

_STDERR = 2


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND ..."
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the program and its arguments, after --")


def run(context: Context, args: Namespace) -> Report:
    from ...features.lock_lending.lend import run_command

    with context.migrator(create=True) as migrator:
        # Under --json, standard output holds the JSON alone.
        code = run_command(migrator, args.command, stdout=_STDERR if context.console.json else None)
    return Report({"exit_code": code}, exit_code=code)
