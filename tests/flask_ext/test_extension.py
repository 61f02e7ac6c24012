import json

import pytest
from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import StaticPool, create_engine, text

from flask_sqlmigrate_runner import DBRunner
from sqlmigrate_runner import ConnectionInUse, UsageError
from tests.support.project import Folder
from tests.support.sites import USERS


@pytest.fixture
def app(folder):
    app = Flask(__name__)
    app.config["SQLMIGRATE_RUNNER_DIR"] = folder.numbered(USERS, "INSERT INTO users (id, name) VALUES (7, '5% :x')")
    return app


def command(app, *words):
    return app.test_cli_runner().invoke(args=["db-runner", *words])


def test_a_plain_engine_with_a_pool_of_one_is_lent_and_handed_back(app, db):
    engine = create_engine(db.sqlalchemy_url, pool_size=1, max_overflow=0, pool_timeout=1)
    assert [each.version for each in DBRunner(app, engine).migrate()] == ["1.0.0", "2.0.0"]
    with engine.connect() as connection:
        connection.execute(text("DELETE FROM users"))
        connection.rollback()
    assert db.column("SELECT name FROM users") == ["5% :x"]
    engine.dispose()


def test_a_static_pool_keeps_the_hosts_data_and_open_work(app, folder):
    engine = create_engine("sqlite://", poolclass=StaticPool)
    runner = DBRunner(app, engine)
    runner.migrate()
    with engine.connect() as connection:
        connection.execute(text("INSERT INTO users (id) VALUES (8)"))
        with pytest.raises(ConnectionInUse):
            runner.migrate()
        assert connection.scalar(text("SELECT count(*) FROM users")) == 2
        connection.rollback()
        assert connection.scalar(text("SELECT count(*) FROM users")) == 1
    engine.dispose()


@pytest.mark.on("sqlite")
def test_commands_reach_each_bind_with_the_shells_exit_codes(app, db, make_db, folder, tmp_path):
    other, logs = make_db("sqlite"), Folder(tmp_path / "logs").numbered("CREATE TABLE entries (n int)")
    app.config.update(SQLALCHEMY_DATABASE_URI=db.url, SQLALCHEMY_BINDS={"logs": other.url})
    app.config["SQLMIGRATE_RUNNER_BINDS"] = {"logs": {"DIR": logs}}
    runner = DBRunner(db=SQLAlchemy(app))
    runner.init_app(app)
    assert command(app, "status", "--check").exit_code == 3
    assert "Applied 1.0.0.sql" in command(app, "migrate", "--bind", "logs").stdout
    assert (db.tables(), other.tables()) == (set(), {"entries"})
    assert len(json.loads(command(app, "migrate", "--json", "--to", "1").stdout)["applied"]) == 1
    with app.app_context():
        assert [each.file for each in runner.migrate()] == ["2.0.0.sql"]
    assert (
        "there is no bind 'log'\n  Next: name one of the binds: logs\n"
        in command(app, "status", "--bind", "log").stderr
    )
    assert "migrate" in command(app).stdout
    folder.write({"3.0.0.sql": "SELEC 1"})
    failed = command(app, "migrate")
    assert failed.exit_code == 1 and "3.0.0.sql:1" in failed.stderr


def test_a_forgotten_step_is_named(app):
    with pytest.raises(UsageError, match="has no database"):
        DBRunner(app)
    with pytest.raises(UsageError, match=r"call init_app\(app\) first"):
        DBRunner().migrate(app)
    with pytest.raises(UsageError, match="after calling its init_app"):
        DBRunner(app, SQLAlchemy()).migrate()
