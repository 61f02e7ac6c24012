"""From words, and keywords given from Python, to a command and its options."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from ..errors import UsageError
from ..settings import OPTIONS, switch
from . import verbs
from .context import FrontEnd
from .wording import table

# Listed, since an install from a zip or with bytecode only has no folder of sources to look in.
_COMMANDS = "apps backfill baseline doctor drift import lint lock migrate new repair status writers".split()


class HelpRequested(Exception):
    """Carries the text for --help or --version, in place of a command."""


class _Formatter(argparse.HelpFormatter):
    def add_usage(self, usage: str | None, actions: Iterable[argparse.Action], *rest: Any, **more: Any) -> None:
        # The settings are listed below it, and would bury the command's own options.
        super().add_usage(usage, [action for action in actions if action.dest not in OPTIONS], *rest, **more)


class _Store(argparse.Action):
    """argparse's own action keeps the last of a repeated flag, and drops the others without a word."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        if flag and self.nargs in ("*", "+"):
            values = [*parser.given.pop(self.dest, ()), *values]
        parser.store(namespace, self, values)


class _Switch(argparse.BooleanOptionalAction):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        parser.store(namespace, self, flag == self.option_strings[0])


class _Parser(argparse.ArgumentParser):
    """It parses one command line, and `given` holds the options that it has met there."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, allow_abbrev=False, formatter_class=_Formatter, **options)
        self.given: dict[str, Any] = {}
        self.register("action", None, _Store)
        self.register("action", "store", _Store)

    def store(self, namespace: argparse.Namespace, action: argparse.Action, value: object) -> None:
        if action.option_strings and self.given.setdefault(action.dest, value) != value:
            # Either value may hold a password, so neither is shown.
            self.error(f"{action.option_strings[0]} is given more than once, with different values; give it once")
        setattr(namespace, action.dest, value)

    def error(self, message: str) -> NoReturn:
        # A mistyped flag would otherwise echo the URL after it.
        raise UsageError(re.sub(r"://\S*@", "://***@", message), hint=f"see `{self.prog} --help`")

    def print_help(self, file: Any = None) -> NoReturn:
        raise HelpRequested(self.format_help())

    def flags(self) -> dict[str, argparse.Action]:
        """By keyword: an option's own name and, where a command has taken over a setting's flag, the setting's."""
        flags = {action.dest: action for action in self._actions if action.option_strings and action.dest != "help"}
        return {name: self._option_string_actions[_flag(name)] for name in OPTIONS} | flags


def parse(
    front: FrontEnd, words: Sequence[str], keywords: Mapping[str, object]
) -> tuple[ModuleType, argparse.Namespace]:
    """The command's module, and its arguments."""
    name, rest = _take_command(front, list(words))
    parser = _parser(front, name)
    flags = parser.flags()
    spelled: list[str] = []
    settings = argparse.Namespace(**dict.fromkeys(OPTIONS))
    for keyword, value in keywords.items():
        if keyword not in flags:
            raise UsageError(f"{name} has no option {keyword}")
        if flags[keyword].dest not in OPTIONS:
            spelled += _spell(flags[keyword], value)
        elif value is not None:
            parser.store(settings, flags[keyword], value)
    return _module(name), parser.parse_args([*spelled, *rest], settings)


def command_names() -> list[str]:
    return list(_COMMANDS)


def option_names(front: FrontEnd) -> set[str]:
    """Every option of every command, as a keyword."""
    return {keyword for name in command_names() for keyword in _parser(front, name).flags()}


def _module(name: str) -> ModuleType:
    return import_module(f"{verbs.__name__}.{'import_' if name == 'import' else name}")


def _parser(front: FrontEnd, name: str) -> _Parser:
    parser = _Parser(f"{front.program} {name}", description=_module(name).__doc__)
    _module(name).configure(parser)
    return _with_common_options(front, parser)


def _with_common_options(front: FrontEnd, parser: _Parser) -> _Parser:
    parser.add_argument(f"--{front.option}", help=front.option_help)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    group = parser.add_argument_group("settings")
    for name, (convert, text) in OPTIONS.items():
        # A command may have a flag of its own in the place of a setting's.
        if _flag(name) not in parser._option_string_actions:
            form: dict[str, Any] = {"action": _Switch} if convert is switch else {"metavar": "VALUE"}
            group.add_argument(_flag(name), help=text, **form)
    return parser


def _flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _spell(action: argparse.Action, value: object) -> Iterator[str]:
    """A keyword as words, so that it is checked and converted as it would be on a command line."""
    flag = action.option_strings[0]
    values = value if isinstance(value, list | tuple) else [value]
    if value is None or value is False or (action.nargs == 0 and not value):
        return
    if value is True or action.nargs == 0:
        yield flag
    elif action.nargs == "*":
        yield from (flag, *map(str, values))
    else:
        yield from (f"{flag}={each}" for each in values)


def _take_command(front: FrontEnd, words: list[str]) -> tuple[str, list[str]]:
    """The command's name, and the other words. Common options may stand before it."""
    common = _with_common_options(front, _Parser(front.program, add_help=False))
    names = command_names()
    index = 0
    while index < len(words) and (action := common._option_string_actions.get(words[index].partition("=")[0])):
        value_follows = action.nargs != 0 and "=" not in words[index]
        index += 2 if value_follows else 1
    first, *after = words[index:] or [""]
    if first in names:
        return first, [*words[:index], *after]
    if first in ("-h", "--help", "help"):
        if after and after[0] in names:
            return after[0], ["--help"]
        raise HelpRequested(_overview(front, names))
    if first == "--version":
        from importlib.metadata import version

        raise HelpRequested(f"sqlmigrate-runner {version('sqlmigrate-runner')}\n")
    if front.default_command and (not first or first.startswith("-")):
        return front.default_command, words
    return common.error(f"expected a command first; choose from {', '.join(names)}")


def _overview(front: FrontEnd, names: Sequence[str]) -> str:
    listing = table([(f"  {name}", (_module(name).__doc__ or "").partition("\n")[0]) for name in names])
    usage = f"usage: {front.program} COMMAND [OPTIONS]"
    default = f" The default command is {front.default_command}." if front.default_command else ""
    return "\n".join([usage, "", *listing, "", f"COMMAND --help lists the options.{default}", ""])
