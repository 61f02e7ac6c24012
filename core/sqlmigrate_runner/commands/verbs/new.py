"""Start the next file, or write the files that rename a column."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ...errors import UsageError
from ...features.authoring.new_file import start_file
from ..context import Context, Report
from ..wording import short_path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="*", metavar="NAME", help="what the file does, such as add_email")
    parser.add_argument("--rename", metavar="TABLE.OLD:NEW", help="write the files that rename a column while apps run")
    parser.add_argument(
        "--contract",
        nargs="?",
        const=True,
        metavar="FILE",
        help="give a file in later/ the next version; name it, or its TABLE.OLD",
    )


def run(context: Context, args: Namespace) -> Report:
    settings = context.settings
    given = [option for option in (args.name, args.rename, args.contract) if option]
    if len(given) != 1:
        raise UsageError("give one of NAME, --rename and --contract", hint="try `new add_email`")
    if args.name:
        path = start_file(settings.folder(), " ".join(args.name), settings.encoding)
        return Report({"files": [path]}, [_created(path)])
    from ...features.rename.sequence import write_contraction, write_rename

    if args.contract:
        path = write_contraction(settings, None if args.contract is True else args.contract)
        then = "`migrate` holds it for as long as a registered release maps what it drops."
        return Report({"files": [path]}, [_created(path), then])
    with context.migrator() as migrator, migrator.history() as history:
        written = write_rename(history, args.rename)
    return Report(vars(written), [*map(_created, written.files), "", *written.plan, *written.notes])


def _created(path: str) -> str:
    return f"Created {short_path(path)}"
