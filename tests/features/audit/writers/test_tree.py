import subprocess

import pytest

from sqlmigrate_runner.features.audit.writers import files
from sqlmigrate_runner.features.audit.writers.tree import survey

DJANGO = """from django.db import migrations, models

class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(name="Order", fields=[("name", models.TextField())]),
        migrations.CreateModel(name="Line", fields=[], options={"db_table": "lines"}),
        migrations.CreateModel(name="Theirs", fields=[], options={"db_table": "theirs", "managed": False}),
    ]
"""
TABLE = "CREATE TABLE things (id int);\n"

# The files, then the tool, the place, the tables and whether it runs at start-up.
CASES = [
    ({"shop/migrations/0001_initial.py": DJANGO}, "django", 3, {"shop_order", "lines"}, None),
    ({"Dockerfile": 'FROM x\nCMD ["python", "manage.py", "migrate"]'}, "django", 2, None, True),
    ({"v/a1.py": "down_revision = None\ndef upgrade():\n op.create_table(\n 'T')"}, "alembic", 1, {"t"}, None),
    ({"entrypoint.sh": "set -e\nflask --app x db upgrade\n"}, "alembic", 2, None, True),
    ({"a.py": "def create_app():\n    with x:\n        db.create_all()\n"}, "create_all", 3, None, True),
    ({"app.py": "def reset():\n    db.create_all()\n"}, "create_all", 2, None, None),
    ({"app.py": "with app.app_context():\n    db.create_all()\n"}, "create_all", 2, None, True),
    ({"s.py": 'SQLMIGRATE_RUNNER = {"default": {"ON_STARTUP": "migrate"}}'}, "sqlmigrate-runner", 1, None, True),
    ({"s.py": 'app.config["SQLMIGRATE_RUNNER_ON_STARTUP"] = "check"'}, "sqlmigrate-runner", 1, None, False),
    (
        {"db/sql/1.sql": TABLE, "s.py": 'SQLMIGRATE_RUNNER = {"DIR": B / "db" / "sql"}'},
        "sqlmigrate-runner",
        1,
        {"things"},
        None,
    ),
    ({"db/V1__a.sql": TABLE}, "flyway", 1, {"things"}, None),
    ({"db/1_a.up.sql": TABLE}, "golang-migrate", 1, {"things"}, None),
    ({"db/1_a.sql": "-- migrate:up\n" + TABLE}, "dbmate", 2, {"things"}, None),
    ({"db/1_a.sql": "-- +goose Up\n" + TABLE}, "goose", 2, {"things"}, None),
    ({"db/1_a/up.sql": TABLE, "db/1_a/down.sql": "DROP TABLE things;"}, "diesel", 1, {"things"}, None),
    ({"db/1_a/migration.sql": TABLE}, "prisma", 1, {"things"}, None),
    ({"db/1_a.sql": TABLE, "Cargo.toml": ""}, "sqlx", 1, {"things"}, None),
    ({"db/a.sql": "-- depends:\n" + TABLE}, "yoyo", 2, {"things"}, None),
    ({"c.xml": '<databaseChangeLog>\n<createTable tableName="t"/>'}, "liquibase", 1, {"t"}, None),
    ({"c.sql": "--liquibase formatted sql\n" + TABLE}, "liquibase", 2, {"things"}, None),
    ({"M/A.cs": 'void Up(MigrationBuilder b) { b.CreateTable(\n name: "Orders"); }'}, "ef core", 1, {"orders"}, None),
    ({"Program.cs": "var db = x;\r\ndb.Database.Migrate();".encode("utf-16")}, "ef core", 2, None, True),
    ({"EntryPoint.cs": "db.Database.Migrate();"}, "ef core", 1, None, None),
    ({"entrypoints.py": "db.create_all()"}, "create_all", 1, None, None),
    ({"Dockerfile.php": "CMD dbmate up"}, "dbmate", 1, None, True),
    ({"Seed.cs": "await db.Database.EnsureCreatedAsync();"}, "ef core", 1, None, None),
    ({"M/A.cs": 'class A : DbMigration { CreateTable("dbo.Orders"); }'}, "ef6", 1, {"orders"}, None),
    ({"Global.asax.cs": "new DbMigrator(config).Update();"}, "ef6", 1, None, True),
    ({"C.cs": "Database.SetInitializer(new MigrateDatabaseToLatestVersion<C, K>());"}, "ef6", 1, None, True),
    ({"Up.cs": "var e = DeployChanges\n  .To.SqlDatabase(c);"}, "dbup", 1, None, None),
    ({"db/up/1.sql": TABLE, "db/sprocs/p.sql": ""}, "roundhouse", 1, {"things"}, None),
    ({"Db/Db.sqlproj": "<Project/>", "Db/T/t.sql": "CREATE TABLE [dbo].[T] (a int)"}, "dacpac", 1, {"t"}, None),
    ({"job.py": 'x = 1\ncursor.execute("alter table users add x int")'}, "DDL in code", 2, {"users"}, None),
    ({"Job.cs": 'Run("DROP TABLE " + name);'}, "DDL in code", 1, None, None),
    ({"fix.sql": "SELECT 1;\n" + TABLE}, "SQL files", 2, {"things"}, None),
]


