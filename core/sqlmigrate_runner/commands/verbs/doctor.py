"""Go through the checklist before two apps share a database."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter

from ...errors import UsageError
from ..context import Context, Report, exit_code

_INDENT = " " * 11


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="the source tree of each app")
    parser.add_argument("--login", action="append", default=[], help="the login of an app that cannot record its own")
    parser.add_argument("--restore-tested", metavar="NOTE", help="attest that you restored a backup, and say which")


def run(context: Context, args: Namespace) -> Report:
    from ...features.audit import doctor

    if args.restore_tested is not None and not args.restore_tested.strip():
        raise UsageError("--restore-tested is empty", hint="say which backup you restored, and where")
    with context.migrator() as migrator:
        if args.restore_tested:
            doctor.attest_restore(migrator, args.restore_tested)
        status = migrator.status() if context.settings.dir else None
        items = doctor.examine(migrator, status, args.paths, args.login)
    lines = []
    for item in items:
        lines.append(f"{item.state.upper():8} {item.title}")
        lines += (f"{_INDENT}{evidence}" for evidence in item.evidence)
        lines += (f"{_INDENT}Fix: {fix}" for fix in item.fix)
        lines += (f"{_INDENT}  {grant}" for grant in item.grants)
    counts = Counter(item.state for item in items)
    lines.append(", ".join(f"{counts[state]} {state}" for state in (doctor.PASSED, doctor.FAILED, doctor.UNKNOWN)))
    code = exit_code(failed=counts[doctor.FAILED], unsettled=counts[doctor.UNKNOWN])
    return Report({"checks": [vars(item) for item in items], "passed": code == 0}, lines, code)
