"""Brings one table's stored parts up to date with a run's changes, and with nobody else's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .items import differing
from .table import Items, Stored


class Earlier(NamedTuple):
    """A part that differed from `expected` before the run. Unless `certain`, another run may have done that."""

    expected: Any
    certain: bool


def merge(
    stored: Stored,
    before: Items,
    after: Items,
    earlier: dict[str, Earlier],
    covers: Callable[[str], bool],
    renames: bool,
) -> Stored:
    expected, doubts = dict(stored.expected), dict(stored.doubts)
    # Where what is expected has moved since, a racing runner has vouched for the part.
    earlier = {item: then for item, then in earlier.items() if then.expected == expected.get(item)}
    vanished = [item for item in earlier if renames and item in before and item not in after]
    for item in filter(covers, {*differing(expected, after), *doubts}):
        was, now = before.get(item), after.get(item)
        if item in earlier and now == was:
            if not earlier[item].certain:
                doubts[item] = now
        elif item in earlier and all(isinstance(value, list) for value in (expected.get(item), was, now)):
            parts = zip(expected[item], before[item], after[item], strict=True)
            expected[item] = [wanted if old == new else new for wanted, old, new in parts]
            if not earlier[item].certain:
                doubts[item] = now
        elif now is None:
            expected.pop(item, None)
            doubts.pop(item, None)
        elif any(_may_be_renamed(old, before[old], item, now) for old in vanished) if was is None else item in earlier:
            doubts[item] = now
        else:
            expected[item] = now
            doubts.pop(item, None)
    return Stored(expected, {item: value for item, value in doubts.items() if value != expected.get(item)})


def _may_be_renamed(old: str, was: Any, new: str, now: Any) -> bool:
    # Only a column's definition leaves out its name.
    return old.partition(" ")[0] == new.partition(" ")[0] and (was == now or not isinstance(now, list))
