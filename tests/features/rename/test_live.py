"""A whole rename, while an old app and a new one write and read throughout."""

import pytest

from tests.features.backfill.support import insert, progress, register
from tests.features.rename.app import ROWS, App
from tests.support.project import SHELL, finish, start, wait_until


@pytest.fixture
def start_app(db):
    apps = []

    def start_app(*arguments):
        apps.append(App(db, *arguments))
        return apps[-1]

    yield start_app
    for app in apps:
        app.process.kill()
        app.process.join()


def test_no_query_fails_and_no_write_is_lost(db, folder, do, start_app):
    folder.numbered(
        "CREATE TABLE users (id int PRIMARY KEY, mail varchar(80) NOT NULL UNIQUE, visits int NOT NULL DEFAULT 0)"
    )
    do("migrate").expect(0)
    insert(db, "users (id, mail)", (f"{n}, 'first{n}@x'" for n in range(ROWS)))
    register(db, "old", "users", "id", "mail", "visits")
    old = start_app("mail", 0)
    old.read("mail")
    do("new", "--rename", "users.mail:email").expect(0)
    do("migrate").expect(3)
    register(db, "new", "users", "id", "email", "visits")
    new = start_app("email", 1)
    new.read("email", "mail")
    old.read("mail", "email")
    assert "in the phase backfill" in do("status", "--check").expect(3).stdout

    for _ in range(2):
        slowly = ("--batch-seconds", "0.0001", "--pause", "0.05")
        process, before = start([*SHELL, "backfill", "run", *slowly, "--url", db.url, "--dir", folder]), progress(db)[1]
        wait_until(lambda: progress(db)[1] > before)  # noqa: B023
        process.kill()
        finish(process).expect(-9)
    assert progress(db)[0] == "running"
    do("backfill", "run").expect(0)
    assert "in the phase enforce" in do("status").expect(0).stdout
    do("migrate").expect(0)
    assert "in the phase switch" in do("status", "--check").expect(0).stdout

    do("new", "--contract").expect(0)
    assert "release old, still maps users.mail" in do("migrate").expect(3).stderr
    old.read("mail")
    old_rows, old_rounds = old.stop()
    new.read("email")
    do("apps", "retire", "shop", "--release", "old").expect(0)
    do("migrate").expect(0)
    new.read("email")
    new_rows, new_rounds = new.stop()

    expected = {n: f"first{n}@x" for n in range(ROWS)} | old_rows | new_rows
    assert dict(db.rows("SELECT id, email FROM users")) == expected
    assert db.value("SELECT sum(visits) FROM users") == old_rounds + new_rounds
    assert len(db.rows("SELECT * FROM users")[0]) == 3
    assert "Rename" not in do("status", "--check").expect(0).stdout
