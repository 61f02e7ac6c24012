"""What the guard says of a file.

A table is named without its schema where that is the default one, else as `schema.table`. Names have no quotes, and
have the case that the server stores.
"""

from __future__ import annotations

from dataclasses import dataclass

BREAKING, BLOCKING, UNREADABLE, ADVICE = "breaking", "blocking", "unreadable", "advice"


@dataclass(frozen=True)
class Finding:
    """`waiver` is the reason that an `allow` directive gives."""

    rule: str
    severity: str
    file: str
    line: int
    harm: str
    safe: str
    table: str | None = None
    columns: tuple[str, ...] = ()
    waiver: str | None = None

    @property
    def stops(self) -> bool:
        return self.severity != ADVICE and self.waiver is None

    def __str__(self) -> str:
        advice = f"Waived: {self.waiver}" if self.waiver else f"Instead: {self.safe}"
        return f"{self.file}:{self.line}: {self.rule} ({self.severity}): {self.harm}\n  {advice}"


@dataclass(frozen=True)
class Change:
    """One thing that a file does to a table or view, or to one `column` of it. `kind` is one of:

    create, drop, rename (to `to`; a move to another schema is one), truncate, retype, constrain, and fill (an UPDATE
    sets the column). Drops and renames use the names from before the change.
    In a backfill, insert and delete say that it adds or removes rows.
    A `suspect` is what the text of an unreadable statement seems to drop or rename.
    `new` says that the table or column was made in this deployment. `rule` is that of the finding which reports a drop
    or a rename, at the same line and with the same table.
    """

    kind: str
    table: str
    column: str | None = None
    line: int = 0
    to: str | None = None
    new: bool = False
    rule: str | None = None

    @property
    def target(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class Verdict:
    file: str
    findings: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()

    @property
    def stops(self) -> list[Finding]:
        """The findings that are neither waived nor mere advice."""
        return [finding for finding in self.findings if finding.stops]
