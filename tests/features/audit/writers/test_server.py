import uuid
from contextlib import contextmanager

import pytest

from sqlmigrate_runner.database.borrow import borrow
from sqlmigrate_runner.features.audit.dialects import privileges_of
from sqlmigrate_runner.features.audit.writers.server import survey
from sqlmigrate_runner.reporter import Reporter
from sqlmigrate_runner.settings import Settings

pytestmark = pytest.mark.on("postgres", "mariadb", "mysql")


@contextmanager
def session_on(connection):
    with borrow(connection, Settings(), Reporter()) as session:
        yield session


@pytest.fixture
def app(db):
    """A login with DDL rights of its own, and more through a role."""
    name = f"App_{uuid.uuid4().hex[:8]}"
    if db.family == "postgres":
        user, role = f'"{name}"', f'"{name}_role"'
        db.execute(f"CREATE USER {user} PASSWORD 'pw'", f"CREATE ROLE {role}", f"GRANT {role} TO {user}")
        db.execute(f"GRANT CREATE ON SCHEMA public TO {role}", "CREATE TABLE t (id serial, n int)")
        db.execute(f"ALTER TABLE t OWNER TO {user}")
        yield name
        db.execute(f"DROP OWNED BY {user}, {role}", f"DROP ROLE {user}, {role}")
    else:
        db.execute(f"CREATE USER {name} IDENTIFIED BY 'pw'", f"CREATE ROLE {name}_role", f"GRANT {name}_role TO {name}")
        db.execute(f"GRANT CREATE ON {db.name}.* TO {name}_role", "CREATE TABLE t (id serial, n int)")
        db.execute(f"GRANT ALL ON {db.name}.t TO {name}")
        yield name
        db.execute(f"DROP USER {name}", f"DROP ROLE {name}_role")


def reasons(db, login):
    with session_on(db.connect()) as session:
        return [why for role in survey(session).roles.roles if role.name.split("@")[0] == login for why in role.reasons]


def test_the_grants_leave_a_login_its_rows_and_no_ddl(db, app):
    before = reasons(db, app)
    assert any(f"through {app}_role" in reason for reason in before)
    assert any("through" not in reason for reason in before)
    with session_on(db.connect()) as session:
        db.execute(*privileges_of(session.dialect).app_grants(session, app))
    assert reasons(db, app) == []
    db.execute("CREATE TABLE later (id serial, n int)")
    cursor = db.connect(user=app, password="pw").cursor()
    for table in ("t", "later"):
        cursor.execute(f"INSERT INTO {table} (n) VALUES (1)")
    for ddl in ("CREATE TABLE u (id int)", "ALTER TABLE t ADD x int", "DROP TABLE t"):
        with pytest.raises(Exception, match=r"denied|must be owner"):
            cursor.execute(ddl)


def test_a_login_that_sees_little_gets_an_answer_that_says_so(db, app):
    db.execute("CREATE TABLE alembic_version (version_num varchar(32))")
    with session_on(db.connect(user=app, password="pw")) as session:
        found = survey(session)
    assert any(role.name.startswith(app) for role in found.roles.roles)
    if db.family == "postgres":
        assert [(ledger.tool, ledger.entries) for ledger in found.ledgers] == [("alembic", None)]
    else:
        assert not found.roles.complete


@pytest.mark.on("mariadb")
def test_what_everyone_is_granted_counts_for_each_login(db, app, request):
    db.execute(f"GRANT DROP ON {db.name}.* TO PUBLIC")
    request.addfinalizer(
        lambda: db.execute(f"GRANT DROP ON {db.name}.* TO PUBLIC", f"REVOKE ALL ON {db.name}.* FROM PUBLIC")
    )
    assert f"DROP ON `{db.name}`.* (through PUBLIC)" in reasons(db, app)
    with session_on(db.connect()) as session:
        db.execute(*privileges_of(session.dialect).app_grants(session, app))
    assert reasons(db, app) == []


@pytest.mark.parametrize(
    ("on", "holder", "called"),
    [*((on, "''@'%'", "the anonymous account") for on in ("mariadb", "mysql")), ("mysql", "base", "base")],
)
def test_rights_that_reach_a_login_without_a_grant_to_it_count(make_db, request, on, holder, called):
    db, name = make_db(on), f"app_{uuid.uuid4().hex[:8]}"
    db.execute(f"CREATE USER {name} IDENTIFIED BY 'pw', {holder}", f"GRANT CREATE ON {db.name}.* TO {holder}")
    request.addfinalizer(lambda: db.execute(f"DROP USER {name}, {holder}"))
    db.execute("CREATE TABLE t (id int)", f"GRANT SELECT ON t TO {name}")
    if holder == "base":
        db.execute("SET GLOBAL mandatory_roles = '`base`@`%`, missing'")
        request.addfinalizer(lambda: db.execute("SET GLOBAL mandatory_roles = ''"))

    def create(table):
        cursor = db.connect(user=name, password="pw").cursor()
        cursor.execute("SET ROLE ALL" if on == "mysql" else "DO 0")
        cursor.execute(f"CREATE TABLE {table} (id int)")

    create("u")
    assert reasons(db, name) == [f"CREATE ON `{db.name}`.* (through {called})"]
    if holder == "base":
        db.execute(f"GRANT base TO {name}")
    with session_on(db.connect()) as session:
        db.execute(*privileges_of(session.dialect).app_grants(session, name))
    assert reasons(db, name) == []
    with pytest.raises(Exception, match="denied"):
        create("v")
