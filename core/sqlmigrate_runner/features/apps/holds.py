"""What the registered releases make of the guard's verdict on a file."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.history import History
from ...errors import FileError, Held, Place
from ...guard import Change, Finding, Verdict
from ...plural import listed
from ...schema.catalog import Catalog
from ..lint.judging import lint_pending
from .table import Release


@dataclass(frozen=True)
class Hold:
    """A drop or rename that an active release keeps from happening."""

    release: Release
    file: str
    change: Change
    mapped: bool

    @property
    def target(self) -> str:
        return self.change.target

    def __str__(self) -> str:
        if self.mapped:
            return f"{self.release}, still maps {self.target}"
        return f"{self.release}, whose models are not known, may still use {self.target}"


class RegisteredReleases:
    """`releases` includes the retired ones. `catalog` tells which schema a bare table name means, if that is sure."""

    def __init__(self, releases: Sequence[Release], catalog: Catalog | None) -> None:
        self.releases, self.catalog = releases, catalog

    def holds(self, verdict: Verdict) -> list[Hold]:
        found = []
        for change in _removals(verdict):
            for release in self.releases:
                if not release.retired:
                    mapped = self._mapped(release, change)
                    unknown = any(variant.everything for variant in release.variants)
                    if mapped or (unknown and not change.new):
                        found.append(Hold(release, verdict.file, change, mapped))
        return found

    def findings(self, verdict: Verdict) -> list[Finding]:
        """Those that stop a run. A removal needs no waiver if some release mapped it."""
        mapped = (change for change in _removals(verdict) if any(self._mapped(r, change) for r in self.releases))
        accounted = set(map(_as_found, mapped))
        return [each for each in verdict.stops if (each.rule, each.table, each.columns) not in accounted]

    def enforce(self, verdict: Verdict) -> None:
        if holds := self.holds(verdict):
            first = holds[0]
            action = f"would {first.change.kind}"
            hint = f"once that release is gone for good, run `{_retire_command(first.release)}` and migrate again"
            if first.change.kind == "suspect":
                action = "may drop or rename in SQL that cannot be analysed"
                hint = f"write it as plain statements; or, {hint}"
            raise Held(
                f"{first}, which this file {action}",
                place=Place(verdict.file, first.change.line),
                details=listed([f"{verdict.file}:{hold.change.line}: {hold}" for hold in holds[1:]]),
                hint=hint,
            )
        if findings := self.findings(verdict):
            raise FileError(
                f"{verdict.file} was not run, since it could break or block a registered app",
                details=listed([str(finding).replace("\n", "\n  ") for finding in findings])
                + _never_mapped(verdict, findings),
                hint="do it the safe way, or put `-- sqlmigrate:allow RULE REASON` above the statement",
            )

    def _mapped(self, release: Release, change: Change) -> bool:
        live = self.catalog.table(change.table, self.catalog.schema) if self.catalog else None
        table = f"{live.schema}.{live.name}" if live else change.table
        return any(variant.maps(table, change.column) for variant in release.variants)


def registered_releases(history: History, releases: Sequence[Release], catalog: Catalog) -> RegisteredReleases:
    # session_sql may choose another schema for the files.
    return RegisteredReleases(releases, None if history.session.settings.session_sql else catalog)


def pending_holds(history: History, releases: Sequence[Release]) -> list[Hold]:
    if not history.plan().pending and not history.folder.repeatable:
        return []
    catalog = history.session.catalog()
    try:
        verdicts = lint_pending(history, catalog=catalog) if catalog.tables else []
    except FileError as error:
        history.session.reporter.notice(f"What is held cannot be told: {error}")
        return []
    registered = registered_releases(history, releases, catalog)
    return [hold for verdict in verdicts for hold in registered.holds(verdict)]


def _removals(verdict: Verdict) -> list[Change]:
    return [change for change in verdict.changes if change.kind in ("drop", "rename", "suspect")]


def _never_mapped(verdict: Verdict, findings: list[Finding]) -> list[str]:
    """Says why a removal stops the run although there is no release to retire."""
    stopping = {(finding.rule, finding.table, finding.columns) for finding in findings}
    names = ", ".join(change.target for change in _removals(verdict) if _as_found(change) in stopping)
    if not names:
        return []
    return [f"No registered release ever mapped {names}, but raw SQL may use it."]


def _as_found(change: Change) -> tuple[str | None, str, tuple[str, ...]]:
    """The rule, table and columns of the finding that reports it."""
    return change.rule, change.table, (change.column,) if change.column else ()


def _retire_command(release: Release) -> str:
    return shlex.join(["apps", "retire", release.app, "--release", release.release])
