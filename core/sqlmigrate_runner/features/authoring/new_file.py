"""Starts the next file of a folder."""

from __future__ import annotations

import os
import re
import time

from ...errors import FileError, UsageError
from ...migrations.folder import versions_in
from ...migrations.version import Version

# The start of a name such as V7__x or 0007_x, but not of 1.2.0_x.
_COUNTER = r"([vV]?)([0-9]+)(?![0-9]|\.[0-9])(_*)"
_TIMESTAMPS = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d")


def start_file(directory: str, description: str, encoding: str) -> str:
    """Writes an empty file with the next version, and returns its path."""
    [name] = next_names(directory, [description])
    return write_new(directory, name, "", encoding)


def next_names(directory: str, descriptions: list[str]) -> list[str]:
    """File names after the newest one, numbered in its style: a counter, a timestamp or SemVer."""
    files = versions_in(directory) if os.path.exists(directory) else []
    version, newest_name = files[-1] if files else (None, "")
    counter = re.match(_COUNTER, newest_name)
    names = []
    for description in descriptions:
        slug = slug_of(description)
        if version and counter:
            prefix, digits, underscores = counter.groups()
            version = Version(max(version.major + 1, _timestamp(digits)))
            separator = "__" if underscores == "__" or slug[0].isdigit() else "_"
            names.append(f"{prefix}{str(version.major).zfill(len(digits))}{separator}{slug}.sql")
        else:
            version = _bump(version)
            names.append(f"{version}_{slug}.sql")
    return names


def slug_of(description: str) -> str:
    slug = "_".join(re.findall(r"\w+", description.removesuffix(".sql"))).lower()
    if not slug or len(slug.encode()) > 200:
        raise UsageError("the name needs letters or digits, and at most 200 bytes", hint="try `new add_email`")
    return slug


def _bump(version: Version | None) -> Version:
    return Version(version.major, version.minor + 1) if version else Version(1)


def _timestamp(digits: str) -> int:
    """The time now, if these digits look like an earlier one. Otherwise 0."""
    for form in _TIMESTAMPS:
        now = time.strftime(form, time.gmtime())
        if len(now) == len(digits) and now[:2] == digits[:2]:
            return int(now)
    return 0


def write_new(directory: str, name: str, text: str, encoding: str) -> str:
    """Never replaces a file. Returns the path."""
    path = os.path.join(directory, name)
    try:
        content = text.encode(encoding.removesuffix("-sig"))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content)
    except UnicodeEncodeError:
        raise FileError(f"{name} cannot be written in {encoding}", hint="keep the files in UTF-8") from None
    except OSError as error:
        raise FileError(f"cannot create {path}: {error.strerror}") from None
    return path
