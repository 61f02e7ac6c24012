"""A file may read the runner's tables and grant on them, and do nothing else to them."""

import pytest

from sqlmigrate_runner import FileError, Migrator, UsageError

FIRST = "CREATE TABLE t (v varchar(300));"
CHANGES = {
    "any": [
        "DROP TABLE {own}_apps, t",
        "DROP TABLE IF EXISTS t, {own}_apps",
        "WITH x AS (SELECT 1) DELETE FROM {own}",
        "WITH x AS (SELECT 1) UPDATE /* all */ {OWN} SET kind = 'x'",
        "ALTER TABLE t RENAME TO {own}_facts",
        "CREATE UNIQUE INDEX i ON {own} (kind)",
        "CREATE TABLE {own}_facts (v int)",
    ],
    "sqlite": [
        "DELETE FROM '{own}'",
        "UPDATE OR REPLACE main.[{own}] SET kind = 'x'",
        "CREATE TRIGGER g BEFORE INSERT ON {own} BEGIN SELECT RAISE(IGNORE); END",
        "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; DELETE FROM {own}; END",
    ],
    "postgres": [
        'TRUNCATE t, ONLY public."{own}"',
        "WITH gone AS (DELETE FROM {own} RETURNING 1) SELECT count(*) FROM gone",
        "EXPLAIN ANALYZE DELETE FROM {own}",
        "COPY (DELETE FROM {own} RETURNING 1) TO '/dev/null'",
        "PREPARE p AS DELETE FROM {own}",
        "DO $$ BEGIN -- it's all\n DELETE FROM {own}; END $$",
        "DO $x$ BEGIN EXECUTE 'TRUNCATE {own}_apps'; END $x$",
        "CREATE TRIGGER g BEFORE UPDATE OF kind OR INSERT ON {own} EXECUTE FUNCTION f()",
        "CREATE RULE r AS ON INSERT TO {own} DO INSTEAD NOTHING",
        "CREATE POLICY p ON {own} USING (false)",
        "CREATE TABLE child () INHERITS ({own})",
        "CREATE TABLE {own} (v int); DROP TABLE {own}_apps, t",
        "DROP SCHEMA IF EXISTS public, other CASCADE",
        "ALTER SCHEMA public RENAME TO other",
    ],
    "mysql": [
        "RENAME TABLE t TO u, `{own}` TO x",
        "UPDATE t JOIN (SELECT 1 AS n) s ON 1 JOIN {own} o SET o.kind = 'x'",
        "UPDATE (t, {own}) SET kind = 'x'",
        "UPDATE t USE INDEX (i), {own} SET kind = 'x'",
        "DELETE o FROM t, {own} AS o",
        "DELETE FROM o USING t JOIN {own} o",
        "UPDATE LOW_PRIORITY {own} SET kind = 'x'",
        "LOAD DATA INFILE 'x' INTO TABLE {own}",
        "/*!40000 TRUNCATE {own}_apps */",
        "SET @sql = 'DROP TABLE {own}_apps'",
        "CREATE TRIGGER g BEFORE INSERT ON {own} FOR EACH ROW SET NEW.kind = 'x'",
    ],
}
HARMLESS = {
    "any": [
        "INSERT INTO t SELECT replace(version, '.', '') FROM {own}",
        "INSERT INTO t VALUES ('DELETE FROM {own}')",
        "UPDATE t SET v = (SELECT max(version) FROM {own}) WHERE v IN (SELECT kind FROM {own})",
        "DELETE FROM t WHERE v = '{own}' -- DELETE FROM {own}\n",
        "CREATE VIEW applied AS SELECT {own}.version FROM t JOIN {own} ON 1 = 1",
        "CREATE TABLE copied AS SELECT * FROM {own}",
        "CREATE TABLE {own}_notes (a int, {own} int)",
        "CREATE INDEX i ON {own}_notes ({own})",
        "UPDATE {own}_notes SET a = 1, {own} = 2",
        "ALTER TABLE {own}_notes RENAME COLUMN {own} TO b",
    ],
    "sqlite": ["PRAGMA table_info({own})", "ANALYZE {own}"],
    "postgres": [
        "GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER ON TABLE {own}, {own}_apps TO PUBLIC",
        "REVOKE DELETE ON {own} FROM PUBLIC",
        "COMMENT ON TABLE {own} IS 'do not DROP TABLE {own}'",
        "CREATE TABLE alike (LIKE {own})",
        "DO $$ DECLARE n int; BEGIN SELECT count(*) INTO n FROM {own}; GRANT UPDATE ON {own} TO PUBLIC; END $$",
    ],
    "mysql": ["CREATE TABLE alike LIKE {own}", "SHOW CREATE TABLE {own}", "SELECT * FROM {own} FOR UPDATE"],
}


