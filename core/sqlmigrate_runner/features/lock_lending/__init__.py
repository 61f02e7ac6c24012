"""Holds the migration lock while another tool works.

lend.py         takes the lock for `Migrator.lock()` or the `lock` command, and notices if it is lost
supervised.py   runs the command so that it can be stopped at once, with its children
"""
