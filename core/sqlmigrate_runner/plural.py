"""Numbers of things, for messages."""

_LISTED = 20


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(lines: list[str]) -> list[str]:
    """As many as an error can show."""
    if len(lines) <= _LISTED:
        return lines
    return [*lines[:_LISTED], f"and {len(lines) - _LISTED} more"]
