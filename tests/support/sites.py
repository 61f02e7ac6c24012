"""A Django project or a Flask app on disk, and the real processes that serve it."""

import os
import signal
import socket
import sys
import time
from contextlib import contextmanager, suppress
from textwrap import dedent
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.features.apps.table import Apps

from .project import Folder, finish, run, start

USERS = "CREATE TABLE users (id integer NOT NULL PRIMARY KEY, name varchar(50), mail varchar(80))"


class Site:
    def __init__(self, path):
        self.folder = Folder(path)
        self.path = self.folder.path
        # The inherited path may be what names the code under test.
        search = os.pathsep.join(filter(None, (str(self.path), os.environ.get("PYTHONPATH"))))
        self.options = {"cwd": self.path, "env": {"PYTHONPATH": search, "PYTHONUNBUFFERED": "1"}}

    @classmethod
    def migrating(cls, path, db, *files, **options):
        """The app `shop`, which applies these files when it starts."""
        site = cls(path, db, **{"DIR": "sql", "ON_STARTUP": "migrate", "APP": "shop", **options})
        Folder(site.path / "sql").numbered(*files or [USERS])
        return site

    def write(self, files):
        self.folder.write({name: dedent(text) for name, text in files.items()})
        # Files are rewritten faster than the timestamps of cached bytecode can tell.
        for cached in self.path.rglob("*.pyc"):
            cached.unlink()
        return self

    def python(self, *words):
        return run([sys.executable, *words], **self.options)

    def launch(self):
        """Starts a process that loads the app as a server does, and then ends."""
        return start([sys.executable, *self.loading], **self.options)

    def boot(self):
        return finish(self.launch())

    def refused(self, *words):
        """Runs a server that is expected to end by itself, and returns what it wrote."""
        with self._running(words) as server:
            assert server.process.wait(60) != 0
        return server.output

    @contextmanager
    def serving(self, *words):
        """`{port}` in a word is filled in. Afterwards `output` holds what the server wrote."""
        with self._running(words) as server:
            server.wait()
            yield server

    @contextmanager
    def _running(self, words):
        server = Server(_free_port())
        log = self.path / f"{server.port}.log"
        with log.open("w") as file:
            command = [sys.executable, *(word.format(port=server.port) for word in words)]
            server.process = start(command, stdout=file, stderr=file, start_new_session=True, **self.options)
        try:
            yield server
        finally:
            server.stop()
            server.output = log.read_text()
            print(server.output[-3000:])


