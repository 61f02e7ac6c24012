"""Brings one table's snapshot up to date with the runner's changes, and with nobody else's."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...schema.diff import Difference, TableName, differing, same
from ...schema.parts import TABLE, Definition, Kind, Part, Parts, Value, definition_of
from ...schema.spelling import same_text
from ...sql.syntax import Syntax
from .statements import Author, Statements
from .table import Changes, Stored
from .witness import Judge


class Sighting(NamedTuple):
    """A table before the files ran. `drifted` has what the snapshot then expected of each part that differed."""

    parts: Parts
    drifted: Changes


class Merger(NamedTuple):
    judge: Judge
    statements: Callable[[], Statements]
    syntax: Syntax
    # The lower-case names of the tables that the files create, perhaps only if they are not there.
    created: set[str]

    def managed(self, table: TableName, stored: Stored, before: Sighting, after: Parts) -> Stored | None:
        """None if the table is managed no more."""
        # A table that we have never seen has been stored by a racing runner.
        last_known = before.parts if before.parts or before.drifted else stored.assumed
        if TABLE in last_known and not after:
            return self._gone(table, stored, last_known)
        if after and not before.parts and before.drifted:
            return self._made(table, after) or stored
        expected, doubts = dict(stored.expected), dict(stored.doubts)
        # Where what is expected has moved since, a racing runner has vouched for the part.
        drifted = {part for part, then in before.drifted.items() if then == expected.get(part)}
        for part in dict.fromkeys([*differing(expected, after, self.syntax), *doubts]):
            old, new = before.parts.get(part), after.get(part)
            if part in drifted and same(old, new, self.syntax):
                continue
            author = self.judge(Difference(table, part, old or expected.get(part), new))
            if author is Author.SOMEONE_ELSE:
                continue
            doubts.pop(part, None)
            if author is Author.UNKNOWN:
                doubts[part] = new
            elif new is None:
                expected.pop(part, None)
            elif part in drifted and part.kind is Kind.COLUMN and old and part in expected:
                expected[part] = self._own_share(expected[part], old, new)
                if part in stored.doubts:
                    doubts[part] = new
            elif part in drifted or (not old and self._may_be_renamed_drift(part, drifted, before.parts, after)):
                doubts[part] = new
            else:
                expected[part] = new
        doubts = {part: value for part, value in doubts.items() if not same(expected.get(part), value, self.syntax)}
        return Stored(expected, doubts) if expected or doubts else None

    def unmanaged(self, table: TableName, before: Parts, after: Parts, *, is_renamed: bool) -> Stored | None:
        """A table becomes managed once a file has created or changed it."""
        if not after:
            return None
        if not before:
            return self._made(table, after)
        is_named = is_renamed or table.name.lower() in self.created
        if before == after and not is_named:
            return None
        merged = self.managed(table, Stored(before, {}), Sighting(before, {}), after)
        return merged if is_named or (merged and merged.expected != before) else None

    def _made(self, table: TableName, after: Parts) -> Stored | None:
        author = self.judge(Difference(table, TABLE, None, after[TABLE]))
        if author is not Author.RUNNER:
            return Stored({}, dict(after)) if author is Author.UNKNOWN else None
        made = Stored({}, {})
        for part, value in after.items():
            author = self.judge(Difference(table, part, None, value))
            if author is Author.RUNNER:
                made.expected[part] = value
            elif author is Author.UNKNOWN:
                made.doubts[part] = value
        return made

    def _gone(self, table: TableName, stored: Stored, before: Parts) -> Stored | None:
        author = self.judge(Difference(table, TABLE, before[TABLE], None))
        if author is Author.RUNNER:
            return None
        return Stored(stored.expected, dict.fromkeys(stored.expected)) if author is Author.UNKNOWN else stored

    def _own_share(self, expected: Value, old: Value, new: Value) -> Definition:
        """A file can change one clause of a column while another has drifted."""
        clauses = zip(*(definition_of(value).clauses for value in (expected, old, new)), strict=True)
        return Definition(tuple(wanted if same_text(was, now, self.syntax) else now for wanted, was, now in clauses))

    def _may_be_renamed_drift(self, part: Part, drifted: set[Part], before: Parts, after: Parts) -> bool:
        vanished = [before[each] for each in drifted if each.kind is part.kind and each in before and each not in after]
        if not vanished or not self.statements().renames:
            return False
        # Only a column's definition leaves out its name.
        return part.kind is not Kind.COLUMN or any(same(old, after[part], self.syntax) for old in vanished)
