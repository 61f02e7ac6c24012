"""A real database, as the catalog readers see it."""

from contextlib import closing

from sqlmigrate_runner.database.borrow import borrow
from sqlmigrate_runner.guard.dialects import find
from sqlmigrate_runner.reporter import Reporter
from sqlmigrate_runner.settings import Settings
from sqlmigrate_runner.sql.lexer import split


def statements(db, sql):
    return [statement.text for statement in split([sql], find(db.kind).syntax, "test")]


def run(db, sql):
    return db.execute(*statements(db, sql))


def catalog_of(db, only=None, connection=None):
    with closing(connection or db.connect()) as own, borrow(own, Settings(), Reporter()) as session:
        return session.catalog(only)
