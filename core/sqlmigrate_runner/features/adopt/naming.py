"""File names that keep the other tool's order, and its own numbers wherever they give that order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...migrations.folder import REPEATABLE
from ...migrations.version import Version
from .source import SourceStep

# The lowest version there is.
FIRST = "0.0.0-0"


def versioned_names(steps: Sequence[SourceStep], notes: list[str]) -> Iterator[str]:
    # A fourth part becomes a pre-release number. 1.2.3 must then be 1.2.3-0, to stay before 1.2.3-4.
    with_fourth_part = {step.numbers[:3] for step in steps if any(step.numbers[3:])}
    previous = Version.from_name(FIRST)
    for step in steps:
        parts = step.number or ()
        slug = _slug(step.description)
        padded = (*parts, "0", "0", "0")[: max(4, len(parts))]
        version = ".".join(parts[:3])
        if parts and tuple(map(int, padded[:3])) in with_fourth_part:
            version = f"{'.'.join(padded[:3])}-{'.'.join(padded[3:])}"
        if not parts or Version.from_name(version) <= previous:
            version = f"{previous.major}.{previous.minor + 1}"
            slug = _slug("_".join([*parts, slug]))
            notes.append(f"{step.path} is version {version}, to keep its place in the order")
        previous = Version.from_name(version)
        yield _file_name(version, slug)


def _file_name(version: str, slug: str) -> str:
    if not slug:
        return f"{version}.sql"
    # After a single underscore, a digit could be taken for more of the version.
    separator = "__" if slug[0].isdigit() else "_"
    return f"{version}{separator}{slug}.sql"


def repeatable_names(steps: Sequence[SourceStep]) -> list[str]:
    """Repeatables run in the order of their names, so they are numbered where that differs from the tool's."""
    names = [f"{_slug(step.description) or 'unnamed'}.sql" for step in steps]
    if names != sorted(names) or len({name.lower() for name in names}) < len(names):
        width = len(str(len(names)))
        names = [f"{index:0{width}}_{name}" for index, name in enumerate(names, 1)]
    return [f"{REPEATABLE}/{name}" for name in names]


def _slug(description: str) -> str:
    slug = re.sub(r"(?:[^\w.-]|\.(?![0-9]))+", "_", description).strip("_-.")
    return slug.encode()[:180].decode(errors="ignore")
