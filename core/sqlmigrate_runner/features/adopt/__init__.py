"""Taking over from another tool: its folder (`import`), and its database (`baseline`)."""

from ...engine.history import History


def is_adopted(history: History) -> bool:
    """Whether the database was taken over from another tool's ledger, whose rows have this kind."""
    return any(record.kind == "adopted" for record in history.versions.records.values())
