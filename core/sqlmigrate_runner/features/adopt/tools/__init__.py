"""One reader for each tool. `recognises` looks for marks that only that tool leaves; `read` follows its rules."""

from __future__ import annotations

from typing import Protocol

from ..source import SourceFolder, SourceHistory
from . import dbmate, diesel, flyway, golang_migrate, goose, plain, prisma, sqlx, yoyo


class ToolReader(Protocol):
    def recognises(self, source: SourceFolder) -> bool: ...

    def read(self, source: SourceFolder) -> SourceHistory: ...


READERS: dict[str, ToolReader] = {
    "flyway": flyway,
    "golang-migrate": golang_migrate,
    "dbmate": dbmate,
    "goose": goose,
    "diesel": diesel,
    "prisma": prisma,
    "sqlx": sqlx,
    "yoyo": yoyo,
    "plain": plain,
}


def recognise(source: SourceFolder) -> list[str]:
    """The tools whose marks the folder has, or else the likeliest one."""
    if marked := [name for name, reader in READERS.items() if reader.recognises(source)]:
        return marked
    if sqlx.is_likely(source):
        return ["sqlx"]
    if golang_migrate.is_likely(source):
        return ["golang-migrate"]
    return ["plain"]
