"""Listeners that choose a tenant's schema for the engine's own queries choose it for the files too."""

import pytest
from flask import Flask
from sqlalchemy import create_engine, event, text

from flask_sqlmigrate_runner import DBRunner
from sqlmigrate_runner import Unsupported

pytestmark = pytest.mark.on("postgres")


@pytest.fixture
def engine(db):
    db.execute("CREATE SCHEMA t1", "CREATE SCHEMA t2")
    yield (made := create_engine(db.sqlalchemy_url, pool_size=1))
    made.dispose()


def migrate(engine, folder):
    app = Flask(__name__)
    app.config["SQLMIGRATE_RUNNER_DIR"] = str(folder.numbered("CREATE TABLE t (n int);"))
    DBRunner(app, engine).migrate(app)


@pytest.mark.parametrize("moment", ["engine_connect", "begin", "before_cursor_execute"])
def test_the_files_run_in_the_current_tenant_not_the_last_one_queried(db, engine, folder, moment):
    tenant = ["t1"]

    @event.listens_for(engine, moment)
    def choose(connection, *_):
        connection.connection.cursor().execute(f"SET search_path = {tenant[0]}")

    with engine.begin() as connection:
        connection.execute(text("SELECT 1"))
    tenant[0] = "t2"
    migrate(engine, folder)
    assert db.column("SELECT schemaname FROM pg_tables WHERE tablename = 't'") == ["t2"]
    assert engine.pool.checkedout() == 0


def test_a_schema_that_is_chosen_for_each_transaction_is_refused(db, engine, folder):
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("SET LOCAL search_path = t2"))
    with pytest.raises(Unsupported, match="chooses the schema t2"):
        migrate(engine, folder)
    assert db.all_tables() == set()


def test_a_schema_that_only_sqlalchemy_translates_to_is_refused(db, engine, folder):
    with pytest.raises(Unsupported, match="t2 with schema_translate_map"):
        migrate(engine.execution_options(schema_translate_map={None: "t2"}), folder)
    assert db.all_tables() == set()
