"""`db` is an empty database of each kind in turn; `@pytest.mark.on("postgres", ...)` narrows the kinds."""

import functools
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support import databases, servers
from tests.support.project import Folder, shell

KINDS = ("sqlite", "postgres", "mariadb", "mysql")
# These start many processes. With the cases on MySQL, which resemble those on MariaDB, they take over half the time.
SLOW = ("faults/", "search/", "docs/test_pages", "hosting/test_startup", "engine/test_standby", "apps/test_two_apps")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*kinds): the kinds of database that the test runs on")
    config.addinivalue_line("markers", "slow: left out of the README's command, and run by .ci/run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_on_mysql = hasattr(item, "callspec") and item.callspec.params.get("kind") == "mysql"
        if is_on_mysql or any(part in item.nodeid for part in SLOW):
            item.add_marker("slow")


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("on")
        metafunc.parametrize("kind", marker.args if marker else KINDS)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except servers.Missing as missing:
        if os.environ.get("SQLMIGRATE_TEST_REQUIRE_ALL"):
            raise
        pytest.skip(str(missing))


pytest_runtest_call = pytest_runtest_setup


@pytest.fixture(scope="session")
def server_url():
    """The URL of a server of the given kind, started on first use."""
    with ExitStack() as stack:

        @functools.cache
        def url(kind):
            return os.environ.get(servers.url_variable(kind)) or stack.enter_context(servers.SERVERS[kind]()).url

        yield url


@pytest.fixture
def make_db(server_url, tmp_path):
    with ExitStack() as stack:

        def make(kind, name=None):
            if kind == "sqlite":
                database = databases.SQLite(tmp_path)
            else:
                database = databases.ON_SERVERS[kind](kind, server_url(kind), name)
            stack.callback(database.drop)
            return database

        yield make


@pytest.fixture
def db(make_db, kind):
    return make_db(kind)


@pytest.fixture
def pooled_url(db, server_url):
    """The PostgreSQL `db`, through PgBouncer in transaction mode."""
    with servers.PgBouncer(server_url("postgres")) as bouncer:
        yield bouncer.url_for(db.url)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "sql")


@pytest.fixture
def cli(db, folder):
    """Runs the shell command on `db` and `folder`."""
    return lambda *arguments: shell(*arguments, "--url", db.url, "--dir", folder)
