"""The same history laid out for each tool, and how each is run: as a process, and inside an app that is starting."""

import compileall
import json
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.support.project import Folder

from .bench import BIN


def synthetic(count):
    """Three statements a file."""
    return [
        [
            f"CREATE TABLE t{n} (id integer PRIMARY KEY, name varchar(100) NOT NULL, created date)",
            f"CREATE INDEX t{n}_name ON t{n} (name)",
            f"INSERT INTO t{n} (id, name) VALUES (1, 'first')",
        ]
        for n in range(count)
    ]


def procrastinate():
    files = sorted(Path(find_spec("procrastinate").origin).parent.glob("sql/migrations/*.sql"))
    return [[file.read_text()] for file in files]


_DJANGO_APP = """
import json, os, time, django, django.core.wsgi
from django.conf import settings
settings.configure(DATABASES={"default": json.loads(os.environ["DJANGO_DB"])}, INSTALLED_APPS=%s,
                   SQLMIGRATE_RUNNER={"default": {"DIR": "sql", "ON_STARTUP": "migrate"}})
django.setup()
from django.db import connection
connection.vendor
"""
_FLASK_APP = """
import os, time, flask, sqlalchemy, sqlalchemy.orm
app, engine = flask.Flask("app", root_path=os.getcwd()), sqlalchemy.create_engine(os.environ["ALCHEMY_URL"])
app.config.update(SQLMIGRATE_RUNNER_DIR="sql")
"""
_MANAGE = "from django.core.management import execute_from_command_line; execute_from_command_line()"
# What each kind of app has loaded before the clock starts, and how it connects.
_APPS = {
    "django": (_DJANGO_APP % [], "connection.Database.connect(**connection.get_connection_params())"),
    "flask": (_FLASK_APP, "engine.raw_connection()"),
}
_IN_ANY_APP = {
    "api": "from sqlmigrate_runner import Migrator; Migrator({}, 'sql').migrate()",
    # The floor: hashing the files, connecting and reading the version table, with no tool at all.
    "bare": "import hashlib; [hashlib.sha256(open(each, 'rb').read()).hexdigest() for each in os.scandir('sql')]\n"
    "{}.cursor().execute('SELECT version, checksum FROM sqlmigrate_versions').fetchall()",
    "yoyo": "import yoyo; backend = yoyo.get_backend(os.environ['YOYO_URL'])\n"
    "with backend.lock(): backend.apply_migrations(backend.to_apply(yoyo.read_migrations('yoyo_sql')))",
}
# By tool@app: what is loaded already, and what is timed.
STARTUPS = {
    "our-django@django": (
        _DJANGO_APP % [] + "__name__ = 'wsgi'",
        "from django.apps import AppConfig; config = AppConfig.create('django_sqlmigrate_runner'); config.ready()",
    ),
    "our-flask@flask": (
        _FLASK_APP + "app.config.update(SQLMIGRATE_RUNNER_ON_STARTUP='migrate'); __name__ = 'wsgi'",
        "from flask_sqlmigrate_runner import DBRunner; DBRunner(app, engine)",
    ),
    **{
        f"{tool}@{app}": (loaded, code.format(connect))
        for app, (loaded, connect) in _APPS.items()
        for tool, code in _IN_ANY_APP.items()
    },
    "django@django": (
        _DJANGO_APP % ["history"],
        "from django.core.management import call_command; call_command('migrate', verbosity=0)",
    ),
    "alembic@flask": (
        _FLASK_APP,
        "from alembic import command, config; command.upgrade(config.Config('alembic.ini'), 'head')",
    ),
}
_API = """
import os
from sqlmigrate_runner import Migrator
from sqlmigrate_runner.database.url import Url
Migrator(Url.parse(os.environ["ALCHEMY_URL"]).connect(), "sql").migrate()
"""
_ALEMBIC_ENV = """
import os, sqlalchemy
from alembic import context
with sqlalchemy.create_engine(os.environ["ALCHEMY_URL"]).connect() as connection:
    context.configure(connection=connection, transaction_per_migration=True)
    with context.begin_transaction():
        context.run_migrations()
"""


