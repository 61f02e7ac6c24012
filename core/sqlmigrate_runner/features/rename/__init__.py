"""A column rename with no downtime, written out as files.

Writing the files:
    sequence.py      `new --rename` and `new --contract`
    writer.py        what every database's SQL has in common, and what stands in a rename's way
    dialects/        each database's SQL
Following them:
    check.py         the check that a run passes, which asks the next four
    admission.py     before the first file: whether this server can finish the rename
    progress.py      which renames have yet to fill their new column
    contraction.py   before the last file: whether dropping the old column would lose anything
    phases.py        the heading of each file, and the lines of `status`
    unfilled.py      keeps a starting release from using a column that is not filled yet
"""

from ...engine.history import History


def may_be_rename(file: str) -> bool:
    """Going by a file's name, which spares reading the others."""
    return "rename_" in file


def has_renames(history: History) -> bool:
    """Whether a rename may have begun. It is cheap, so that other runs need not import the rest of this package."""
    return any(may_be_rename(record.file) for record in history.versions.records.values())
