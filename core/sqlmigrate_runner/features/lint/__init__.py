"""Puts migrations before the guard."""
