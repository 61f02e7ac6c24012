"""A history has one version table, wherever the search path or `session_sql` points."""

import uuid

import pytest

from sqlmigrate_runner import Migrator, UsageError
from tests.support.databases import driver
from tests.support.project import shell

pytestmark = pytest.mark.on("postgres")
TABLE = "CREATE TABLE t (n int);"


def migrate(connection, folder, **settings):
    return [applied.file for applied in Migrator(connection, folder, **settings).migrate()]


def schemas_with(db, table):
    return db.column(f"SELECT schemaname FROM pg_tables WHERE tablename = '{table}' ORDER BY 1")


def along(db, path):
    return db.connect(options=f"-c search_path={path}")


@pytest.fixture
def tenants(db):
    db.execute("CREATE SCHEMA t1", "CREATE SCHEMA t2")


@pytest.mark.parametrize("whose", ["DATABASE {0}", "ROLE CURRENT_USER IN DATABASE {0}"])
@pytest.mark.parametrize("start", ["public", "t1"])
def test_a_file_that_moves_the_default_path_does_not_run_again(db, folder, tenants, whose, start):
    move = f"ALTER {whose.format(db.name)} SET search_path TO "
    db.execute(move + start)
    migrate(db.connect(), folder.numbered(f"{move} t2; {TABLE}"))
    migrator = Migrator(db.connect(), folder)
    for command in (migrator.migrate, migrator.status, migrator.lock().__enter__):
        with pytest.raises(UsageError, match=rf"set `table` to {start}\.sqlmigrate_versions to go on"):
            command()
    assert migrate(db.connect(), folder, table=f"{start}.sqlmigrate_versions") == []
    assert schemas_with(db, "t") == schemas_with(db, "sqlmigrate_versions") == [start]


@pytest.mark.parametrize(
    ("first", "second"), [("public", "t1"), ("t1", "public"), ("t1", "gone,public"), ("t1", "gone,t2"), ("t1", "gone")]
)
def test_neither_public_nor_a_fallback_is_taken_for_a_tenant(db, folder, tenants, first, second):
    migrate(along(db, first), folder.numbered(TABLE))
    with pytest.raises(UsageError, match=rf"set `table` to {first}\.sqlmigrate_versions"):
        migrate(along(db, second), folder)
    assert schemas_with(db, "sqlmigrate_versions") == [first]


def test_a_second_history_starts_once_its_table_is_named(db, folder, tenants):
    migrate(db.connect(), folder.numbered(TABLE))
    assert migrate(along(db, "t1"), folder, table="t1.sqlmigrate_versions") == ["1.0.0.sql"]
    assert migrate(along(db, "t1"), folder) == []


def test_each_schema_that_a_connection_chooses_has_its_own_history(db, folder, tenants, caplog):
    assert migrate(along(db, "t1,public"), folder.numbered(TABLE)) == ["1.0.0.sql"]
    connection = db.connect()
    connection.execute("SET search_path = t2, public")
    assert migrate(connection, folder) == ["1.0.0.sql"]
    assert schemas_with(db, "t") == schemas_with(db, "sqlmigrate_versions") == ["t1", "t2"]
    assert caplog.messages == ["Starting a history in the schema t2, apart from the one in t1"]


@pytest.mark.parametrize("directive", ["", "-- sqlmigrate:no-transaction\n"])
def test_a_file_that_renames_the_schema_does_not_make_earlier_ones_run_again(db, folder, cli, directive):
    db.execute(
        "CREATE SCHEMA logs",
        "CREATE TABLE logs.runs (n int)",
        f"ALTER DATABASE {db.name} SET search_path = public, logs",
    )
    folder.numbered("INSERT INTO logs.runs VALUES (1);", f"{directive}ALTER SCHEMA public RENAME TO app;")
    assert cli("migrate").returncode and cli("migrate").returncode
    assert db.column("SELECT n FROM logs.runs") == [1]
    assert len(schemas_with(db, "sqlmigrate_versions")) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "SET search_path={}",
        "SET work_mem = '8MB'; SET LOCAL search_path TO \"{}\", public",
        "SET SCHEMA '{}'",
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT set_config('search' || '_path', '{}', false)",
    ],
)
@pytest.mark.parametrize("table", ["sqlmigrate_versions", "meta.sqlmigrate_versions"])
def test_session_sql_cannot_send_one_history_to_two_schemas(db, folder, tenants, sql, table):
    connection, one, two = db.connect(), sql.format("t1"), sql.format("t2")
    assert migrate(connection, folder.numbered(TABLE), session_sql=one, table=table) == ["1.0.0.sql"]
    assert migrate(connection, folder, session_sql=one, table=table) == []
    other = Migrator(connection, folder, session_sql=two, table=table)
    for command in (other.migrate, other.status):
        with pytest.raises(UsageError, match=r"(?s)were run in t1.*set `table` to t2\.sqlmigrate_versions"):
            command()
    assert migrate(connection, folder, session_sql=two, table="t2.sqlmigrate_versions") == ["1.0.0.sql"]
    assert schemas_with(db, "t") == ["t1", "t2"]


