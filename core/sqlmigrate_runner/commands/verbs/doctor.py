"""Go through the checklist before two apps share a database."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter

from ...errors import UsageError
from ..context import Context, Report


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
        checks = doctor.examine(migrator, status, args.paths, args.login)
    lines = []
    for check in checks:
        below = (*check.evidence, *(f"Fix: {fix}" for fix in check.fix), *(f"  {grant}" for grant in check.grants))
        lines += [f"{check.state.upper():8} {check.title}", *(f"{'':8}   {line}" for line in below)]
    counts = Counter(check.state for check in checks)
    lines.append(", ".join(f"{counts[state]} {state}" for state in (doctor.PASSED, doctor.FAILED, doctor.UNKNOWN)))
    code = 1 if counts[doctor.FAILED] else 3 if counts[doctor.UNKNOWN] else 0
    return Report({"checks": [vars(check) for check in checks], "passed": not code}, lines, code)
