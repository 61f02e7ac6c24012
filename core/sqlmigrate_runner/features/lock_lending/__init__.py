"""Holds the migration lock while another tool works."""