def lay_out(path, history):
    files = {
        "manage.py": _DJANGO_APP % ["django_sqlmigrate_runner"] + _MANAGE,
        "manage_history.py": _DJANGO_APP % ["history"] + _MANAGE,
        "app.py": _FLASK_APP + "from flask_sqlmigrate_runner import DBRunner; DBRunner(app, engine)",
        "api.py": _API,
        "alembic.ini": "[alembic]\nscript_location = revisions\n",
        "revisions/env.py": _ALEMBIC_ENV,
        "history/__init__.py": "",
        "history/migrations/__init__.py": "",
    }
    for name, (loaded, code) in STARTUPS.items():
        files[f"start_{name}.py"] = f"{loaded}\nbegun = time.perf_counter()\n{code}\nprint(time.perf_counter() - begun)"
    texts = [";\n".join(statements) + "\n;\n" for statements in history]
    files["all.sql"] = "".join(f"BEGIN;\n{text}COMMIT;\n" for text in texts)
    for n, (statements, text) in enumerate(zip(history, texts, strict=True), 1):
        files[f"sql/{n}.0.0_step.sql"] = files[f"yoyo_sql/{n:05}_step.sql"] = files[f"dblift/V{n}__step.sql"] = text
        files[f"dbmate/{n:05}_step.sql"] = f"-- migrate:up\n{text}\n-- migrate:down\n"
        files[f"history/migrations/m{n:05}.py"] = (
            "from django.db import migrations\nclass Migration(migrations.Migration):\n"
            f"    dependencies = {[('history', f'm{n - 1:05}')] * (n > 1)}\n"
            f"    operations = [migrations.RunSQL({statements!r})]\n"
        )
        files[f"revisions/versions/r{n}.py"] = (
            f"from alembic import op\nrevision, down_revision = 'r{n}', {f'r{n - 1}' if n > 1 else None!r}\n"
            f"def upgrade():\n    for sql in {statements!r}:\n"
            "        op.get_bind().exec_driver_sql(sql, execution_options={'no_parameters': True})\n"
        )
    Folder(path).write(files)
    compileall.compile_dir(path, quiet=1)
    return path


def invocation(tool, db, path, port=None):
    """The arguments of `Bench.process`. `port` is a proxy's."""

    def via(text):
        return text.replace(str(db.server.port), str(port)) if port else text

    url = via(db.url).replace("mariadb://", "mysql://")
    alchemy = via(db.sqlalchemy_url).replace("+pymysql", "+mysqldb")
    env = {"DJANGO_DB": via(json.dumps(db.django)), "ALCHEMY_URL": alchemy, "YOYO_URL": alchemy, **db.client_env}
    dbmate_url = {"postgres": f"{url}?sslmode=disable", "sqlite": f"sqlite:{db.name}"}.get(db.kind, url)
    commands = {
        "shell": [BIN / "sqlmigrate-runner", "migrate", "--url", url, "--dir", "sql"],
        "bare": [sys.executable, Path(__file__).with_name("bare.py")],
        "api": [sys.executable, "api.py"],
        "our-django": [sys.executable, "manage.py", "sqlmigrate_run"],
        "our-flask": [BIN / "flask", "db-runner", "migrate"],
        "dbmate": [BIN / "dbmate", "--url", dbmate_url, "-d", "dbmate", "--no-dump-schema", "migrate"],
        "yoyo": [BIN / "yoyo", "apply", "--batch", "--no-config-file", "--database", alchemy, "yoyo_sql"],
        "django": [sys.executable, "manage_history.py", "migrate"],
        "alembic": [BIN / "alembic", "upgrade", "head"],
        "dblift": [
            *(BIN / "dblift", "--scripts", "dblift", "--no-progress", "migrate", "--db-url", via(db.sqlalchemy_url)),
            *("--db-schema", {"postgres": "public", "sqlite": "main"}.get(db.kind, db.name)),
            *("--analysis-mode", "execution"),
        ],
        "client": [via(word) for word in db.client_command()],
    }
    command = commands.get(tool) or [sys.executable, f"start_{tool.removeprefix('start ')}.py"]
    return {"command": command, "cwd": path, "env": env} | ({"stdin": path / "all.sql"} if tool == "client" else {})
