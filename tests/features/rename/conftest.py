import pytest

from tests.features.backfill.support import commands


@pytest.fixture
def do(db, folder):
    return commands(db.url, folder)
