import os
import sqlite3
import zlib

import pytest
import yoyo
from hypothesis import given
from hypothesis import strategies as st
from yoyo.migrations import topological_sort

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.errors import FileError, UsageError
from sqlmigrate_runner.features.adopt.convert import convert
from sqlmigrate_runner.features.adopt.naming import versioned_names
from sqlmigrate_runner.features.adopt.origin import Origin
from sqlmigrate_runner.features.adopt.source import SourceStep
from sqlmigrate_runner.migrations.folder import Folder as Scripts
from sqlmigrate_runner.migrations.version import Version
from sqlmigrate_runner.settings import Settings
from tests.support.project import Folder

SQL = "CREATE TABLE a (id int);\n"
ALONE = "-- sqlmigrate:no-transaction\n"


@pytest.fixture
def run(tmp_path):
    """Imports files, and gives {name: text below the origin} in the runner's order."""

    def run(files, dialect="postgres", **options):
        run.source, run.target = Folder(tmp_path / "old").write(files).path, tmp_path / "new"
        run.result = convert(str(run.source), Settings(dir=str(run.target), dialect=dialect), **options)
        folder = Scripts.read(str(run.target), "utf-8")
        scripts = [*folder.versioned.values(), *folder.repeatable]
        run.origins = [Origin.of(script) for script in scripts]
        return {script.name: "".join(script.chunks()).partition("\n")[2] for script in scripts}

    return run


def each(*names, text=SQL):
    return dict.fromkeys(names, text)


HISTORIES = {
    "flyway": (
        each(
            "V1_2__b.sql",
            "x/V17.1__d.sql",
            "V17__c.sql",
            "V1__a.sql",
            "U1__a.sql",
            "R__v.sql",
            "V18.0.1.2__f.sql",
            "V18.0.1__e.sql",
        ),
        {
            "1_a.sql": "1",
            "1.2_b.sql": "1.2",
            "17_c.sql": "17",
            "17.1_d.sql": "17.1",
            "18.0.1-0_e.sql": "18.0.1",
            "18.0.1-2_f.sql": "18.0.1.2",
            "repeatable/v.sql": "v",
        },
    ),
    "golang-migrate": (
        each("10_b.up.sql", "0002_1.7.0_schema.up.sql", "10_b.down.sql"),
        {"0002__1.7.0_schema.sql": "2", "10_b.sql": "10"},
    ),
    "dbmate": (
        each("10_a.sql", "2_b.sql", text=f"-- migrate:up\n{SQL}-- migrate:down\nDROP TABLE a;"),
        {"10_a.sql": "10", "10.1__2_b.sql": "2"},
    ),
    "goose": (
        each("10_b.sql", "002_a.sql", text=f"-- +goose up\n{SQL}-- +goose Down\nDROP TABLE a;"),
        {"002_a.sql": "2", "10_b.sql": "10"},
    ),
    "diesel": (
        each(
            "00000000000000_a/up.sql",
            "2025-09-19-132648-0000_b/up.sql",
            "2025-09-19-132648-0001_c/up.sql",
            "2025-10-01-000000_d/up.sql",
            "2025-10-01-000000_d/down.sql",
        ),
        {
            "00000000000000_a.sql": "00000000000000",
            "20250919132648_b.sql": "202509191326480000",
            "20250919132648.1_c.sql": "202509191326480001",
            "20251001000000_d.sql": "20251001000000",
        },
    ),
    "prisma": (
        each("0_init/migration.sql", "20240101000000_a/migration.sql", "20240101000000_b/migration.sql"),
        {
            "0_init.sql": "0_init",
            "20240101000000_a.sql": "20240101000000_a",
            "20240101000000.1__20240101000000_b.sql": "20240101000000_b",
        },
    ),
    "sqlx": ({**each("1_a.sql", "2_b.up.sql", "2_b.down.sql"), "../Cargo.toml": ""}, {"1_a.sql": "1", "2_b.sql": "2"}),
    "yoyo": (
        {**each("20200101_02_x-b.sql", "20200101_02_x-b.rollback.sql"), "20200101_01_y-a.sql": f"-- depends:\n{SQL}"},
        {"20200101.01_y-a.sql": "20200101_01_y-a", "20200101.02_x-b.sql": "20200101_02_x-b"},
    ),
    "plain": (
        each("2020-01-10 scale_down.sql", "2020-01-02_1530_b.sql", "9_a.sql", "9_a_down.sql"),
        {
            "9_a.sql": "9_a",
            "20200102153000_b.sql": "2020-01-02_1530_b",
            "20200102153000.1__20200110_scale_down.sql": "2020-01-10 scale_down",
        },
    ),
}


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("tool", HISTORIES)
def test_each_tool_is_recognised_and_keeps_its_order_and_ids(run, tool, saved):
    files, expected = HISTORIES[tool]
    converted = run({name: saved(text) for name, text in files.items()})
    assert list(converted.items()) == [(name, SQL) for name in expected]
    assert [(origin.tool, origin.id) for origin in run.origins] == [(tool, key) for key in expected.values()]
    assert all((run.source / name).read_bytes() == saved(text).encode() for name, text in files.items())


