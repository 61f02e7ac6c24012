import shutil
import sys
from pathlib import Path

import pytest

from sqlmigrate_runner.features.adopt.convert import convert
from sqlmigrate_runner.settings import Settings
from tests.support.project import Folder, run, shell
from tests.support.servers import Missing

# Running any of these twice leaves a trace in the rows.
STEPS = [
    "CREATE TABLE IF NOT EXISTS accounts (id int, cents int);\nINSERT INTO accounts VALUES (1, 5);\n",
    "UPDATE accounts SET cents = cents * 100;\n",
    "ALTER TABLE accounts ADD note varchar(9);\nUPDATE accounts SET cents = cents + 1;\n",
]
sqlite_only = pytest.mark.on("sqlite")


@pytest.fixture
def old(tmp_path):
    return Folder(tmp_path / "old")


@pytest.fixture
def imported(old, folder):
    return lambda files, **options: convert(str(old.write(files)), Settings(dir=str(folder)), **options)


def tool(name, *arguments):
    program = shutil.which(name, path=Path(sys.executable).parent)
    if not program:
        raise Missing(f"{name} is not installed")
    run([program, *arguments]).expect(0)


def dbmate(db, old, steps):
    down = "-- migrate:down\nDROP TABLE accounts;\n"
    old.write({f"2024010{n}000000_s.sql": f"-- migrate:up\n{sql}{down}" for n, sql in enumerate(steps, 1)})
    url = {"sqlite": f"sqlite:{db.name}", "postgres": f"{db.url}?sslmode=disable"}.get(db.family)
    url = url or "mysql://" + db.url.partition("://")[2]
    return lambda: tool("dbmate", "--url", url, "-d", old, "--no-dump-schema", "migrate")


def yoyo(db, old, steps):
    old.write({f"000{n}.step.sql": sql for n, sql in enumerate(steps, 1)} | {"0001.step.rollback.sql": "SELECT 1;"})
    url = f"{db.family.replace('postgres', 'postgresql')}://{db.url.partition('://')[2]}"
    return lambda: tool("yoyo", "apply", "--batch", "--no-config-file", "--database", url, old)


@pytest.mark.parametrize(("other", "ledger"), [(dbmate, "schema_migrations"), (yoyo, "_yoyo_migration")])
def test_a_database_half_migrated_by_the_real_tool_is_taken_over_and_finished(db, old, folder, cli, other, ledger):
    other(db, old, STEPS[:2])()
    other(db, old, STEPS)
    before = db.rows(f"SELECT * FROM {ledger} ORDER BY 1")
    shell("import", old, "--dir", folder).expect(0)
    assert "baseline --from-ledger" in cli("migrate").expect(1).output
    cli("baseline", "--from-ledger").expect(0)
    assert "TWO TOOLS" not in cli("migrate").expect(0).output
    assert db.rows("SELECT cents, note FROM accounts") == [(501, None)]
    assert db.rows(f"SELECT * FROM {ledger} ORDER BY 1") == before
    assert len(db.versions()) == 3


@pytest.mark.on("sqlite", "postgres")
def test_a_ledger_that_grows_is_reported_and_its_file_is_not_run_twice(db, old, cli, imported):
    dbmate(db, old, STEPS[:1])()
    again = dbmate(db, old, STEPS[:2])
    imported({})
    cli("baseline", "--from-ledger").expect(0)
    again()
    assert "TWO TOOLS" in cli("status").output
    assert "baseline" in cli("migrate").expect(1).output
    cli("baseline", "--from-ledger").expect(0)
    assert "TWO TOOLS" not in cli("migrate").expect(0).output
    db.execute("INSERT INTO schema_migrations VALUES ('20250101000000')")
    assert "20250101000000" in cli("migrate").expect(0).output
    assert db.column("SELECT cents FROM accounts") == [500]


FLYWAY = (
    "flyway_schema_history (installed_rank int, version text, description text, type text, checksum int, success bool)"
)
PRISMA = "_prisma_migrations (migration_name text, finished_at text, rolled_back_at text)"
SQLX = "_sqlx_migrations (version int, success bool, installed_on text, execution_time int)"
GOLANG = "schema_migrations (version int, dirty bool)"
# CRC-32 of "SELECT 1;", which is what Flyway records for these files.
SUM = 78787420