def test_session_sql_may_name_a_schema_that_the_first_file_creates(db, folder):
    settings = {"session_sql": "SET search_path = app, public"}
    migrate(db.connect(), folder.numbered("CREATE SCHEMA app;"), **settings)
    assert migrate(db.connect(), folder.numbered("CREATE SCHEMA app;", TABLE), **settings) == ["2.0.0.sql"]
    assert schemas_with(db, "t") == ["app"]


def test_a_history_that_never_noted_its_schema_is_known_by_its_tables(db, folder, tenants):
    migrate(along(db, "t1"), folder.numbered(TABLE), table="public.sqlmigrate_versions")
    assert migrate(db.connect(), folder, session_sql="SET search_path = t1") == []
    with pytest.raises(UsageError, match="session_sql sends the files to the schema t2"):
        migrate(db.connect(), folder, session_sql="SET search_path = t2")


def test_trying_session_sql_out_leaves_nothing_behind(db, folder):
    sql = "PREPARE p AS SELECT 1; SELECT pg_advisory_lock(7); SET search_path = public"
    left = "SELECT (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_locks WHERE objid = 7 AND pid = pg_backend_pid()), current_setting('search_path')"  # noqa: E501
    for name in db.drivers:
        connection = db.connect(name)
        Migrator(connection, folder.numbered(TABLE), session_sql=sql).status()
        cursor = connection.cursor()
        cursor.execute(left)
        assert cursor.fetchall() == [(0, 0, '"$user", public')]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("sql", ["SET search_path = '{}'", "USE {}"])
def test_session_sql_cannot_send_one_history_to_two_schemas_on_duckdb(kind, folder, sql):
    connection = driver("duckdb").connect()
    connection.execute("CREATE SCHEMA t1; CREATE SCHEMA t2")
    assert migrate(connection, folder.numbered(TABLE), session_sql=sql.format("t1")) == ["1.0.0.sql"]
    with pytest.raises(UsageError, match=r"t2\.sqlmigrate_versions"):
        migrate(connection, folder, session_sql=sql.format("t2"))
    assert migrate(connection, folder, session_sql=sql.format("t2"), table="t2.sqlmigrate_versions") == ["1.0.0.sql"]


class Roles:
    """Roles belong to the whole server, so each has a name of its own."""

    def __init__(self, db):
        self.db, self.names = db, []

    def add(self, options=""):
        self.names.append(f"r{uuid.uuid4().hex[:10]}")
        self.db.execute(f"CREATE ROLE {self.names[-1]} PASSWORD '{self.db.password}' {options}")
        return self.names[-1]

    def drop(self, name):
        self.db.execute(f"DROP OWNED BY {name} CASCADE", f"DROP ROLE {name}")
        self.names.remove(name)


@pytest.fixture
def roles(db):
    yield (made := Roles(db))
    for name in made.names[::-1]:
        made.drop(name)


@pytest.fixture
def owner(db, roles):
    name = roles.add()
    db.execute(f"GRANT ALL ON SCHEMA public TO {name}", f"GRANT CREATE ON DATABASE {db.name} TO {name}")
    return name


def owners(db):
    return dict(db.rows("SELECT tablename, tableowner FROM pg_tables WHERE tablename LIKE 'sqlmigrate%'"))


