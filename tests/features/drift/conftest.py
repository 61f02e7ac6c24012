import pytest

from sqlmigrate_runner.features.drift import watch

from .support import Site


@pytest.fixture
def site(db, folder):
    return Site(db, folder)


@pytest.fixture(params=["file by file", "all at once"])
def looking(request, monkeypatch):
    if request.param == "all at once":
        monkeypatch.setattr(watch, "FEW_FILES", 0)
        monkeypatch.setattr(watch, "_TABLES_FOR_A_FILE", 100)
    return request.param
