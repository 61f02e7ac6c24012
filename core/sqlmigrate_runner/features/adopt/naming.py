"""File names that keep the other tool's order, and its own numbers wherever they give that order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...migrations.folder import REPEATABLE
from ...migrations.version import Version
from .source import Step

# The lowest version there is.
FIRST = "0.0.0-0"


def versioned_names(steps: Sequence[Step], notes: list[str]) -> Iterator[str]:
    # A fourth part becomes a pre-release number. 1.2.3 must then be 1.2.3-0, to stay before 1.2.3-4.
    long = {step.numbers[:3] for step in steps if any(step.numbers[3:])}
    previous = Version.from_name(FIRST)
    for step in steps:
        parts, description = step.number or (), step.description
        padded = (*parts, "0", "0", "0")[: max(4, len(parts))]
        text = ".".join(parts[:3])
        if parts and tuple(map(int, padded[:3])) in long:
            text = f"{'.'.join(padded[:3])}-{'.'.join(padded[3:])}"
        if not parts or Version.from_name(text) <= previous:
            text, description = f"{previous.major}.{previous.minor + 1}", "_".join([*parts, _slug(description)])
            notes.append(f"{step.path} is version {text}, to keep its place in the order")
        previous, slug = Version.from_name(text), _slug(description)
        yield f"{text}{'__' if slug[:1].isdigit() else '_' if slug else ''}{slug}.sql"


def repeatable_names(steps: Sequence[Step]) -> list[str]:
    """Repeatables run in the order of their names, so they are numbered where that differs from the tool's."""
    names = [f"{_slug(step.description) or 'unnamed'}.sql" for step in steps]
    if names != sorted(names) or len({name.lower() for name in names}) < len(names):
        names = [f"{index:0{len(str(len(names)))}}_{name}" for index, name in enumerate(names, 1)]
    return [f"{REPEATABLE}/{name}" for name in names]


def _slug(description: str) -> str:
    slug = re.sub(r"(?:[^\w.-]|\.(?![0-9]))+", "_", description).strip("_-.")
    return slug.encode()[:180].decode(errors="ignore")
