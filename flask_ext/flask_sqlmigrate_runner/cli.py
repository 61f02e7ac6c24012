"""The `flask db-runner` group, which passes its words to the runner's own commands."""

from __future__ import annotations

import sys

import click

from .conf import read_settings
from .connection import lend
from .databases import Databases


class Commands(click.Group):
    def __init__(self, databases: Databases) -> None:
        super().__init__("db-runner", help="Apply and inspect plain-SQL migrations.")
        self.databases = databases

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        # Imported here, so that an app's start-up does not pay for the commands.
        from sqlmigrate_runner import Settings
        from sqlmigrate_runner.commands.context import FrontEnd, Host
        from sqlmigrate_runner.commands.dispatch import dispatch

        def host(bind: str | None) -> Host:
            configured = read_settings(self.databases.app)
            chosen = bind or None
            if chosen is None and len(configured) == 1:
                [chosen] = configured
            engine = self.databases.engine(chosen)
            settings = configured.get(chosen, Settings())
            return Host(settings, lambda _create: lend(engine), lambda: self.databases.models(chosen))

        front = FrontEnd("flask db-runner", "bind", "the bind (default: the default engine)", host)
        ctx.exit(dispatch(front, ctx.args or ["--help"], sys.stdout, sys.stderr).show(sys.stderr))
