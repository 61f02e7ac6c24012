"""The SQL Server runner, on a scripted connection that answers as the documentation says a server does."""

import pytest

from sqlmigrate_runner import ConnectionInUse, MigrationError, Migrator
from sqlmigrate_runner.database import borrow
from sqlmigrate_runner.database.dialects.sqlserver.language import LANGUAGE
from sqlmigrate_runner.database.url import Url
from sqlmigrate_runner.sql.effects import Effect
from tests.support.databases import driver


class Scripted:
    """Its own cursor. A batch that mentions `late` fails at its second result, and one with `busy` times out once."""

    def __init__(self):
        self.sent, self.depth, self.grants, self.held, self.busy = [], 0, [0], 1, True
        self.autocommit, self.timeout, self.recorded, self.pending = False, 5, [], []

    def cursor(self):
        return self

    def close(self):
        self.description = None

    def execute(self, sql, params=()):
        self.sent.append(sql)
        if "busy" in sql and self.busy:
            self.busy = False
            raise Exception("HYT00", "[HYT00] [Microsoft][SQL Server]Lock request time out. (1222) (SQLExecDirectW)")
        if sql.startswith("INSERT INTO [dbo].[sqlmigrate_versions]"):
            self.pending.append(params[0])
        self.depth += sql.count("BEGIN TRAN") - sql.count("COMMIT")
        if "ROLLBACK" in sql:
            self.depth, self.pending = 0, []
        if not self.depth:
            self.recorded, self.pending = self.recorded + self.pending, []
        answers = {
            "SELECT @@TRANCOUNT": lambda: (self.depth,),
            "SELECT @@OPTIONS & 2": lambda: (0,),
            "HAS_PERMS": lambda: (0,),
            "DB_NAME()": lambda: ("shop", "dbo", "16.0.1000.6", 0),
            "sp_getapplock": lambda: (self.grants.pop(0),),
            "sp_releaseapplock": lambda: (0,),
            "APPLOCK_MODE": lambda: (self.held,),
            "SELECT OBJECT_ID": lambda: (None,) * sql.count("OBJECT_ID"),
            "@@LOCK_TIMEOUT": lambda: (-1,),
            "SUSER_SNAME": lambda: ("sa", "dbo"),
            "date_format": lambda: (5496, "us_english", "mdy", 7, -1, 0, 2),
        }
        self.description = next(([answer()] for key, answer in answers.items() if key in sql), None)

    def fetchall(self):
        return self.description

    def nextset(self):
        if "late" in self.sent[-1].split():
            raise Exception(
                "42S02", "[42S02] [Microsoft][SQL Server]Invalid object name 'late'. (208) (SQLMoreResults)"
            )


@pytest.fixture
def server(monkeypatch):
    driver("pyodbc")
    monkeypatch.setattr(borrow, "driver_for", driver("sqlmigrate_runner.database.drivers.pyodbc").PyOdbc)
    return Scripted()


def test_batches_run_within_the_lock_and_the_connection_is_restored(server, folder):
    server.grants = [-1, 1]
    folder.numbered("CREATE TABLE [a;b] (n int); SELECT 'GO'\r\n go \r\nBEGIN TRAN; DELETE busy; COMMIT")
    Migrator(server, folder, lock_name="__EFMigrationsLock").migrate()
    assert server.sent.count("CREATE TABLE [a;b] (n int); SELECT 'GO'") == 2
    assert "sp_releaseapplock @Resource = N'__EFMigrationsLock'" in server.sent[-1]
    assert (server.recorded, server.depth, server.autocommit, server.timeout) == (["1.0.0"], 0, False, 5)


@pytest.mark.parametrize("answer", [-2, -3, -999, None])
def test_any_other_answer_than_granted_stops_the_run(server, folder, answer):
    server.grants = [answer]
    with pytest.raises(MigrationError, match=f"returned {answer}"):
        Migrator(server, folder.numbered("SELECT 1")).migrate()
    assert "sp_getapplock" in server.sent[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT 1\nSELECT * FROM late", r"sql:2:15: Invalid object name"),
        ("DELETE t; COMMIT", "COMMIT too many"),
        ("BEGIN TRAN DELETE t", "do not pair up"),
        ("BEGIN TRY DELETE t END TRY BEGIN CATCH ROLLBACK END CATCH", "ended the runner's transaction"),
        ("DELETE t\nROLLBACK", "would undo the file"),
        ("DELETE t\nGO 5", "take it out"),
        (":setvar a b\nDELETE t", "own client"),
        ("DELETE $(Table)", "take it out"),
        ("USE other\nGO\nDELETE t", "another database"),
        ("DELETE t USE shop", "another database"),
    ],
)
def test_a_bad_file_is_not_recorded(server, folder, text, message):
    with pytest.raises(MigrationError, match=message):
        Migrator(server, folder.numbered(text)).migrate()
    assert (server.recorded, server.depth) == ([], 0)


def test_nothing_is_recorded_after_the_lock_is_lost(server, folder):
    server.held = 0
    with pytest.raises(MigrationError, match="lock was lost"):
        Migrator(server, folder.numbered("DELETE t")).migrate()
    assert server.recorded == []


@pytest.mark.parametrize("autocommit", [True, False])
def test_an_open_transaction_is_refused(server, folder, autocommit):
    server.depth, server.autocommit = 1, autocommit
    with pytest.raises(ConnectionInUse):
        Migrator(server, folder).migrate()
    assert (server.depth, server.autocommit) == (1, autocommit)


@pytest.mark.parametrize(
    ("batch", "effects", "target"),
    [
        ("CREATE OR ALTER PROC p AS ROLLBACK; DROP TABLE t", Effect.SCHEMA, None),
        ("IF 1 = 1 DROP TABLE [dbo].[a b], c", Effect.SCHEMA | Effect.DROPS_TABLE, "[dbo].[a b], c"),
        ("UPDATE t SET [use] = 'ROLLBACK' /* USE x */", Effect.DATA, "t"),
        ("ALTER DATABASE CURRENT ADD FILEGROUP g", Effect.SCHEMA | Effect.OUTSIDE, None),
        ("SET ANSI_NULLS ON", Effect.SESSION | Effect.REPLAY, None),
        ("USE [shop];", Effect.USES_DATABASE, "[shop]"),
    ],
)
def test_what_a_batch_does(batch, effects, target):
    assert LANGUAGE.effect(batch)[:2] == (effects, target)


def test_a_password_stays_one_value_in_the_connection_string():
    driver("pyodbc")
    build = driver("sqlmigrate_runner.database.drivers.pyodbc").connection_string
    url = Url.parse("mssql+pyodbc://sa:a;b}@db:1433/shop?driver=ODBC+Driver+18+for+SQL+Server")
    assert build(url) == "DRIVER={ODBC Driver 18 for SQL Server};SERVER=db,1433;DATABASE=shop;UID=sa;PWD={a;b}}}"