@pytest.mark.parametrize(("tree", "tool", "line", "tables", "at_startup"), CASES)
def test_each_writer_is_found_with_its_line_and_tables(folder, tree, tool, line, tables, at_startup):
    [writer] = survey(folder.write(tree)).writers
    assert (writer.tool, writer.evidence[0].line, writer.tables, writer.at_startup) == (tool, line, tables, at_startup)
    assert writer.evidence[0].path in tree


def test_comments_prose_queries_and_other_peoples_code_are_no_writers(folder):
    folder.write(
        {
            "a.py": '# db.create_all()\nraise Error("could not create table users (disk full)")',
            "b.cs": "// db.Database.Migrate();\nDatabase.SetInitializer<C>(null);",
            "report.sql": "SELECT * FROM users;",
            "README.md": TABLE,
            "node_modules/x/a.sql": TABLE,
            "env/pyvenv.cfg": "",
            "env/lib/a.sql": TABLE,
        }
    )
    assert survey(folder).writers == []


def test_what_only_tests_do_is_marked(folder):
    [writer] = survey(folder.write({"tests/conftest.py": "def create_app():\n    db.create_all()"})).writers
    assert writer.only_in_tests
    assert writer.at_startup is None


@pytest.mark.parametrize("start", ["", "a"])
def test_ignores_what_git_ignores(folder, start):
    names = ["x.sql", "keep.sql", "gen/y.sql", "gen/keep.sql", "top.sql", "local.sql"]
    folder.write({f"{place}{name}": TABLE for place in ("", "a/", "a/b/", "c/") for name in names})
    folder.write(
        {
            ".gitignore": "\ufeffx.sql\r\n/top.sql\r\n!\r\nc/gen/\r\n",
            "a/.gitignore": "!x.sql\ngen/*\n!gen/keep.sql\n/keep.sql\n",
            "a/b/.gitignore": "*.sql\n!top.sql\n",
        }
    )
    subprocess.run(["git", "init", "-q", folder], check=True)
    folder.write({".git/info/exclude": "local.sql\n"})
    root = folder.path / start
    listed = subprocess.run(["git", "ls-files", "-o", "--exclude-standard"], cwd=root, capture_output=True, text=True)
    expected = sorted(path for path in listed.stdout.split() if path.endswith(".sql"))
    assert sorted(files.walk(str(root), lambda name: name.endswith(".sql"), {})) == expected != []


