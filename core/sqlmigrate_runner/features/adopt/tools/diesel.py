"""diesel: a folder for each migration, with up.sql, down.sql and perhaps metadata.toml."""

from __future__ import annotations

import re
import tomllib

from ....errors import FileError, Place
from ..source import SourceFolder, SourceHistory, SourceStep

_UP = re.compile(r"([^/]+)/up\.sql")


def recognises(source: SourceFolder) -> bool:
    return any(map(_UP.fullmatch, source.sql))


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_UP.fullmatch, source.sql)):
        folder = match[1]
        stamp, _, description = folder.partition("_")
        version = stamp.replace("-", "")
        # Newer releases put a counter after the 14 digits of the time.
        digits = re.fullmatch(r"([0-9]{1,14})0*([0-9]*)", version)
        number = tuple(filter(None, digits.groups())) if digits else ()
        no_transaction = not _in_transaction(source, f"{folder}/metadata.toml")
        history.steps.append(SourceStep(match[0], version, number, description, source.text(match[0]), no_transaction))
        if f"{folder}/down.sql" in source:
            history.undo.append(f"{folder}/down.sql")
    # diesel compares versions as text.
    history.steps.sort(key=lambda step: step.id)
    return history


def _in_transaction(source: SourceFolder, path: str) -> bool:
    try:
        return path not in source or tomllib.loads(source.text(path)).get("run_in_transaction") is not False
    except tomllib.TOMLDecodeError as error:
        raise FileError(f"this is not TOML: {error}", place=Place(path)) from None