@pytest.mark.parametrize(
    "files",
    [
        {"V1__a.sql": SQL, "V1__a.sql.conf": "executeInTransaction = false"},
        {"1_a.sql": f"-- migrate:up transaction:false\n{SQL}-- migrate:down\n"},
        {"1_a.sql": f"-- +goose NO TRANSACTION\n-- +goose Up\n{SQL}"},
        {"1_a/up.sql": SQL, "1_a/metadata.toml": "run_in_transaction = false"},
        {"1_a.sql": f"-- no-transaction\n{SQL}"},
        {"1_a.sql": f"-- transactional: False\n{SQL}"},
        {"V1__a.sql": f"{SQL}CREATE INDEX CONCURRENTLY i ON a (id);"},
        {"1_a/migration.sql": f"BEGIN;\n{SQL}COMMIT;\nBEGIN;\nDROP TABLE b;\nCOMMIT;"},
    ],
)
def test_a_file_that_was_marked_or_needs_it_gets_the_directive(run, files):
    assert run(files)["1_a.sql"].startswith(ALONE)


def test_a_file_that_just_works_gets_no_directive(run):
    files = {"1_a.sql": f"BEGIN;\n{SQL}COMMIT;\n", "2_b.sql": "CREATE INDEX CONCURRENTLY i ON a (id);\n"}
    assert run(files) == files


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"V1__a.sql": SQL, "V2__b.java": ""}, "V2__b.java"),
        ({"V1__a.sql": SQL, "afterMigrate.sql": SQL}, "afterMigrate.sql: a callback"),
        ({"V1__a.sql": SQL, "v2_b.sql": SQL}, "v2_b.sql"),
        ({"V1__a.sql": SQL, "V2__b.sql": "GRANT x TO ${app};"}, "--placeholder app=VALUE"),
        ({"V1__a.sql": SQL, "V2__b.sql": SQL, "V2__b.sql.conf": "shouldExecute=${env}==dev"}, "shouldExecute"),
        ({"1_a.sql": f"-- +goose Up\n{SQL}", "2_b.go": "", "2_b_test.go": ""}, "2_b.go"),
        ({"1_a.sql": SQL, "2_b.py": "from yoyo import step"}, "2_b.py"),
        ({"1_a.sql": SQL, "2_b.sql": "SELECT 1;\n\\i other.sql\n"}, "2_b.sql"),
        ({"1_a.sql": SQL, "more/2_b.sql": SQL}, "more/2_b.sql"),
    ],
)
def test_what_cannot_be_converted_is_listed_and_fails_unless_left_out(run, tmp_path, files, named):
    with pytest.raises(FileError) as refusal:
        run(files)
    [problem] = refusal.value.details
    assert named in problem
    assert os.listdir(tmp_path) == ["old"]
    first, *rest = run(files, leave_out=True).values()
    assert first == SQL
    assert all(line.startswith("--") for text in rest for line in text.splitlines())
    assert len(run.result.left_out) == 1


def test_flyway_classes_beside_the_resources_are_found(tmp_path):
    java = 'import org.flywaydb.core; class X { v = MigrationVersion.fromVersion("2.5"); }'
    Folder(tmp_path).write({"main/resources/db/V1__a.sql": SQL, "main/java/db/V2_b.java": java})
    with pytest.raises(FileError, match=r"\.\./java/db/V2_b\.java"):
        convert(str(tmp_path / "main/resources/db"), Settings(dir=str(tmp_path / "new")))


