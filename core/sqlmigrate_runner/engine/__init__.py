"""Runs migrations: transactions, retries, progress, recovery and durability. It knows no feature."""
