import json
import shutil
from pathlib import Path

import pytest

from tests.support.sites import Site

EXAMPLES = {
    "django_project": (("manage.py", "test"), ("manage.py", "runserver", "127.0.0.1:{port}")),
    "flask_app": (("-m", "pytest"), ("-m", "flask", "run", "-p", "{port}")),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_passes_its_tests_and_serves(name, tmp_path):
    source = Path(__file__).parents[3] / "docs/examples" / name
    site = Site(shutil.copytree(source, tmp_path / name, ignore=shutil.ignore_patterns("*.db")))
    test, serve = EXAMPLES[name]
    site.python(*test).expect(0)
    assert not list(site.path.rglob("*.db"))
    with site.serving(*serve) as server:
        assert json.loads(server.get()) == [{"text": "Read the docs", "done": False}]