def test_flyway_placeholders_are_filled_in_and_the_checksum_is_the_originals(run):
    converted = run({"V1__a.sql": "\ufeffSELECT\r\n '${Who}';\n"}, placeholders={"who": r"\1 é"})
    assert converted == {"1_a.sql": "SELECT\n '\\1 é';\n"}
    assert run.origins[0].checksum % 2**32 == zlib.crc32(b"SELECT '${Who}';")
    assert -(2**31) <= run.origins[0].checksum < 2**31


def test_a_flyway_baseline_file_stands_for_the_earlier_ones(run):
    assert list(run(each("V1__a.sql", "V2__b.sql", "B2__all.sql", "V3__c.sql"))) == ["2_all.sql", "3_c.sql"]


def test_repeatables_keep_flyways_order(run):
    assert list(run(each("R__aB.sql", "z/R__a_b.sql"))) == ["repeatable/1_a_b.sql", "repeatable/2_aB.sql"]


def test_goose_blocks_end_their_statement_and_variables_are_filled_in_only_where_on(run):
    text = (
        "-- +goose Up\n-- +goose StatementBegin\nDO $$ BEGIN END $$ -- x;\n-- +goose StatementEnd\n"
        "-- +goose ENVSUB ON\nSELECT '${A}$A${B:-b}$$';\n-- +goose ENVSUB OFF\nSELECT '$A';\n"
    )
    converted = run({"1_a.sql": text}, placeholders={"A": "a", "B": ""})
    assert converted == {"1_a.sql": "DO $$ BEGIN END $$ -- x;\n;\nSELECT 'aab$';\nSELECT '$A';\n"}


def test_each_part_of_a_dbmate_file_keeps_its_own_transaction(run):
    text = f"-- migrate:up\n{SQL}-- migrate:down\nx;\n-- migrate:up transaction:false\n{SQL}-- migrate:down\n"
    assert run({"1_a.sql": text}) == {"1_a.sql": SQL, "1.1_a.sql": ALONE + SQL}


def test_dependencies_give_the_order_that_yoyo_itself_gives(run):
    needs = {"1.a": "4.d", "2.b": "", "3.c": "1.a 5.e", "4.d": "2.b", "5.e": "", "6.f": ""}
    run({f"{name}.sql": f"-- why\n-- depends: {on}\n{SQL}" for name, on in needs.items()})
    theirs = topological_sort(yoyo.read_migrations(str(run.source)))
    assert [origin.id for origin in run.origins] == [migration.id for migration in theirs]


def test_the_marks_of_two_tools_need_the_user_to_choose(run):
    files = {"1_a.sql": f"-- migrate:up\n{SQL}-- migrate:down\n", "V2__b.sql": SQL}
    with pytest.raises(UsageError, match="flyway, dbmate"):
        run(files)
    assert list(run(files, tool="dbmate", leave_out=True)) == ["1_a.sql"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (each("pg/V1__a.sql", "my/V1.0__a.sql"), "are both '1'"),
        (each("pg/1_a.sql", "my/1_a.sql"), "my, pg"),
        ({"1_a.sql": b"SELECT '\xe9';"}, "1_a.sql:1: this is not UTF-8"),
        ({"a.sql": "-- depends: b\n", "b.sql": "-- depends: a\n"}, "depend on each other"),
        ({"1_a.sql": "-- migrate:up\rSELECT 1;\r-- migrate:down\r"}, "bare carriage return"),
        ({"1_a.sql": SQL, "../new/mine.txt": ""}, "is not empty"),
    ],
)
def test_bad_input_is_refused_even_when_leaving_out(run, files, message):
    with pytest.raises((FileError, UsageError), match=message):
        run(files, leave_out=True)


def test_the_target_may_not_lie_in_the_source(folder):
    with pytest.raises(UsageError, match="inside"):
        convert(str(folder.numbered(SQL)), Settings(dir=str(folder.path / "new")))


def test_the_kind_of_database_is_told_from_the_sql(run):
    run({"1_a.sql": "CREATE TABLE `a` (t text COMMENT 'it\\'s') ENGINE=InnoDB;"}, dialect=None)
    assert run.result.dialect == "mysql"


