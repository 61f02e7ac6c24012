"""Whatever has a say in a run besides the migrations. `checks.py` lists the checks that a run passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..migrations.migration import Migration
from ..migrations.program import Program
from .executor import Executor
from .history import History

# What `status` shows, by topic. Each item has a `text`, and `remains` if work does.
Sections = dict[str, list[dict[str, object]]]


class Check:
    """A check stops a run by raising. In a dry run it holds no lock and must write nothing.

    Every run that has work imports every check, so a check imports heavy things only once it needs them.
    """

    def __init__(self, history: History, *, dry_run: bool) -> None:
        self.history, self.session, self.dry_run = history, history.session, dry_run

    def warnings(self) -> list[str]:
        """Told by `status`, and by runs with work. Writes nothing."""
        return []

    def status(self) -> Sections:
        """Writes nothing."""
        return {}

    def before_run(self, migrations: list[Migration]) -> None:
        """Once, with the migrations that are due and the lock in hand."""

    def before_file(self, program: Program) -> None:
        """Under the lock under which the migration will run. Called again if that lock had to be taken anew."""

    def apply(self, executor: Executor, program: Program) -> bool:
        """True if this check has applied the migration in its own way, through `executor.apply`."""
        return False

    def preview(self, program: Program) -> Iterator[str] | None:
        """In a dry run, after `after_file`: the text to show for a migration that `apply` would take."""
        return None

    def before_commit(self, program: Program) -> None:
        """Within the transaction that records the migration, which may still fail or be tried again."""

    def after_file(self, program: Program) -> None:
        """Once the migration is recorded, or would have been in a dry run."""

    def after_run(self) -> None:
        """On every way out after `before_run`, except from a dry run. No transaction is open."""

    def when_idle(self) -> None:
        """In place of a run, where nothing was due. The lock is not held."""

    def before_success(self) -> None:
        """At the very end of `migrate`, with or without work. A check that waits for the user raises Held here."""


def tell_warnings(checks: Sequence[Check]) -> None:
    for check in checks:
        for warning in check.warnings():
            check.session.reporter.notice(warning)
