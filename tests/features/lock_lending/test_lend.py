import json
import os
import pty
import signal
import socket
import sys
import threading
from contextlib import suppress

import pytest

from sqlmigrate_runner import ConnectionInUse, Migrator
from sqlmigrate_runner.errors import LockError
from sqlmigrate_runner.features.lock_lending import lend as lend_lock
from tests.support.project import SHELL, finish, run, shell, start, wait_until

THREE = pytest.mark.on("sqlite", "postgres", "mariadb")
# Its output ends only once the shell and its child, which ignores SIGTERM, have both gone.
FAMILY = ["sh", "-c", "(trap '' TERM; echo ready; sleep 60) & wait"]


def locked(db, *command):
    process = start([*SHELL, "lock", "--url", db.url, "--", *command])
    assert process.stdout.readline() == "ready\n"
    return process


def is_free(db):
    with suppress(LockError), Migrator(db.connect(), lock_timeout=0.01).lock():
        return True
    return False


@THREE
def test_holds_the_lock_and_passes_on_signals_and_the_exit_code(db):
    process = locked(db, "sh", "-c", "trap 'exit 7' TERM; sleep 60 & echo ready; wait")
    assert not is_free(db)
    db.execute("CREATE TABLE the_other_tool_can_write (id int)")
    process.terminate()
    finish(process, 20).expect(7)
    assert is_free(db)


@pytest.mark.on("sqlite")
def test_json_stands_alone_and_a_missing_program_is_explained(db):
    done = shell("lock", "--json", "--url", db.url, "--", "sh", "-c", 'echo "$@"; kill $$', "-", "--", "--url")
    assert done.expect(143).json == {"exit_code": 143}
    assert "-- --url" in done.stderr
    assert "cannot run no-such-tool" in shell("lock", "--url", db.url, "--", "no-such-tool").expect(127).stderr


@pytest.mark.on("sqlite")
def test_the_command_does_not_outlive_a_killed_runner(db):
    process = locked(db, *FAMILY)
    process.kill()
    finish(process, 20).expect(-signal.SIGKILL)
    assert is_free(db)


@pytest.mark.on("postgres", "mariadb")
def test_an_ended_session_stops_the_command_and_its_children(db):
    process = locked(db, *FAMILY)
    if db.kind == "postgres":
        db.administer(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{db.name}'")
    else:
        holder = db.value(f"SELECT IS_USED_LOCK('{db.name}.sqlmigrate_versions.migration')")
        db.execute(f"KILL {holder}")
    assert "lock was lost, so sh was stopped" in finish(process, 20).expect(1).stderr


@pytest.mark.on("postgres", "mariadb")
def test_a_silent_connection_stops_the_command(db, tmp_path, monkeypatch):
    monkeypatch.setattr(lend_lock, "_SILENCE", 0.3)
    cut = tmp_path / "cut"

    def relay(source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and not cut.exists():
                target.sendall(data)

    def serve():
        ends.extend((listener.accept()[0], socket.create_connection((db.server.hostname, db.server.port))))
        threading.Thread(target=relay, args=ends[::-1], daemon=True).start()
        relay(*ends)

    ends = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        migrator = Migrator(db.connect(host="127.0.0.1", port=listener.getsockname()[1]))
        with pytest.raises(LockError, match="has not answered"):
            lend_lock.run_command(migrator, ["sh", "-c", f"touch {cut}; sleep 60"])
    for end in ends:
        end.close()


@pytest.mark.on("postgres")
def test_a_pooler_in_transaction_mode_is_refused(pooled_url):
    done = shell("lock", "--url", pooled_url, "--", "echo", "ran").expect(1)
    assert "pooler" in done.stderr and not done.stdout


@pytest.mark.on("sqlite")
def test_the_command_can_read_the_terminal(db):
    ours, theirs = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [*SHELL, "lock", "--url", db.url, "--", "sh", "-c", "read code; exit $code"]
    process = start([sys.executable, "-c", login, *command], stdin=theirs)
    os.write(ours, b"9\n")
    try:
        wait_until(lambda: process.poll() is not None, 20)
    finally:
        done = finish(process, 1)
        os.close(ours)
        os.close(theirs)
    done.expect(9)


@THREE
def test_the_block_has_the_connection_as_it_was_and_a_normal_ctrl_c(db, folder):
    connection = db.connect(autocommit=False)
    migrator = Migrator(connection, folder)
    db.execute("CREATE TABLE t (id int)")
    with pytest.raises(KeyboardInterrupt), migrator.lock():
        connection.cursor().execute("INSERT INTO t VALUES (1)")
        connection.rollback()
        assert not is_free(db)
        with pytest.raises(ConnectionInUse):
            migrator.migrate()
        with suppress(Exception):
            connection.cursor().execute("SELECT * FROM nowhere")
        signal.raise_signal(signal.SIGINT)
    assert db.rows("SELECT * FROM t") == []
    assert is_free(db)


@pytest.mark.on("postgres", "mariadb")
def test_a_block_that_lost_the_lock_raises(db):
    connection = db.connect()
    with pytest.raises(LockError, match="lost"), Migrator(connection).lock():
        connection.close()


@pytest.mark.on("sqlite", "postgres")
def test_djangos_migrate_runs_as_a_command_and_on_the_same_connection(db, folder, tmp_path):
    apps = ["django_sqlmigrate_runner", "django.contrib.contenttypes", "django.contrib.sessions"]
    (tmp_path / "site_settings.py").write_text(
        f"DATABASES = {{'default': {db.django}}}\nINSTALLED_APPS = {apps}\nSECRET_KEY = 'x'\n"
        f"SQLMIGRATE_RUNNER = {{'default': {{'DIR': {str(folder)!r}}}}}"
    )
    options = {"env": {"DJANGO_SETTINGS_MODULE": "site_settings"}, "cwd": tmp_path}
    manage = [sys.executable, "-m", "django"]
    done = run([*manage, "sqlmigrate_run", "lock", "--json", "--", *manage, "migrate", "sessions"], **options)
    assert json.loads(done.expect(0).stdout) == {"exit_code": 0}
    code = (
        "import django; django.setup()\nfrom django.db import connection\n"
        "from django.core.management import call_command\nfrom sqlmigrate_runner import Migrator\n"
        "connection.ensure_connection()\nwith Migrator(connection.connection).lock():\n    call_command('migrate')"
    )
    run([sys.executable, "-c", code], **options).expect(0)
    assert {"django_session", "django_content_type"} <= db.tables()