@given(st.lists(st.tuples(st.lists(st.sampled_from(["0", "1", "02", "10"]), max_size=5), st.text(max_size=8))))
def test_any_numbers_and_descriptions_give_names_in_the_same_order(items):
    steps = [SourceStep("", "", tuple(number), description) for number, description in items]
    versions = [Version.parse(name) for name in versioned_names(steps, [])]
    assert versions == sorted(set(versions))


DROP = "DROP TABLE a;\n"


@pytest.mark.parametrize(
    ("do", "undo"),
    [
        ("1_a", "1_rollback_a"),
        ("1_up_a", "1_down_a"),
        ("1_a", "1_a_downgrade"),
        ("1_add_users", "1_rollback"),
        ("1-a-up", "1-a-DOWN"),
    ],
)
def test_a_plain_undo_file_is_dropped_wherever_its_name_says_so(run, do, undo):
    assert list(run({f"{do}.sql": SQL, f"{undo}.sql": DROP, "2_revert_b.sql": SQL}).values()) == [SQL, SQL]
    assert run.result.undo == [f"{undo}.sql"]


@pytest.mark.parametrize("marker", ["-- {}", "-- {} Migration", "-- +migrate {}", "--- {} ---\r"])
def test_a_plain_undo_section_is_dropped(run, marker):
    up = f"{marker.format('Up')}\n{SQL}"
    [text] = run({"1_a.sql": f"{up}{marker.format('Down')}\n{DROP}"}).values()
    assert text.split() == up.split()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1_create_a.sql": SQL, "1_drop_a_rollback.sql": DROP}, "may be the undo of 1_create_a.sql"),
        ({"1.sql": f"-- !Ups\n{SQL}-- !Downs\n{DROP}"}, "undo section"),
        ({"1.sql": f"{SQL}-- DOWN\n{DROP}"}, "undo section"),
        (each("12-31-2023_a.sql", "01-15-2024_b.sql"), "start with the year"),
        ({"1_a.sql": f"{DROP}-- +goose Up\n{SQL}"}, "before its first annotation"),
        ({"1.a.sql": f"-- depends:\n{SQL}", "_tmp_yoyonewx.sql": DROP}, "yoyo would not run"),
    ],
)
def test_what_might_run_wrongly_is_refused(run, files, cause):
    with pytest.raises(FileError, match=cause):
        run(files)


def test_up_files_without_a_description_are_plain(run):
    assert run({"1.up.sql": SQL, "1.down.sql": DROP}) == {"1.sql": SQL}


def test_transact_sql_is_told_and_keeps_its_transaction(run):
    text = "BEGIN TRY\nBEGIN TRAN;\nCREATE TABLE [dbo].[a] (n int);\nCOMMIT TRAN;\nEND TRY\n"
    text += "BEGIN CATCH\nROLLBACK TRAN;\nTHROW\nEND CATCH\n"
    assert run({"1_a/migration.sql": text}, dialect=None) == {"1_a.sql": text}
    assert run.result.dialect == "sqlserver"


def test_the_reason_for_leaving_a_file_out_shows_no_password(run):
    run({"1_a.sql": SQL, "2_b.sql": "CREATE ROLE app PASSWORD 'hunter2' VALID UNTIL '2030;"}, leave_out=True)
    assert "CREATE ROLE app" in run.result.left_out["2_b.sql"]
    assert "hunter" not in repr(run.result)


def test_a_dump_keeps_the_line_ends_within_its_data(run):
    dump = "--\n-- PostgreSQL database dump\n--\nCREATE TABLE a (t text);\nINSERT INTO a VALUES ('x\r\ny');\n"
    run({"1_a.sql": dump})
    assert run.origins[0].path == "1_a.sql"
    for folder in (run.source, run.target):
        connection = sqlite3.connect(":memory:")
        Migrator(connection, folder).migrate()
        assert connection.execute("SELECT t FROM a").fetchall() == [("x\r\ny",)]


def test_goose_passes_over_go_tests_only(run):
    files = {"1_ab_test.sql": f"-- +goose Up\n{SQL}", "2_b_test.go": ""}
    assert run(files) == {"1_ab_test.sql": SQL}


def test_a_flyway_script_keeps_its_dotted_version(run):
    assert list(run(each("V1__a.sql", "V1.1__b.sh"), leave_out=True)) == ["1_a.sql", "1.1_b.sql"]
