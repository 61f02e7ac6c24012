"""The checks that a run passes, in the order in which they are asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .engine.history import History
from .features.adopt import is_adopted
from .features.rename import has_renames

if TYPE_CHECKING:
    from .engine.check import Check


def checks_for(history: History, *, dry_run: bool) -> list[Check]:
    # Imported here, since most starts have nothing pending and need none of them.
    from .engine.abandoned import Abandoned
    from .engine.intact_ledger import IntactLedger
    from .features.adopt.check import OtherTools
    from .features.adopt.first_file import FirstFile
    from .features.apps.check import Enforcement
    from .features.backfill.check import BackfillCheck
    from .features.drift.check import Drift
    from .features.rename.check import RenameCheck
    from .features.repeatables.check import Repeatables

    backfills = BackfillCheck(history, dry_run=dry_run)
    return [
        OtherTools(history, dry_run=dry_run),
        Abandoned(history, dry_run=dry_run),
        FirstFile(history, dry_run=dry_run),
        backfills,
        RenameCheck(history, dry_run=dry_run),
        # After the backfills, since a constraint on a column that one has just verified breaks nothing.
        Enforcement(history, lambda: backfills.verified, dry_run=dry_run),
        IntactLedger(history, dry_run=dry_run),
        Repeatables(history, dry_run=dry_run),
        # Last, so that it watches only what no other check refuses.
        Drift(history, dry_run=dry_run),
    ]


def checks_between_runs(history: History) -> list[Check]:
    """For `when_idle` and `before_success`. Where no feature has left a mark in the ledger, none has anything to do."""
    return checks_for(history, dry_run=False) if is_adopted(history) or has_renames(history) else []
