"""MySQL and MariaDB with unusual global settings, and behind a proxy that answers some statements itself."""

import functools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from sqlmigrate_runner import ConnectionInUse, Migrator, StatementError, Unsupported
from tests.support import databases, servers
from tests.support.project import shell
from tests.support.proxy import Proxy, _pump
from tests.support.sessions import wait_for

pytestmark = pytest.mark.on("mariadb", "mysql")
each_driver = pytest.mark.parametrize("driver", ["pymysql", "MySQLdb"])
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1);"


@pytest.fixture(scope="module")
def own_server():
    with ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(servers.SERVERS[kind]()))


@pytest.fixture
def own(own_server, kind):
    """A database on a server whose global settings the test may change."""
    db = databases.MySQL(kind, own_server(kind).url)
    yield db
    db.execute("SET GLOBAL autocommit = 1", "SET GLOBAL read_only = 0", "SET GLOBAL init_connect = ''")
    db.drop()


def really_autocommits(connection):
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@autocommit")
        return bool(cursor.fetchone()[0])


@each_driver
@pytest.mark.parametrize("setting", ["autocommit = 0", "init_connect = 'SET autocommit = 0'"])
def test_a_waiting_runner_sees_the_first_ones_work_where_autocommit_is_off(own, folder, driver, setting):
    Migrator(own.connect(), folder.numbered(TABLE)).migrate()
    folder.numbered(TABLE, "DO GET_LOCK('gate', 60); UPDATE t SET v = v * 100;")
    # init_connect passes administrators by.
    own.execute("CREATE USER IF NOT EXISTS app IDENTIFIED BY 'app'", f"GRANT ALL ON {own.name}.* TO app")
    gate = own.connect().cursor()
    gate.execute("DO GET_LOCK('gate', 0)")
    own.execute(f"SET GLOBAL {setting}")
    connections = [own.connect(driver, user="app", password="app") for _ in range(2)]
    before = [really_autocommits(connection) for connection in connections]
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(Migrator(connections[0], folder).migrate)
        wait_for(own, "DO GET_LOCK")
        second = threads.submit(Migrator(connections[1], folder).migrate)
        wait_for(own, "SELECT GET_LOCK")
        gate.execute("DO RELEASE_LOCK('gate')")
    assert (len(first.result()), second.result(), own.value("SELECT v FROM t")) == (1, [], 100)
    assert [really_autocommits(connection) for connection in connections] == before


def test_on_a_read_only_server_an_administrator_only_looks(own, folder):
    backfill = "-- sqlmigrate:backfill table=t\nUPDATE t SET v = 2 WHERE {batch};"
    rows = "INSERT INTO t VALUES " + ", ".join(f"({n}, 1)" for n in range(2, 1100))
    done = "-- sqlmigrate:backfill table=t\n-- sqlmigrate:verify SELECT count(*) FROM t WHERE v = 0\n"
    done += "UPDATE t SET v = 1 WHERE {batch};"
    migrator = Migrator(own.connect(), folder.numbered(TABLE, done, rows, backfill))
    migrator.migrate()
    own.execute("SET GLOBAL read_only = 1")
    assert (migrator.migrate(), migrator.status().pending) == ([], [])
    shell("backfill", "status", "--url", own.url, "--dir", folder).expect(0)
    with pytest.raises(Unsupported, match="read-only"), migrator.lock():
        pytest.fail("the lock was taken")
    assert "read-only" in shell("backfill", "run", "--url", own.url, "--dir", folder).expect(1).stderr
    folder.write({"5.sql": "CREATE TABLE u (v int);"})
    with pytest.raises(Unsupported, match="read-only"):
        migrator.migrate()
    assert (own.tables(), own.value("SELECT max(v) FROM t")) == ({"t"}, 1)
    assert own.value(f"SELECT IS_FREE_LOCK('{own.name}.sqlmigrate_versions.migration')") == 1


def test_nothing_more_commits_once_the_server_has_become_read_only(own, folder):
    folder.numbered(TABLE, "DO GET_LOCK('demoted', 60); UPDATE t SET v = 2;")
    gate = own.connect().cursor()
    gate.execute("DO GET_LOCK('demoted', 0)")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(Migrator(own.connect(), folder).migrate)
        wait_for(own, "DO GET_LOCK")
        own.execute("SET GLOBAL read_only = 1")
        gate.execute("DO RELEASE_LOCK('demoted')")
    assert "read-only" in str(run.exception())
    assert (own.versions(), own.value("SELECT v FROM t")) == (["1.0.0"], 1)


def test_a_global_setting_that_moves_does_not_stand_in_the_way_of_a_resume(own, folder):
    text = "SET time_zone = '+03:00'; SET GLOBAL max_connections = 299; CREATE TABLE a (v int); {}"
    with pytest.raises(StatementError):
        Migrator(own.connect(), folder.numbered(text.format("DROP TABLE nowhere;"))).migrate()
    own.execute("SET GLOBAL max_connections = 300")
    Migrator(own.connect(), folder.numbered(text.format("CREATE TABLE b SELECT @@time_zone AS v"))).migrate(resume=True)
    assert own.rows("SELECT v, @@max_connections FROM b") == [("+03:00", 300)]


class AnsweringProxy(Proxy):
    """Says OK to SET TRANSACTION without asking the server, as ProxySQL does."""

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target)) as server:
            self.links += (client, server)
            threading.Thread(target=_pump, args=(server, client, lambda: None), daemon=True).start()
            while data := client.recv(65536):
                if b"SET TRANSACTION" in data[:24]:
                    client.sendall(b"\x07\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00")
                else:
                    server.sendall(data)


@each_driver
@pytest.mark.parametrize("autocommit", [True, False])
def test_the_hosts_transaction_is_seen_through_a_proxy_that_answers_set(db, folder, driver, autocommit):
    db.execute("CREATE TABLE own (v int)")
    plain = {"ssl_disabled": True} if driver == "pymysql" else {"ssl_mode": "DISABLED"}
    with AnsweringProxy(db.server.port) as proxy:
        connection = db.connect(driver, port=proxy.port, autocommit=autocommit, **plain)
        migrator, cursor = Migrator(connection, folder.numbered(TABLE)), connection.cursor()
        cursor.execute("BEGIN" if autocommit else "DO 0")
        cursor.execute("INSERT INTO own VALUES (1)")
        # The server itself would refuse this.
        cursor.execute("SET TRANSACTION READ WRITE")
        with pytest.raises(ConnectionInUse):
            migrator.migrate()
        connection.rollback()
        assert (len(migrator.migrate()), db.rows("SELECT * FROM own")) == (1, [])