SECRETS = ["hunter2", "hun@ter/2hunter", "hun ter;hunter", "123/hunter#?x", "a@hunter/b c"]
SETTINGS = {
    ".env": "DATABASE_URL=postgres://app:{}@DB.example:5432/shop?sslmode=require",
    "b.env": "DB_HOST=db.example\nDB_PASSWORD={}\nDB_NAME=shop\n",
    "c.py": "URI = 'postgresql+psycopg://db.example/shop?password={}'",
    "appsettings.json": '{{"Main": "Password=\'{};Database=hunter\';Host=db.example;Database=shop;Username=app"}}',
    "Web.config": '<add connectionString="Data Source=tcp:db.example,1433;Initial Catalog=shop;pwd={}"/>',
    "settings.py": "D = {{'ENGINE': 'django.db.backends.mysql', 'NAME': 'shop', 'PASSWORD': '{}',\n"
    "'HOST': os.getenv('H', 'db.example')}}",
    "database.yml": "production:\n  host: db.example\n  password: {}\n  database: shop\n",
    "app.properties": "url=jdbc:sqlserver://db.example:1433;password={{{}}};databaseName=shop",
    "main.go": 'dsn := "app:{}@tcp(db.example:3306)/shop?parseTime=true"',
    "run.sh": "psql \"host=db.example password='{}' dbname=shop\"",
}


@pytest.mark.parametrize("secret", SECRETS)
def test_settings_in_every_form_point_at_one_database_and_show_no_password(folder, secret):
    found = survey(folder.write({name: text.format(secret) for name, text in SETTINGS.items()}))
    assert "hun" not in repr(found)
    [target] = found.targets
    assert target.address == "db.example/shop"
    assert {place.partition(":")[0] for place in target.places} == set(SETTINGS)


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("a.properties", "url=jdbc:sqlserver://db;password=P@hunter;databaseName=shop", True),
        ("a.json", '{"url": "postgres://a:b@db/shop", "pw": "x@hunter/2"}', True),
        (".env", "U=postgres://db/shop?sslcert=a&auth=a@hunter/2", True),
        (".env", "C=Server=db;Database=shop;Pwd=my database=hunter", True),
        (".env", "U=postgres://app:123/hunter?user=x@db/shop", False),
        (".env", "U=postgres://app:p@hunter/2 x@db:5432", False),
        (".env", "PASSWORD_DATABASE=hunter", False),
        ("a.yml", "passwords:\n  host: hunter\n  database: hunter2\n", False),
    ],
)
def test_no_part_of_a_password_is_taken_for_an_address(folder, name, text, shown):
    assert [target.address for target in survey(folder.write({name: text})).targets] == ["db/shop"] * shown


@pytest.mark.parametrize(
    ("name", "text", "tools"),
    [
        ("bin/release", "#!/bin/sh\npython manage.py migrate", ["django"]),
        ("a.sh", "python manage.py \\\n  migrate", ["django"]),
        ("a.sh", "manage.py migrate --check || manage.py migrate", ["django"]),
        ("job.yaml", "command:\n  - python\n  - manage.py\n  - migrate\n", ["django"]),
        ("a.py", 'subprocess.run(["alembic", "upgrade", "head"])', ["alembic"]),
        ("a.py", 'from alembic.command import upgrade\nupgrade(config, "head")', ["alembic"]),
        ("a.py", "User.__table__.create(engine)", ["create_all"]),
        ("a.sh", "python -m sqlmigrate_runner migrate", ["sqlmigrate-runner"]),
        ("a.sh", "python manage.py migrate --check\nalembic upgrade head --sql", []),
        ("a.sh", 'echo "run manage.py migrate first"', []),
        ("a.py", 'HINT = "run manage.py migrate first"\nx = 1  # db.create_all()', []),
        ("NOTES", "python manage.py migrate", []),
    ],
)
def test_a_command_counts_where_it_is_run_and_writes(folder, name, text, tools):
    assert [writer.tool for writer in survey(folder.write({name: text})).writers] == tools
