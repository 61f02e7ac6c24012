"""Versions, as SemVer orders them and as people type them into file names."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import UsageError

_NAME = re.compile(
    r"[vV]?([0-9]+)(?:\.([0-9]+)(?:\.([0-9]+)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?)?)?(?:([-_ ]+)(.*)|\.up)?"
)
_LIMIT = 200


class Version(NamedTuple):
    """Compares in SemVer order. `stage` holds a pre-release's parts, with numbers sorting before words."""

    major: int
    minor: int = 0
    patch: int = 0
    final: bool = True
    stage: tuple[tuple[bool, int, str], ...] = ()

    def __str__(self) -> str:
        release = f"{self.major}.{self.minor}.{self.patch}"
        return release if self.final else f"{release}-{'.'.join(word or str(n) for _, n, word in self.stage)}"

    @classmethod
    def parse(cls, text: str) -> Version:
        """A version or a file's name, as given to a command."""
        try:
            return cls.from_name(text[:-4] if text.lower().endswith(".sql") else text)
        except ValueError as error:
            raise UsageError(f"{text!r} is not a version: {error}") from None

    @classmethod
    def from_name(cls, stem: str) -> Version:
        """Raises ValueError, with the reason, for a name that is unreadable or ambiguous."""
        match = _NAME.fullmatch(stem)
        if not match:
            raise ValueError("expected <version>[_<description>], such as 1.2.0_add_email")
        major, minor, patch, stage, separator, description = match.groups()
        if len(stem) - len(description or "") > _LIMIT:
            raise ValueError(f"a version may have at most {_LIMIT} characters")
        if patch is None and description and len(separator) == 1:
            _refuse_ambiguous(separator, description)
        numbers = int(major), int(minor or 0), int(patch or 0)
        if stage is None:
            return cls(*numbers)
        parts = stage.removesuffix(".up").split(".")
        if not all(parts):
            raise ValueError("its pre-release has an empty part")
        return cls(*numbers, False, tuple((False, int(p), "") if p.isdigit() else (True, 0, p) for p in parts))


def _refuse_ambiguous(separator: str, description: str) -> None:
    if description[0].isdigit() and re.match(r"[0-9]+(?:$|[-_. ])", description):
        raise ValueError(
            "the second number could belong to the version or to the description; "
            "join a version's parts with dots, or put two underscores before the description"
        )
    if separator == "-" and re.match(r"(?i)(?:alpha|beta|rc|pre|dev|snapshot)(?:$|[0-9._])", description):
        raise ValueError("a pre-release follows only a full version, as in 1.2.0-rc.1")
