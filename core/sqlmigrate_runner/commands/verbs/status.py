"""Show what is applied and what is pending."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter

from ..context import Context, Report, exit_code
from ..wording import table


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="exit with 3 if work remains")


def run(context: Context, args: Namespace) -> Report:
    with context.migrator() as migrator:
        status = migrator.status()
    for warning in status.warnings:
        context.console.notice(warning)
    lines = table([(file.state, file.file, file.applied_at, file.note) for file in status.files])
    counts = Counter(file.state for file in status.files)
    lines.append(", ".join(f"{count} {state}" for state, count in counts.items()) or "No files yet.")
    lines += (str(item["text"]) for items in status.sections.values() for item in items)
    data = {"files": [vars(file) for file in status.files], "warnings": status.warnings, **status.sections}
    return Report(data, lines, exit_code(failed=status.problems, unsettled=args.check and status.work_remains))
