"""A column rename with no downtime, written out as files."""

from ...engine.history import History


def has_renames(history: History) -> bool:
    """Spares other runs the import of what follows a rename."""
    return any("rename_" in record.file for record in history.versions.records.values())
