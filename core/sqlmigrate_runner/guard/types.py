"""Column types, and what a change from one to another means for code that was written for the first."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf


@dataclass(frozen=True)
class Type:
    """`family` is integer, float, decimal, text, binary, time, enum or other, and `name` the canonical one.

    `size` is bits for numbers, digits for decimals and fractions of a second, and a length for text and binary.
    """

    family: str
    name: str
    size: float = inf
    scale: int = 0
    unsigned: bool = False
    array: bool = False
    values: tuple[str, ...] = ()
    text: str = field(default="", compare=False)

    @property
    def range(self) -> tuple[float, float]:
        if self.unsigned:
            return 0, 2**self.size
        half = 2 ** (self.size - 1)
        return -half, half


def harm(old: Type, new: Type) -> str | None:
    """The rule that the change breaks, if any."""
    if old == new:
        return None
    if old.family == "enum" and new.family == "text":
        return "narrow-type" if any(len(value) > new.size for value in old.values) else None
    if old.family != new.family or old.array != new.array:
        return "change-type"
    if old.family == "enum":
        if set(old.values) - set(new.values):
            return "change-enum"
        return "change-type" if old.name != new.name else None
    if old.family in ("integer", "float"):
        old_low, old_high = old.range
        new_low, new_high = new.range
        if new_low > old_low or new_high < old_high:
            return "narrow-type"
        return "widen-type" if old.range != new.range else None
    if old.family == "decimal":
        fits = new.size == inf or (new.scale >= old.scale and new.size - new.scale >= old.size - old.scale)
        loses_sign = new.unsigned and not old.unsigned
        return "narrow-type" if loses_sign or not fits else None
    # A fixed length pads what is read.
    if old.name != new.name and (old.family in ("time", "other") or new.name in ("char", "nchar", "binary")):
        return "change-type"
    return "narrow-type" if new.size < old.size else None
