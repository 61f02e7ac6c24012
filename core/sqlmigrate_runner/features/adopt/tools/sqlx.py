"""sqlx: 1_x.sql, or 1_x.up.sql with 1_x.down.sql, in the order of the numbers."""

from __future__ import annotations

import re

from ..source import SourceFolder, SourceHistory, SourceStep

_NAME = re.compile(r"([0-9]+)_(.*?)(\.up|\.down)?\.sql", re.IGNORECASE)
_NO_TRANSACTION = re.compile(r"\A-- no-transaction")


def recognises(source: SourceFolder) -> bool:
    return source.mentions(_NO_TRANSACTION, ".sql")


def is_likely(source: SourceFolder) -> bool:
    """Whether a folder without any tool's marks has sqlx's names and lies in a Rust project."""
    return all(map(_NAME.fullmatch, source.sql)) and source.project_file("go.mod", "Cargo.toml") == "Cargo.toml"


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql"))):
        if (match[3] or "").lower() == ".down":
            history.undo.append(match[0])
        else:
            text = source.text(match[0])
            no_transaction = bool(_NO_TRANSACTION.match(text))
            history.steps.append(SourceStep(match[0], str(int(match[1])), (match[1],), match[2], text, no_transaction))
    history.steps.sort(key=lambda step: step.numbers)
    return history
