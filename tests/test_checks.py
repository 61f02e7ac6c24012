import pkgutil
import sqlite3
from importlib import import_module

import sqlmigrate_runner
from sqlmigrate_runner import Migrator
from sqlmigrate_runner.checks import checks_for
from sqlmigrate_runner.engine.check import Check


def test_a_run_passes_every_check_that_there_is(folder):
    for package in ("engine", "features"):
        name = f"{sqlmigrate_runner.__name__}.{package}"
        for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
            import_module(module.name)
    with Migrator(sqlite3.connect(":memory:"), folder).history() as history:
        listed = [type(check) for check in checks_for(history, dry_run=True)]
    assert sorted(listed, key=str) == sorted(Check.__subclasses__(), key=str)
