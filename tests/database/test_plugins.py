"""Another package's dialect, drivers and rules, installed by pip and used through the shell.

The same package runs under release 0.1.0, which shows that it is one that the manual of that release allowed.
"""

import fcntl
import os
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sqlmigrate_runner import UsageError
from sqlmigrate_runner.database.plugins import DATABASES, dialect_class
from sqlmigrate_runner.guard.dialects import find
from tests.support import earlier_release
from tests.support.project import run, shell

TABLE = "CREATE TABLE users (id integer NOT NULL PRIMARY KEY, mail varchar(9))"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target, source = tmp_path_factory.mktemp("site"), Path(__file__).parent / "outside_package"
    options = "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--target", target
    run([sys.executable, "-m", "pip", "install", *options, source]).expect(0)
    return str(target)


@pytest.fixture(params=["this release", "0.1.0"])
def command(request, installed, folder, tmp_path):
    code = earlier_release.search_path() if request.param == "0.1.0" else os.environ.get("PYTHONPATH", "")
    options = {"env": {"PYTHONPATH": os.pathsep.join([installed, code])}, "cwd": tmp_path}
    return lambda *words: shell(*words, "--dir", folder, **options)


def hooks(finished):
    return set(re.findall(r"^acme used: (.*)", finished.stderr, re.MULTILINE))


def test_its_url_scheme_driver_lock_and_modules_are_used(command, folder, tmp_path):
    url = "--url", "acme:///app.db"
    folder.numbered(TABLE, "CREATE TABLE [semi;colon] (n integer)")
    with open(tmp_path / "app.db.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "still held" in command("migrate", "--lock-timeout", "0", *url).expect(1).stderr
    migrated = command("migrate", *url).expect(0)
    assert hooks(migrated) == {"connect", "lock of sqlmigrate_versions", "state", "traffic", "catalog"}
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.execute("ALTER TABLE users ADD stray integer")
    assert "stray" in command("drift", *url).expect(1).output


def test_it_can_claim_a_server_that_the_driver_does_not_name(command, folder):
    folder.numbered(TABLE)
    assert {"claims", "state"} <= hooks(command("migrate", "--url", "acme+acmelite:///app.db").expect(0))


def test_lint_goes_by_its_rules(command, folder):
    folder.numbered(TABLE, "CREATE INDEX up ON users (mail)", "CREATE INDEX down ON users (mail DESC)")
    output = command("lint", "--dialect", "acme").expect(1).output
    assert "3.0.0.sql" in output and "2.0.0.sql" not in output


def test_an_entry_point_of_the_wrong_kind_is_named(tmp_path, monkeypatch):
    (tmp_path / "odd-1.dist-info").mkdir()
    (tmp_path / "odd-1.dist-info/METADATA").write_text("Name: odd\nVersion: 1\n")
    (tmp_path / "odd-1.dist-info/entry_points.txt").write_text("[sqlmigrate_runner.dialects]\nodd = json:loads\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match=r"the entry point odd of .* must be a subclass of Dialect"):
        dialect_class("odd")


@pytest.mark.parametrize("name", DATABASES)
def test_each_alias_means_the_same_to_a_run_and_to_lint(name):
    database = DATABASES[name]
    spellings = name, name.upper(), *database.aliases
    assert len({dialect_class(spelling) for spelling in spellings}) == 1
    if database.rules:
        assert len({find(spelling) for spelling in spellings}) == 1
