"""The server spells the same schema in another way."""

import pytest

from sqlmigrate_runner import Migrator

from .support import CLEAN, Site

RESPELLED = """
CREATE TABLE t (
    s varchar(9) CHECK (s IN ('a', 'b')), n int, m int, g bool GENERATED ALWAYS AS (s NOT IN ('a', 'b')) STORED,
    token varchar(9) CHECK (token IN ('x', 'y')),
    CHECK (n BETWEEN 1 AND 5 AND m > 0), CHECK (n NOT BETWEEN 1 AND 5 OR m > 0), CHECK ((n, m) = (1, 2) AND n > 0),
    CHECK (s IN ('a', lower(s), 'c')), CHECK (n BETWEEN SYMMETRIC 1 AND 2 OR n = -1));
CREATE INDEX i ON t (n) WHERE s IN ('a', 'b');
CREATE VIEW v AS SELECT n FROM t WHERE n BETWEEN 1 AND 2 AND EXISTS (SELECT 'x', NULL) ORDER BY s IN ('a', 'b');
"""
PARTITIONS = """
CREATE TABLE log (at int PRIMARY KEY) PARTITION BY RANGE (at); CREATE TABLE refs (at int REFERENCES log);
CREATE TABLE early PARTITION OF log FOR VALUES FROM (0) TO (9)
"""


@pytest.mark.on("postgres")
def test_a_dump_and_restore_is_no_drift_but_a_real_change_still_is(site, db, make_db, folder, tmp_path):
    site.migrate(RESPELLED)
    copy = Site(make_db("postgres"), folder)
    (tmp_path / "dump.sql").write_bytes(db.dump())
    copy.db.load(tmp_path / "dump.sql")
    assert copy.found() == CLEAN
    copy.db.execute(
        "ALTER TABLE t DROP CONSTRAINT t_s_check, ADD CONSTRAINT t_s_check CHECK (s IN ('a', 'c'))",
        "ALTER TABLE t DROP CONSTRAINT t_check, ADD CONSTRAINT t_check CHECK (n BETWEEN 1 AND 5 OR m > 0)",
    )
    assert copy.found() == ({"t: constraint t_s_check", "t: constraint t_check"}, set())


@pytest.mark.on("postgres")
def test_partitions_of_a_table_that_a_foreign_key_refers_to_may_come_and_go(site, db):
    site.migrate(PARTITIONS)
    db.execute("CREATE TABLE late PARTITION OF log FOR VALUES FROM (9) TO (99)")
    assert site.found() == CLEAN
    # As an earlier release stored it.
    copy = '"constraint refs_at_fkey9":"FOREIGN KEY (at) REFERENCES public.gone(at)",'
    db.execute(f"UPDATE sqlmigrate_versions_schema SET content = '[{{{copy}' || substr(content, 3) WHERE name = 'refs'")
    assert site.found() == CLEAN
    db.execute("ALTER TABLE refs DROP CONSTRAINT refs_at_fkey")
    assert "refs: constraint refs_at_fkey" in site.found()[0]


@pytest.mark.on("mariadb", "mysql")
def test_the_settings_of_one_session_are_no_drift(site, db, folder):
    site.migrate(
        "CREATE TABLE t (a int, `b c` int, s varchar(9), e int DEFAULT (a + 1), g varchar(20) AS (concat(s, 'x\\'')),"
        " at timestamp(3) NULL DEFAULT '2020-01-01 00:00:00', CHECK (a > `b c` AND s <> 'q\\''));"
        "CREATE VIEW v AS SELECT a FROM t"
    )
    settings = ["sql_mode = 'ANSI_QUOTES'", "sql_quote_show_create = 0", "time_zone = '+02:00'"]
    if db.kind == "mariadb":
        settings.append("sql_mode = 'ORACLE'")
    for setting in settings:
        connection = db.connect()
        connection.cursor().execute(f"SET {setting}")
        site.migrator = Migrator(connection, folder)
        assert site.found() == CLEAN, setting
