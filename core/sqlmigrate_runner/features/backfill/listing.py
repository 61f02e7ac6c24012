"""The keys of the rows that existed at one moment, for a change that must not reach later ones."""

from __future__ import annotations

from collections.abc import Sequence

from ...database.facts import StoredValues
from ...errors import HistoryError
from .keys import Keys
from .table import LISTED, BackfillRow, Key

# Keys in one stored row.
_PAGE = 1000


class Listing:
    """Use it within a transaction, after `Facts.create`. A page goes as soon as its rows are done."""

    def __init__(self, keys: Keys, version: str) -> None:
        self.keys, self.version, self.facts = keys, version, StoredValues(keys.session)

    def make(self, progress: BackfillRow) -> BackfillRow:
        keys, session, total = self.keys, self.keys.session, 0
        after: Key = ()
        last = keys.greatest()
        while last and (page := keys.page(_PAGE, after, last)):
            session.interrupts.check()
            session.reporter.progress(f"Listing the rows of {keys.table.name}: {total:,}")
            self.facts.set(self._name(total), page)
            after, total = page[-1], total + len(page)
            if len(page) < _PAGE:
                break
        return progress._replace(rows_total=total, key_columns=[*(column.name for column in keys.columns), LISTED])

    def take(self, progress: BackfillRow, count: int) -> Sequence[Key]:
        """The next keys, which count as done once the transaction commits."""
        start, end = progress.rows_done, min(progress.rows_done + count, progress.rows_total)
        found: list[Key] = []
        for first in range(start - start % _PAGE, end, _PAGE):
            page = self.facts.get(self._name(first))
            if page is None:
                message = f"the stored list of rows for the backfill {self.version} is incomplete"
                raise HistoryError(message, hint=f"restore {self.facts.table} from the same backup as the other tables")
            found += page[max(start - first, 0) : end - first]
            if first + len(page) <= end:
                self.facts.set(self._name(first), None)
        return found

    def discard(self, progress: BackfillRow) -> None:
        for position in range(0, progress.rows_total if progress.listed else 0, _PAGE):
            self.facts.set(self._name(position), None)

    def _name(self, position: int) -> str:
        return f"keys {self.version} {position // _PAGE}"
