"""Paths and tables, as every command shows them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..masking import one_line


def short_path(path: str, root: str | None = None) -> str:
    """Relative where it lies within the root, which is the working directory unless given."""
    return os.path.abspath(path).removeprefix(os.path.join(os.path.abspath(root or "."), ""))


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """Rows as lines with aligned columns."""
    cells = [["" if cell is None else one_line(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
