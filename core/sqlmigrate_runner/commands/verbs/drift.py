"""Show what changed in the managed tables behind the runner's back."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...plural import count
from ..context import Context, Report, exit_code

if TYPE_CHECKING:
    from ...features.drift.compare import Drift


def configure(parser: ArgumentParser) -> None:
    text = "take the managed tables, or just those named, as they now are"
    parser.add_argument("--accept", nargs="*", metavar="TABLE", help=text)


def run(context: Context, args: Namespace) -> Report:
    return _compare(context) if args.accept is None else _accept(context, args.accept)


def _accept(context: Context, tables: list[str]) -> Report:
    from ...features.drift import compare

    with context.migrator() as migrator:
        drift = compare.accept(migrator, tables)
    accepted = [*drift.changes, *drift.uncertain]
    summary = f"Accepted {count(len(accepted), 'change')}. The snapshot covers {count(len(drift.managed), 'table')}."
    data = {"accepted": [change._asdict() for change in accepted], "tables": drift.managed}
    return Report(data, [*_section("Accepted:", accepted), summary])


def _compare(context: Context) -> Report:
    from ...features.apps.table import Apps
    from ...features.drift import apps, compare

    with context.migrator() as migrator, migrator.session() as session:
        drift, catalog = compare.find(compare.history_of(migrator, session))
        releases = Apps(session).active()
    found = apps.disagreements(releases, catalog)
    unknown = [str(release) for release in releases if release.footprint.everything]
    lines = [
        *_section("Changed outside the runner:", drift.changes),
        *_section("Changed either by the runner or outside it, which cannot be told apart:", drift.uncertain),
        *_section("Apps disagree:", found),
        *_section("Not compared in full, since their models are not known:", unknown),
        _summary(drift),
    ]
    report = {
        "drift": [change._asdict() for change in drift.changes],
        "uncertain": [change._asdict() for change in drift.uncertain],
        "disagreements": [each._asdict() for each in found],
        "not_compared": unknown,
        "has_snapshot": drift.watched,
        "tables": drift.managed,
    }
    code = exit_code(failed=drift.changes or found, unsettled=drift.uncertain or not drift.watched)
    return Report(report, lines, code)


def _section(title: str, entries: Sequence[object]) -> list[str]:
    return [title, *(f"  {entry}" for entry in entries)] if entries else []


def _summary(drift: Drift) -> str:
    from ...features.drift.compare import ADVICE

    if not drift.watched:
        return "There is no snapshot to compare with. `drift --accept` takes one of the tables that the files describe."
    if drift.changes:
        return f"{count(len(drift.changes), 'change')}. Next: {ADVICE}."
    if drift.uncertain:
        return "These may be a run's own changes, or somebody else's. If all is right, run `drift --accept`."
    return f"No drift in {count(len(drift.managed), 'managed table')}."
