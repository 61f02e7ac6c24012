"""Which dialect and driver a connection gets."""

from contextlib import closing

import pytest

from sqlmigrate_runner import Migrator, Unsupported, UsageError
from sqlmigrate_runner.database.dialects import mysql, postgres
from tests.support.databases import driver
from tests.support.others import Stranger, java
from tests.support.servers import free_port

FILES = "CREATE TABLE t (s varchar(9))", "INSERT INTO t VALUES ('5%')"


@pytest.mark.parametrize("style", ["qmark", "numeric", "named", "format", "pyformat"])
def test_every_parameter_style(style, folder):
    migrator = Migrator(Stranger(":memory:", style), folder.numbered(*FILES), dialect="generic")
    assert len(migrator.migrate()) == 2
    assert migrator.connection.inner.execute("SELECT s FROM t").fetchall() == [("5%",)]


def test_a_connection_that_cannot_roll_back_is_refused(folder):
    with pytest.raises(Unsupported, match="undoes nothing"):
        Migrator(Stranger(":memory:", isolation_level=None), folder.numbered(*FILES), dialect="generic").migrate()


def test_a_supported_server_behind_an_unknown_driver_is_refused(db, folder):
    real = db.connect(autocommit=False)
    wrapped = type("Wrapped", (), {name: getattr(real, name) for name in ("cursor", "commit", "rollback")})()
    with pytest.raises(Unsupported, match="set `dialect` to generic"):
        Migrator(wrapped, folder.numbered(*FILES)).migrate()
    wrapped.paramstyle = "qmark" if db.kind == "sqlite" else "format"
    assert len(Migrator(wrapped, folder, dialect="generic").migrate()) == 2


@pytest.mark.on("postgres", "mariadb")
def test_the_dialects_for_lookalikes_run(db, folder):
    dialect = "pgwire" if db.kind == "postgres" else "mysqlwire"
    assert len(Migrator(db.connect(), folder.numbered(*FILES), dialect=dialect).migrate()) == 2
    assert db.column("SELECT s FROM t") == ["5%"]


def test_h2_speaking_postgresqls_protocol_is_not_taken_for_it(folder, tmp_path):
    port = free_port()
    server = java().JClass("org.h2.tools.Server").createPgServer
    server = server("-pgPort", str(port), "-baseDir", str(tmp_path), "-ifNotExists", "-pgDaemon").start()
    try:
        with closing(
            driver("psycopg2").connect(host="127.0.0.1", port=port, user="sa", password="sa", dbname="d")
        ) as link:
            migrator = Migrator(link, folder.numbered(*FILES))
            with migrator.session() as session:
                assert session.dialect.name == "pgwire"
            with Migrator(link, dialect="h2").session() as session:
                assert session.dialect.name == "h2"
            assert (len(migrator.migrate()), migrator.migrate()) == (2, [])
    finally:
        server.stop()


ACME = """
from sqlmigrate_runner.database.dialects.generic import Generic
from sqlmigrate_runner.database.drivers.dbapi import AnyDriver
from tests.support.others import Stranger

class Connection(Stranger): pass

class AcmeDriver(AnyDriver): pass

class Acme(Generic):
    name = "acme"

    @classmethod
    def claims(cls, session):
        return session.value("PRAGMA application_id") == 42
"""


def test_another_packages_dialect_and_driver_are_found_from_a_connection(folder, tmp_path, monkeypatch):
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(
        "[sqlmigrate_runner.dialects]\nacme = acme:Acme\n[sqlmigrate_runner.drivers]\nacme = acme:AcmeDriver\n"
    )
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/__init__.py").write_text(ACME)
    monkeypatch.syspath_prepend(tmp_path)
    connection = driver("acme").Connection(":memory:")
    connection.inner.execute("PRAGMA application_id = 42")
    migrator = Migrator(connection, folder.numbered(*FILES))
    with migrator.session() as session:
        assert (session.dialect.name, type(session.driver).__name__) == ("acme", "AcmeDriver")
    assert len(migrator.migrate()) == 2


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    "banner",
    [
        "CockroachDB CCL v23.1.11 (x86_64-pc-linux-gnu, go1.19.10)",
        "PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.54239",
        "PostgreSQL 11.2-YB-2.20.1.0-b0 on x86_64-pc-linux-gnu, compiled by clang version 16.0.6, 64-bit",
        "PostgreSQL 14.1",
    ],
)
def test_a_server_with_anothers_version_text_is_not_taken_for_postgresql(db, banner, monkeypatch):
    monkeypatch.setattr(postgres, "_FACTS", postgres._FACTS.replace("version()", f"'{banner}'"))
    with Migrator(db.connect()).session() as session:
        assert (session.dialect.name, session.lock.spans_run) == ("pgwire", False)


@pytest.mark.on("mariadb")
@pytest.mark.parametrize(
    ("real", "told", "name"),
    [
        ("VERSION()", "'5.7.25-TiDB-v5.4.0'", "mysqlwire"),
        ("@@version_comment", "'SingleStoreDB source distribution'", "mysqlwire"),
        ("SELECT variable_value", "SELECT 'ON'", "mariadb"),
    ],
)
def test_a_server_without_a_working_named_lock_gets_the_row_lock(db, folder, real, told, name, monkeypatch):
    monkeypatch.setattr(mysql, "_FACTS", mysql._FACTS.replace(real, told))
    migrator = Migrator(db.connect(), folder.numbered(*FILES))
    with migrator.session() as session:
        assert (session.dialect.name, type(session.lock).__name__) == (name, "RowLock")
    assert (len(migrator.migrate()), migrator.migrate()) == (2, [])


@pytest.mark.on("sqlite", "postgres", "mariadb")
def test_the_dialect_of_another_database_is_named_as_the_mistake(db, folder):
    for dialect in {"sqlite", "postgres", "mysql", "sqlserver"} - {db.family}:
        with pytest.raises(UsageError, match=f"`dialect` is {dialect}, but the connection is to {db.family}"):
            Migrator(db.connect(), folder.numbered(*FILES), dialect=dialect).migrate()
    assert len(Migrator(db.connect(), folder, dialect=db.kind).migrate()) == 2


@pytest.mark.on("sqlite", "postgres", "mariadb")
def test_a_dialect_that_works_through_any_driver_is_refused_by_another_kind_of_server(db, folder):
    for dialect in ("duckdb", "h2", "hsqldb"):
        with pytest.raises(UsageError, match=f"`dialect` is {dialect}, but the connection is to another kind"):
            Migrator(db.connect(), folder.numbered(*FILES), dialect=dialect).migrate()
    assert not db.all_tables()
