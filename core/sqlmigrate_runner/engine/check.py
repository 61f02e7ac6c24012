"""Whatever has a say in a run besides the files. Each module in `MODULES` names its class as `GATE`.

A gate module is imported by every run that has work, so it imports heavy things only once it needs them.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from .history import History

if TYPE_CHECKING:
    from ..migrations.folder import Migration
    from ..migrations.program import Program
    from .run import Run

# Listed, since an install from a zip or with bytecode only has no folder of sources to look in.
MODULES = ("abandoned", "backfill", "drift", "enforcement", "first_file", "other_tools", "repeatables")


class Check:
    """A gate stops a run by raising. In a dry run it holds no lock, must write nothing, and no file is applied."""

    # Gates are asked in this order.
    order = 50

    def __init__(self, history: History, checks: list[Check], *, dry_run: bool) -> None:
        self.history, self.session, self.checks, self.dry_run = history, history.session, checks, dry_run

    def warnings(self) -> list[str]:
        """Told by `status`, by runs with work, and by runs without on an adopted database. Writes nothing."""
        return []

    def status(self) -> dict[str, list[dict[str, object]]]:
        """Sections for `status`. Each item has a `text`, and `remains` if work does. Writes nothing."""
        return {}

    def before_run(self, migrations: list[Migration]) -> None:
        """Once, with the files that are due, within `lock.briefly()`."""

    def before_file(self, program: Program) -> None:
        """Under the lock under which the file will run. Called again if that lock had to be taken anew."""

    def apply(self, run: Run, program: Program) -> bool:
        """True if this gate has applied the file in its own way, through `run.file_transaction`."""
        return False

    def before_commit(self, program: Program) -> None:
        """Within the transaction that records the file, which may still fail or be tried again. Not in a dry run."""

    def after_file(self, program: Program) -> None:
        """Once the file is recorded, or would have been in a dry run."""

    def after_run(self) -> None:
        """On every way out after `before_run`, except from a dry run. No transaction is open."""


def open_gates(history: History, *, dry_run: bool) -> list[Check]:
    checks: list[Check] = []
    checks += (import_module(f"{__name__}.{name}").GATE(history, checks, dry_run=dry_run) for name in MODULES)
    checks.sort(key=lambda check: check.order)
    return checks


def tell_warnings(checks: list[Check]) -> None:
    for check in checks:
        for warning in check.warnings():
            check.session.reporter.notice(warning)
