"""Accepts an edit to a file that is already applied."""

from __future__ import annotations

from ..errors import HistoryError
from ..migrations.version import Version
from .history import History


def repair(history: History, version: Version) -> bool:
    migration = history.folder.versioned.get(version)
    with history.session.lock.transaction():
        record = history.versions.read().get(str(version))
        if not record:
            raise HistoryError(f"{version} has not been applied, so there is nothing to repair", hint="see `status`")
        if not migration:
            raise HistoryError(f"{record.file} is not in the folder", hint="put it back; only an edit can be accepted")
        if record.knows(migration):
            return False
        # Accepting either of these would record SQL that never ran.
        plan = history.plan()
        different = [pair for pair in plan.different if pair[0] == migration]
        unrun = [each for each in plan.unrun if each == migration]
        plan._replace(different=different, unrun=unrun, edited=[], missing=[]).check(out_of_order=True)
        history.versions.accept(migration)
    return True
