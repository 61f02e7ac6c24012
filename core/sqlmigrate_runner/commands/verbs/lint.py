"""Find the statements that would break or block an application that is still running.

Judges what is pending against the live schema or, with --dialect, the files alone.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...masking import mask_passwords, one_line
from ...migrations.folder import Folder
from ...migrations.version import Version
from ...plural import count
from ..context import Context, Report, exit_code
from ..wording import short_path

if TYPE_CHECKING:
    from ...guard import Finding, Verdict

# What GitHub wants escaped in an annotation's message, and in its properties.
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--since", metavar="V", help="judge the files after this version, as one deployment")
    parser.add_argument("--server-version", metavar="N", help="the version of the server, such as 16 or 10.11")
    parser.add_argument("--format", choices=("text", "json", "github"), default="text", help="how to show findings")


def run(context: Context, args: Namespace) -> Report:
    if args.format == "json":
        context.console.json = True
    verdicts = _judge(context, args)
    root = os.environ.get("GITHUB_WORKSPACE") if args.format == "github" else None
    folder = context.settings.folder()
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    located = [replace(finding, file=_path(folder, finding.file, root)) for finding in findings]
    data = {
        "files": [verdict.file for verdict in verdicts],
        "findings": [{**asdict(own), "path": shown.file} for own, shown in zip(findings, located, strict=True)],
    }
    shown = [finding for finding in located if not finding.waiver]
    lines = []
    if args.format != "github":
        lines = [line for finding in shown for line in _text(finding)]
    elif not context.console.json:
        context.console.write("".join(f"{_annotation(finding)}\n" for finding in shown))
    lines.append(_summary(findings, len(verdicts)))
    return Report(data, lines, exit_code(failed=any(finding.stops for finding in findings)))


def _summary(findings: list[Finding], files: int) -> str:
    stops = sum(1 for finding in findings if finding.stops)
    waived = sum(1 for finding in findings if finding.waiver)
    advice = len(findings) - stops - waived
    summary = f"{count(stops, 'finding')} in {count(files, 'file')}"
    if waived:
        summary += f", {waived} waived"
    if advice:
        summary += f", {count(advice, 'piece')} of advice"
    return f"{summary}."


def _judge(context: Context, args: Namespace) -> list[Verdict]:
    from ...features.lint.judging import guard_for, lint_files, lint_pending
    from ...guard import Guard

    settings = context.settings
    since = None if args.since is None else Version.parse(args.since)
    version = args.server_version
    # Django, Flask and DATABASE_URL always supply a database, which a CI job may be unable to reach.
    files_alone = args.dialect and not getattr(args, "url", None)
    if settings.dialect and (files_alone or since is not None or not context.has_database):
        guard = Guard(settings.dialect, version, edition=settings.edition)
        return lint_files(guard, Folder.read(settings.folder(), settings.encoding), since)
    if not context.has_database:
        raise UsageError("lint must know which database the files are for", hint="pass --dialect, or --url")
    with context.migrator() as migrator, migrator.history() as history:
        if since is None:
            return lint_pending(history, version)
        return lint_files(guard_for(history.session, live=False, server_version=version), history.folder, since)


def _path(folder: str, file: str, root: str | None) -> str:
    return short_path(os.path.join(folder, file), root).replace(os.sep, "/")


def _text(finding: Finding) -> list[str]:
    """A name may hold a line break, after which it could pass for another finding, or for a command to a CI runner."""
    plain = replace(finding, file=one_line(finding.file), harm=one_line(finding.harm), safe=one_line(finding.safe))
    return str(plain).split("\n")


def _annotation(finding: Finding) -> str:
    level = "error" if finding.stops else "notice"
    place = f"file={finding.file.translate(_PROPERTY_ESCAPES)},line={finding.line},title={finding.rule}"
    message = mask_passwords(f"{finding.harm}\nInstead: {finding.safe}").translate(_MESSAGE_ESCAPES)
    return f"::{level} {place}::{message}"