@pytest.fixture
def handover(db, cli, imported):
    def handover(pattern, ledger, rows, *options):
        imported({pattern.format(n): "-- +goose Up\n" * ("goose" in ledger) + "SELECT 1;\n" for n in (1, 2, 3)})
        db.execute(f"CREATE TABLE {ledger}", f"INSERT INTO {ledger.split()[0]} VALUES {rows}")
        return cli("baseline", "--from-ledger", *options)

    return handover


@sqlite_only
@pytest.mark.parametrize(
    ("pattern", "ledger", "rows"),
    [
        ("V{}__a.sql", FLYWAY, f"(1, '1.0', 'a', 'SQL', {SUM}, 1), (2, '02', 'a', 'SQL', {SUM}, 1)"),
        (
            "V{}__a.sql",
            FLYWAY,
            "(1, '2', '', 'BASELINE', NULL, 1), (2, '3', 'a', 'SQL', 1, 1), (3, '3', 'a', 'UNDO_SQL', 1, 1)",
        ),
        ("0{}_a.up.sql", GOLANG, "(2, 0)"),
        (
            "{}_a.sql",
            "goose_db_version (id int, version_id int, is_applied bool)",
            "(1,0,1), (2,1,1), (3,2,1), (4,3,1), (5,3,0)",
        ),
        ("0-{}_a/up.sql", "__diesel_schema_migrations (version text)", "('01'), ('02')"),
        (
            "{}_a/migration.sql",
            PRISMA,
            "('1_a', 't', NULL), ('2_a', NULL, 't'), ('2_a', 't', NULL), ('3_a', NULL, 't')",
        ),
        ("{}_a.up.sql", SQLX, "(1, 1, 't', 0), (2, 1, 't', 0)"),
    ],
)
def test_each_ledger_gives_what_was_applied(db, handover, pattern, ledger, rows):
    handover(pattern, ledger, rows).expect(0)
    assert db.versions() == ["1.0.0", "2.0.0"]


