"""SQLMIGRATE_TEST_SEEDS makes the search longer."""

import os

import pytest

from tests.search.histories import History, play
from tests.support.project import Folder


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLMIGRATE_TEST_SEEDS", 2))))
def test_a_large_database_ends_as_a_small_one_does_and_keeps_every_write(make_db, kind, tmp_path, seed):
    small, large = make_db(kind), make_db(kind)
    history = History(seed, small.family)
    small_losses, few = play(history, small, Folder(tmp_path / "small"), 10)
    large_losses, many = play(history, large, Folder(tmp_path / "large"), 5000)
    assert small_losses + large_losses == [], str(history)
    assert many == few, str(history)
