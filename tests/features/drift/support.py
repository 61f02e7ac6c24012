import pytest

from sqlmigrate_runner import Migrator, Reporter
from sqlmigrate_runner.features.drift import compare as check

USERS = "CREATE TABLE users (id int PRIMARY KEY, name varchar(50) DEFAULT 'x', age int); CREATE INDEX by_age ON users (age);"  # noqa: E501
POSTS = "CREATE TABLE posts (id int PRIMARY KEY, author int, FOREIGN KEY (author) REFERENCES users (id));"
THREE = pytest.mark.on("sqlite", "postgres", "mariadb")


class Heard(Reporter):
    def __init__(self):
        self.notices = []

    def notice(self, message):
        self.notices.append(message)


class Site:
    def __init__(self, db, folder):
        self.db, self.folder, self.texts, self.heard = db, folder, [], Heard()
        self.migrator = Migrator(db.connect(), folder, reporter=self.heard)

    def add(self, *texts):
        self.texts += texts
        self.folder.numbered(*self.texts)

    def migrate(self, *texts):
        self.add(*texts)
        self.migrator.migrate()

    def drift(self):
        with self.migrator.session() as session:
            return check.find(check.history_of(self.migrator, session))[0]

    def found(self):
        """What is drift, and what is uncertain."""
        drift = self.drift()
        return tuple({f"{c.table}: {c.part}" for c in changes} for changes in (drift.changes, drift.uncertain))


CLEAN = (set(), set())
