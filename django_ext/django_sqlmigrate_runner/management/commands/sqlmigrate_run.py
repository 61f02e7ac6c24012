"""`manage.py sqlmigrate_run`, which passes its words to the runner's own commands."""

from __future__ import annotations

import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from sqlmigrate_runner.commands.context import FrontEnd, Host
from sqlmigrate_runner.commands.dispatch import dispatch
from sqlmigrate_runner.commands.parsing import option_names

from ... import conf
from ...connection import lend
from ...startup import models_of


def _host(alias: str | None) -> Host:
    configured = conf.aliases()
    chosen = alias or (configured[0] if len(configured) == 1 else "default")
    return Host(conf.settings_for(chosen), lambda _create: lend(chosen), lambda: models_of(chosen))


_FRONT = FrontEnd("manage.py sqlmigrate_run", "database", "the alias in DATABASES", _host, "migrate")


class _PassThroughParser(CommandParser):
    """Takes Django's own options, and leaves every other word to the runner's commands."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(args or ())
        end = words.index("--") if "--" in words else len(words)
        options, rest = self.parse_known_args(words[:end], namespace)
        options.args = rest + words[end:]
        return options


class Command(BaseCommand):
    help = "Applies plain-SQL migrations, or runs another of sqlmigrate-runner's commands."
    # The checks load the URLs and views, which may need the very tables that are pending.
    requires_system_checks: list[str] = []
    from_command_line = False

    @property
    def stealth_options(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(option_names(_FRONT))

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, add_help=False, allow_abbrev=False, **kwargs)
        parser.__class__ = _PassThroughParser
        self.django_options = {"skip_checks", *self.base_stealth_options, *(action.dest for action in parser._actions)}
        return parser

    def run_from_argv(self, argv: list[str]) -> None:
        self.from_command_line = True
        super().run_from_argv(argv)

    def print_help(self, prog_name: str, subcommand: str) -> None:
        self.create_parser(prog_name, subcommand)
        self.handle("--help")

    def handle(self, *words: str, **options: Any) -> None:
        keywords = {name: value for name, value in options.items() if name not in self.django_options}
        outcome = dispatch(_FRONT, words, self.stdout._out, self.stderr._out, keywords)
        if outcome.exit_code and self.from_command_line and not options["traceback"]:
            # Django would call a hold or a finding a CommandError.
            sys.exit(outcome.show(self.stderr._out))
        if outcome.exit_code:
            message = outcome.error or f"the command ended with exit code {outcome.exit_code}"
            raise CommandError(message, returncode=outcome.exit_code) from outcome.cause