@sqlite_only
@pytest.mark.parametrize(
    ("pattern", "ledger", "rows", "message"),
    [
        (
            "V{}__a.sql",
            FLYWAY,
            "(1, '1', 'a', 'SQL', 7, 1)",
            f"V1__a.sql has the checksum {SUM}, but was applied with 7",
        ),
        ("V{}__a.sql", FLYWAY, f"(1, '1', 'a', 'SQL', {SUM}, 0)", "1 failed"),
        ("1{}_a.up.sql", GOLANG, "(2, 0)", "none of what it lists"),
        ("{}_a.up.sql", GOLANG, "(2, 1)", "2 failed"),
        ("{}_a.up.sql", GOLANG, "(9, 0)", "9 was applied, but no file"),
        ("{}_a/migration.sql", PRISMA, "('1_a', NULL, NULL)", "1_a failed"),
        ("{}_a.up.sql", SQLX, "(1, 0, 't', 0)", "1 failed"),
        ("{}_a.up.sql", "mine (version int, dirty bool)", "(2, 0)", "--ledger-table"),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_refused(db, handover, pattern, ledger, rows, message):
    assert message in handover(pattern, ledger, rows).expect(1).output
    assert db.versions() == []


@sqlite_only
def test_a_ledger_under_another_name_can_be_named(db, handover):
    handover("{}_a.up.sql", "mine (version int, dirty bool)", "(1, 0)", "--ledger-table", "mine").expect(0)
    assert db.versions() == ["1.0.0"]


@sqlite_only
def test_only_flyway_repeatables_that_changed_run_again(db, cli, imported):
    imported({"R__same_one.sql": "SELECT 1;", "R__other.sql": "SELECT 1;"})
    rows = (
        f"(1, NULL, 'same one', 'SQL', {SUM}, 1), (2, NULL, 'other', 'SQL', {SUM}, 1), (3, NULL, 'other', 'SQL', 5, 1)"
    )
    db.execute(f"CREATE TABLE {FLYWAY}", f"INSERT INTO flyway_schema_history VALUES {rows}")
    cli("baseline", "--from-ledger").expect(0)
    output = cli("migrate").expect(0).output
    assert "other.sql" in output
    assert "same_one" not in output


@pytest.mark.on("postgres", "mariadb")
def test_a_history_that_alters_its_ledger_builds_an_empty_database_in_several_runs(db, cli, imported):
    imported({"1_a.up.sql": STEPS[0], "2_b.up.sql": "ALTER TABLE schema_migrations ADD extra int;"})
    cli("migrate", "--to", "1").expect(0)
    cli("migrate").expect(0)
    assert db.rows("SELECT version, dirty, extra FROM schema_migrations") == []


def test_a_dump_takes_over_from_alembic_once_its_tables_and_columns_exist(db, folder, cli):
    db.execute("CREATE TABLE alembic_version (version_num varchar(32))", "INSERT INTO alembic_version VALUES ('ab')")
    db.execute("CREATE TABLE users (id int)")
    folder.numbered("CREATE TABLE users (id int, email text); CREATE TABLE tags (id int);", "DROP TABLE tags;")
    assert "baseline" in cli("migrate").expect(1).output
    refusal = cli("baseline", "1").expect(1).output
    assert "users.email" in refusal
    assert "tags" in refusal
    db.execute("ALTER TABLE users ADD email text")
    cli("baseline", "2").expect(0)
    assert db.versions() == ["1.0.0", "2.0.0"]
    db.execute("UPDATE alembic_version SET version_num = 'cd'")
    assert "TWO TOOLS" in cli("migrate").expect(0).output


@sqlite_only
def test_tools_that_manage_other_tables_are_no_obstacle(db, folder, cli):
    db.execute(
        "CREATE TABLE django_migrations (app text, name text)", "INSERT INTO django_migrations VALUES ('auth', '1')"
    )
    db.execute(
        f"CREATE TABLE {GOLANG}", "INSERT INTO schema_migrations VALUES (1, 0)", "CREATE TABLE auth_user (id int)"
    )
    folder.numbered(*STEPS)
    cli("migrate").expect(0)
    assert db.column("SELECT cents FROM accounts") == [501]


@sqlite_only
def test_only_the_django_apps_that_were_taken_over_are_watched(db, folder, cli):
    add = "INSERT INTO django_migrations VALUES ('{}', '{}')".format
    db.execute("CREATE TABLE django_migrations (app text, name text)", add("shop", 1), "CREATE TABLE shop_a (id int)")
    folder.numbered("CREATE TABLE shop_a (id int);")
    cli("baseline", "1").expect(0)
    db.execute(add("auth", 2))
    assert "TWO TOOLS" not in cli("status").output
    db.execute(add("shop", 2))
    assert "TWO TOOLS" in cli("status").output


@sqlite_only
def test_files_that_were_never_imported_are_not_run_over_the_other_tools_work(db, folder, cli):
    folder.write({f"{n}_s.up.sql": sql for n, sql in enumerate(STEPS, 1)})
    db.execute(*STEPS[0].splitlines(), f"CREATE TABLE {GOLANG}", "INSERT INTO schema_migrations VALUES (1, 0)")
    assert "baseline --from-ledger" in cli("migrate").expect(1).output
    cli("baseline", "--from-ledger").expect(0)
    cli("migrate").expect(0)
    assert db.column("SELECT cents FROM accounts") == [501]


@sqlite_only
@pytest.mark.parametrize("table", ["schema_migrations", "Flyway_Schema_History", "renamed"])
def test_a_table_setting_that_names_another_tools_ledger_is_refused(db, folder, cli, table):
    db.execute(f"CREATE TABLE {FLYWAY.replace('flyway_schema_history', 'renamed')}")
    folder.numbered(STEPS[0])
    assert "another tool's" in cli("migrate", "--table", table).expect(1 if table == "renamed" else 2).output
    assert db.all_tables() == {"renamed"}


@pytest.mark.on("postgres")
def test_the_handover_works_through_a_transaction_pooler(db, folder, imported, pooled_url):
    imported({f"{n}_s.up.sql": sql for n, sql in enumerate(STEPS, 1)})
    db.execute(STEPS[0], f"CREATE TABLE {GOLANG}", "INSERT INTO schema_migrations VALUES (1, false)")
    for words, code in ((["migrate"], 1), (["baseline", "--from-ledger"], 0), (["migrate"], 0)):
        shell(*words, "--url", pooled_url, "--dir", folder).expect(code)
    assert db.column("SELECT cents FROM accounts") == [501]


@pytest.mark.on("postgres")
def test_the_servers_own_tables_are_not_missed(db, folder, cli):
    folder.numbered("UPDATE pg_index SET indisready = true WHERE false;")
    cli("baseline", "1").expect(0)
    assert db.versions() == ["1.0.0"]


@sqlite_only
def test_plain_files_that_were_run_by_hand_are_not_run_again(db, cli, imported):
    imported({f"{n}.sql": sql for n, sql in enumerate(STEPS, 1)})
    db.execute(*STEPS[0].splitlines())
    assert "baseline VERSION" in cli("migrate").expect(1).output
    assert db.rows("SELECT * FROM accounts") == [(1, 5)]


@pytest.mark.parametrize("form", ["1", "1 --unchecked", "--from-ledger"])
@pytest.mark.on("sqlite", "postgres")
def test_drift_is_watched_and_apps_can_register_from_the_baseline_on(db, old, cli, imported, form):
    old.write({"1_a.sql": f"-- migrate:up\n{STEPS[0]}"})
    for sql in (STEPS[0].split(";")[0], "CREATE TABLE schema_migrations (version varchar(9))"):
        db.rows(sql)
    db.rows("INSERT INTO schema_migrations VALUES ('1')")
    imported({})
    cli("baseline", *form.split()).expect(0)
    assert db.rows("SELECT * FROM sqlmigrate_versions_apps") == []
    cli("drift").expect(0)
    db.rows("ALTER TABLE accounts ADD sneaked int")
    assert "sneaked" in cli("drift").output


@sqlite_only
def test_another_tools_numbers_do_not_stand_for_imported_files(db, cli, imported):
    imported({"1_a.sql": STEPS[0]})
    db.rows("CREATE TABLE schema_migrations (version bigint, dirty boolean)")
    db.rows("INSERT INTO schema_migrations VALUES (1, 0)")
    assert "accounts is missing" in cli("baseline", "--from-ledger").expect(1).output


@sqlite_only
def test_an_empty_ledger_does_not_open_the_way_to_run_everything_again(db, cli, imported):
    imported({"1_a.up.sql": f"{STEPS[0]}DELETE FROM schema_migrations;"})
    db.rows(STEPS[0].split(";")[0])
    db.rows("CREATE TABLE schema_migrations (version bigint, dirty boolean)")
    assert "is empty" in cli("baseline", "--from-ledger").expect(1).output
    assert "baseline VERSION" in cli("migrate").expect(1).output
    assert db.rows("SELECT * FROM accounts") == []


@pytest.mark.on("postgres")
def test_a_ledger_in_another_schema_still_keeps_its_files_from_running_twice(db, cli, imported):
    imported({f"{n}_s.up.sql": sql for n, sql in enumerate(STEPS[:2], 1)})
    db.execute(STEPS[0], "CREATE SCHEMA meta", f"CREATE TABLE meta.{GOLANG}")
    db.execute("INSERT INTO meta.schema_migrations VALUES (1, false)")
    cli("baseline", "--from-ledger", "--ledger-table", "meta.schema_migrations").expect(0)
    db.execute(STEPS[1], "UPDATE meta.schema_migrations SET version = 2")
    assert "ran here already" in cli("migrate").expect(1).output
    assert db.column("SELECT cents FROM accounts") == [500]


def test_a_ledger_is_noticed_in_whatever_case_it_is_named(db, folder, cli):
    name = '"__EFMigrationsHistory"' if db.family == "postgres" else "__EFMigrationsHistory"
    db.execute(f"CREATE TABLE {name} (MigrationId varchar(9))", "CREATE TABLE users (id int)")
    folder.numbered("CREATE TABLE users (id int);")
    assert "ef core's ledger" in cli("migrate").expect(1).output


@sqlite_only
def test_a_first_run_without_any_ledger_loads_none_of_their_readers(db, folder):
    code = (
        "import sqlite3, sys; from sqlmigrate_runner import Migrator;"
        f"Migrator(sqlite3.connect({db.name!r}), {str(folder.numbered(*STEPS))!r}).migrate(); print(*sys.modules)"
    )
    modules = run([sys.executable, "-c", code]).expect(0).stdout
    assert "adopt.check" in modules
    assert "adopt.ledgers" not in modules