def statements(table, db, own):
    return [text.format(own=own, OWN=own.upper()) for text in (*table["any"], *table[db.family])]


@pytest.mark.parametrize("own", ["sqlmigrate_versions", "history"])
def test_every_change_is_refused_and_reading_is_not(db, folder, own):
    migrator = Migrator(db.connect(), folder.numbered(FIRST), table=own)
    migrator.migrate()
    for text in statements(CHANGES, db, own):
        folder.numbered(FIRST, f"INSERT INTO t VALUES ('ran');\n{text};")
        with pytest.raises(FileError, match=r"^2\.0\.0\.sql:2.* the runner's own tables"):
            migrator.migrate()
    assert db.rows("SELECT * FROM t") == []
    folder.numbered(FIRST, ";\n".join(statements(HARMLESS, db, own)))
    assert len(migrator.migrate()) == 1
    assert db.column("SELECT version FROM copied") == ["1.0.0"]


@pytest.mark.on("sqlite")
def test_session_sql_may_not_change_them(db, folder):
    sql = "WITH x AS (SELECT 1) DELETE FROM sqlmigrate_versions"
    with pytest.raises(UsageError, match="own tables"):
        Migrator(db.connect(), folder.numbered(FIRST), session_sql=sql).migrate()


@pytest.mark.on("postgres")
def test_code_that_empties_every_table_is_undone(db, folder):
    loop = """DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
            EXECUTE format('TRUNCATE %I', name);
        END LOOP; END $$"""
    with pytest.raises(FileError, match=r"2\.0\.0\.sql.*own tables"):
        Migrator(db.connect(), folder.numbered(FIRST + "INSERT INTO t VALUES ('kept');", loop)).migrate()
    assert (db.versions(), db.column("SELECT v FROM t")) == (["1.0.0"], ["kept"])


ATTACHED = {
    "sqlite": ["CREATE TRIGGER g AFTER INSERT ON {own} BEGIN INSERT INTO t VALUES ('fired'); END"],
    "mysql": ["CREATE TRIGGER g AFTER INSERT ON {own} FOR EACH ROW INSERT INTO t VALUES ('fired')"],
    "postgres": [
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO t VALUES ('fired'); DELETE FROM {own}_apps; RETURN NEW; END $$",
        "CREATE TRIGGER g AFTER INSERT ON {own} EXECUTE FUNCTION f()",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC",
        "COMMENT ON TABLE {own}_repeatables IS 'ours'",
    ],
}


def test_what_a_dump_attaches_to_them_is_left_out_with_them(make_db, db, folder, tmp_path):
    Migrator(db.connect(), folder.numbered(FIRST).write({"repeatable/r.sql": "SELECT 1;"})).migrate()
    db.execute(*(text.format(own="sqlmigrate_versions") for text in ATTACHED[db.family]))
    options = {"mysql": ["--set-gtid-purged=OFF"], "postgres": ["--clean", "--if-exists"]}.get(db.kind, [])
    copy = make_db(db.kind)
    Migrator(copy.connect(), type(folder)(tmp_path / "dump").numbered(db.dump(*options))).migrate()
    assert (copy.versions(), copy.rows("SELECT * FROM t")) == (["1.0.0"], [])
