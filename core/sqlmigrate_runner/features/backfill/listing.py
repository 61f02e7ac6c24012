"""The rows that existed at one moment, for a change that must not reach what apps have written since."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ...database.facts import StoredValues
from ...errors import HistoryError
from .keys import Keys
from .table import LISTED, BackfillRow, Key

# Keys in one stored row.
_PAGE = 1000


class Listed(NamedTuple):
    """Some listed rows. Each has a digest of its key and of its values in the `watched` columns, if there are any."""

    keys: list[Key]
    watched: Sequence[str]
    digests: list[str]


class Listing:
    """Use it within a transaction, after `StoredValues.create`. A page goes as soon as its rows are done."""

    def __init__(self, keys: Keys, version: str) -> None:
        self.keys, self.version, self.stored = keys, version, StoredValues(keys.session)

    def make(self, progress: BackfillRow, watched: Sequence[str]) -> BackfillRow:
        keys, session, total = self.keys, self.keys.session, 0
        after: Key = ()
        last = keys.greatest()
        while last and (rows := keys.page(_PAGE, after, last, self._fingerprint(watched))):
            session.interrupts.check()
            session.reporter.progress(f"Listing the rows of {keys.table.name}: {total:,}")
            page = self._listed(rows, watched)
            self.stored.set(self._name(total), page._asdict())
            after, total = page.keys[-1], total + len(rows)
            if len(rows) < _PAGE:
                break
        return progress._replace(rows_total=total, key_columns=[*(column.name for column in keys.columns), LISTED])

    def take(self, progress: BackfillRow, count: int) -> Listed:
        """The next rows, which count as done once the transaction commits."""
        start, end = progress.rows_done, min(progress.rows_done + count, progress.rows_total)
        taken = Listed([], (), [])
        for first in range(start - start % _PAGE, end, _PAGE):
            stored = self.stored.get(self._name(first))
            if stored is None:
                message = f"the stored list of rows for the backfill {self.version} is incomplete"
                raise HistoryError(
                    message, hint=f"restore {self.stored.table} from the same backup as the other tables"
                )
            page, part = Listed(**stored), slice(max(start - first, 0), end - first)
            taken = Listed(taken.keys + page.keys[part], page.watched, taken.digests + page.digests[part])
            if first + len(page.keys) <= end:
                self.stored.set(self._name(first), None)
        return taken

    def lock(self, rows: Listed) -> tuple[list[Key], list[Key]]:
        """Locks those that are still there. Returns them all, and then those whose watched values have changed."""
        now = self._listed(self.keys.lock(rows.keys, self._fingerprint(rows.watched)), rows.watched)
        before = set(rows.digests)
        return now.keys, [key for key, digest in zip(now.keys, now.digests, strict=False) if digest not in before]

    def discard(self, progress: BackfillRow) -> None:
        if progress.listed:
            for position in range(0, progress.rows_total, _PAGE):
                self.stored.set(self._name(position), None)

    def _fingerprint(self, watched: Sequence[str]) -> list[str]:
        columns = [column for name in watched if (column := self.keys.table.column(name))]
        return [self.keys.fingerprint([*self.keys.columns, *columns])] if watched else []

    def _listed(self, rows: list[Key], watched: Sequence[str]) -> Listed:
        if not watched:
            return Listed(rows, (), [])
        digests = [hashlib.blake2b(row[-1].encode(), digest_size=6).hexdigest() for row in rows]
        return Listed([row[:-1] for row in rows], watched, digests)

    def _name(self, position: int) -> str:
        return f"keys {self.version} {position // _PAGE}"
