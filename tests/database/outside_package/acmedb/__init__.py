"""The DB-API module of a made-up database, which keeps its data in SQLite."""

import sqlite3

paramstyle = "qmark"


class Connection:
    def __init__(self, path):
        self.path, inner = path, sqlite3.connect(path)
        inner.create_function("version", 0, lambda: "Acme 7")
        self.cursor, self.commit, self.rollback, self.close = inner.cursor, inner.commit, inner.rollback, inner.close
