"""Runs a repeatable file again when another file has removed what it made."""