@pytest.mark.parametrize(
    ("inherit", "name", "table"),
    [("INHERIT", "psycopg2", "sqlmigrate_versions"), ("NOINHERIT", "psycopg", "meta.sqlmigrate_versions")],
)
def test_the_runners_tables_belong_to_the_role_and_outlast_a_login(db, folder, roles, owner, inherit, name, table):
    settings = {"session_sql": f"SET ROLE {owner}", "table": table}
    folder.write({"repeatable/v.sql": "CREATE OR REPLACE VIEW v AS SELECT 1 AS n;"})
    files = [
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 1500);",
        "CREATE INDEX CONCURRENTLY i ON t (n);",
        "-- sqlmigrate:backfill table=t\nUPDATE t SET n = 1 WHERE {batch};",
    ]
    first = roles.add(f"LOGIN {inherit} IN ROLE {owner}")
    connection = db.connect(name, user=first)
    migrate(connection, folder.numbered(*files), **settings)
    cursor = connection.cursor()
    cursor.execute("SELECT current_user")
    assert cursor.fetchall() == [(first,)]
    connection.close()
    roles.drop(first)

    second = roles.add(f"LOGIN {inherit} IN ROLE {owner}")
    flags = ("--url", db.url.replace(f"//{db.user}:", f"//{second}:"), "--dir", folder)
    flags += ("--table", table, "--session-sql", settings["session_sql"])
    folder.numbered(*files, "CREATE TABLE u (n int);")
    for command in ("backfill run", "migrate", "apps register shop --owner", "drift --accept"):
        shell(*command.split(), *flags).expect(0)
    assert db.value("SELECT sum(n) FROM t") == 1500
    assert len(owners(db)) == 7 and set(owners(db).values()) == {owner}


def test_behind_a_pooler_the_tables_belong_to_the_role_too(db, folder, owner, pooled_url):
    shell("migrate", "--url", pooled_url, "--dir", folder.numbered(TABLE), "--session-sql", f"SET ROLE {owner}").expect(
        0
    )
    assert set(owners(db).values()) == {owner}


@pytest.mark.parametrize("inherit", ["INHERIT", "NOINHERIT"])
def test_tables_that_a_login_owns_stay_usable_with_a_role(db, folder, roles, owner, inherit):
    login = roles.add(f"LOGIN {inherit} IN ROLE {owner}")
    db.execute(f"GRANT ALL ON SCHEMA public TO {login}")
    migrate(db.connect(user=login), folder.numbered(TABLE))
    folder.numbered(TABLE, "-- sqlmigrate:no-transaction\nCREATE TABLE u (n int);")
    assert migrate(db.connect(user=login), folder, session_sql=f"SET ROLE {owner}") == ["2.0.0.sql"]
    assert set(owners(db).values()) == {login}


def test_a_login_that_may_not_take_the_role_starts_while_nothing_is_pending(db, folder, roles, owner):
    settings, app = {"session_sql": f"SET ROLE {owner}"}, roles.add("LOGIN IN ROLE pg_read_all_data")
    migrate(db.connect(), folder.numbered(TABLE), **settings)
    assert migrate(db.connect(user=app), folder, **settings) == []


def test_a_role_with_a_schema_of_its_own_is_not_taken_for_another(db, folder, roles):
    one, two = roles.add(), roles.add()
    db.execute(f"CREATE SCHEMA AUTHORIZATION {one}", f"CREATE SCHEMA AUTHORIZATION {two}")
    migrate(db.connect(), folder.numbered(TABLE), session_sql=f"SET ROLE {one}")
    with pytest.raises(UsageError, match=f"sends the files to the schema {two}"):
        migrate(db.connect(), folder, session_sql=f"SET ROLE {two}")


def test_logins_that_cannot_reach_each_others_schema_have_a_history_each(db, folder, roles):
    for login in (roles.add("LOGIN"), roles.add("LOGIN")):
        db.execute(f"CREATE SCHEMA AUTHORIZATION {login}")
        assert migrate(db.connect(user=login), folder.numbered(TABLE)) == ["1.0.0.sql"]
    assert schemas_with(db, "t") == sorted(roles.names)
