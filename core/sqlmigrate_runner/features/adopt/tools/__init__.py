"""One reader for each tool. `recognises` looks for marks that only that tool leaves; `read` follows its rules."""

from __future__ import annotations

from typing import Protocol

from ..source import Reading, Source
from . import dbmate, diesel, flyway, golang_migrate, goose, plain, prisma, sqlx, yoyo


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Reading: ...


READERS: dict[str, Reader] = {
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


def recognise(source: Source) -> list[str]:
    """The tools whose marks the folder has, or else the likeliest one."""
    return [name for name, reader in READERS.items() if reader.recognises(source)] or [
        "sqlx" if sqlx.is_likely(source) else "golang-migrate" if golang_migrate.is_likely(source) else "plain"
    ]