class Server:
    def __init__(self, port):
        self.port = port

    def wait(self):
        deadline = time.monotonic() + 60
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            assert self.process.poll() is None and time.monotonic() < deadline, "the server did not start"
            time.sleep(0.05)

    def get(self, path="/"):
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
                return response.read().decode()
        except HTTPError as error:
            return error.code
        except URLError as error:
            raise AssertionError("the server has gone") from error

    def stop(self):
        # The group is the server's own, with its workers or its reloader's child.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class DjangoSite(Site):
    """The app `shop` maps `users` with the given columns, and `/` counts its rows. The files are in `sql`."""

    loading = ("-c", "import site_config.wsgi")
    gunicorn = ("-m", "gunicorn", "-b", "127.0.0.1:{port}", "site_config.wsgi")
    uvicorn = ("-m", "uvicorn", "--port", "{port}", "site_config.asgi:application")
    development = ("manage.py", "runserver", "127.0.0.1:{port}")
    noreload = (*development, "--noreload")

    def __init__(self, path, db, columns=("name", "mail"), *, extra="", database=None, **runner):
        super().__init__(path)
        self.options["env"]["DJANGO_SETTINGS_MODULE"] = "site_config.settings"
        fields = "".join(f"    {name} = models.CharField(max_length=50, null=True)\n" for name in columns)
        settings = f"""
            from pathlib import Path
            BASE_DIR = Path(__file__).parent.parent
            SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = "x", ["*"], "site_config.urls"
            WSGI_APPLICATION = "site_config.wsgi.application"
            DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
            INSTALLED_APPS = ["django_sqlmigrate_runner", "shop"]
            DATABASES = {{"default": {database or db.django!r}}}
            SQLMIGRATE_RUNNER = {{"default": {runner!r}}}
            if "mysql" in DATABASES["default"]["ENGINE"]:
                try:
                    import MySQLdb
                except ImportError:
                    import pymysql
                    pymysql.install_as_MySQLdb()
        """
        entry = "from django.core.{0} import get_{0}_application\napplication = get_{0}_application()\n"
        self.write(
            {
                "manage.py": "from django.core.management import execute_from_command_line as main\nmain()\n",
                "site_config/__init__.py": "",
                "site_config/settings.py": dedent(settings) + dedent(extra),
                "site_config/wsgi.py": entry.format("wsgi"),
                "site_config/asgi.py": entry.format("asgi"),
                "site_config/urls.py": """
                    from importlib import import_module
                    from django.http import HttpResponse
                    from django.urls import path
                    from shop.models import User
                    urlpatterns = [
                        path("", lambda request: HttpResponse(str(len(User.objects.all())))),
                        path("load/<name>", lambda request, name: HttpResponse(import_module(name).__name__)),
                    ]
                """,
                "shop/__init__.py": "",
                "shop/models.py": f"from django.db import models\nclass User(models.Model):\n{fields}"
                "    class Meta:\n        db_table, managed = 'users', False\n",
            }
        )

    def manage(self, *words):
        return self.python("manage.py", *words)

    def runner(self, *words):
        return self.manage("sqlmigrate_run", *words)


class FlaskSite(Site):
    """Maps `users` with the given columns, `above` or `below` the DBRunner line, or in a `lazy` module."""

    loading = ("-m", "gunicorn", "--check-config", "app:app")
    gunicorn = ("-m", "gunicorn", "-b", "127.0.0.1:{port}", "app:app")
    uvicorn = ("-m", "uvicorn", "--interface", "wsgi", "--port", "{port}", "app:app")
    development = ("-m", "flask", "run", "-p", "{port}")
    debug = (*development, "--debug")
    script = ("app.py", "{port}")

    def __init__(self, path, db, columns=("name", "mail"), *, models="below", extra="", url=None, **runner):
        super().__init__(path)
        fields = "".join(f"    {name} = db.Column(db.String(50))\n" for name in columns)
        model = "class User(db.Model):\n    __tablename__ = 'users'\n"
        model += f"    id = db.Column(db.Integer, primary_key=True)\n{fields}"
        config = {f"SQLMIGRATE_RUNNER_{key}": value for key, value in runner.items()}
        parts = [
            "from flask import Flask\nfrom flask_sqlalchemy import SQLAlchemy",
            "from flask_sqlmigrate_runner import DBRunner\napp = Flask(__name__)",
            f"app.config.update({config!r}, SQLALCHEMY_DATABASE_URI={url or db.sqlalchemy_url!r})",
            dedent(extra),
            "db = SQLAlchemy(app)",
            model if models == "above" else "",
            "runner = DBRunner(app, db)",
            model if models == "below" else "",
            "app.get('/ping', endpoint='ping')(lambda: 'pong')\n@app.get('/')\ndef count():",
            "    from models import User" if models == "lazy" else "",
            "    return str(len(db.session.scalars(db.select(User)).all()))",
            "if __name__ == '__main__':\n    import sys\n    app.run(port=int(sys.argv[1]))\n",
        ]
        self.write({"app.py": "\n".join(parts)})
        if models == "lazy":
            self.write({"models.py": f"from app import db\n{model}"})

    def flask(self, *words):
        return self.python("-m", "flask", *words)

    def runner(self, *words):
        return self.flask("db-runner", *words)


SITES = {"django": DjangoSite, "flask": FlaskSite}


def registered(db):
    """The active releases."""
    with Migrator(db.connect()).session() as session:
        return Apps(session).active()
