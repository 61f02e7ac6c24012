"""An attempt's row holds no value from the file, and a resume still has the session that the file made."""

import base64
import json

import pytest

from sqlmigrate_runner import Migrator, PartlyApplied, StatementError

MYSQL = ("mariadb", "mysql")
SEEN = "CREATE TABLE seen (id int, v text); INSERT INTO seen VALUES (1, 'first');"


def fail(db, folder, done):
    """Returns a function that resumes the file, with the text that is to follow `done`."""
    done = f"-- sqlmigrate:no-transaction\n{done}\nCREATE TABLE committed (v int);\n"
    with pytest.raises(StatementError, match="nowhere"):
        Migrator(db.connect(), folder.numbered(SEEN, done + "DROP TABLE nowhere;")).migrate()
    return lambda rest: Migrator(db.connect(db.drivers[1]), folder.numbered(SEEN, done + rest)).migrate(resume=True)


def seen(db):
    return db.value("SELECT v FROM public.seen" if db.kind == "postgres" else "SELECT v FROM seen")


def is_stored(db, secret):
    row = str(db.rows("SELECT * FROM sqlmigrate_versions_attempts")).lower()
    return any(
        form.lower() in row for form in (secret, secret.encode().hex(), base64.b64encode(secret.encode()).decode())
    )


@pytest.mark.on(*MYSQL)
@pytest.mark.parametrize(
    ("setting", "reading", "secret"),
    [
        ("SET @password = 'hunter2-pw'", "@password", "hunter2-pw"),
        ("SET @pin = 73914628; SET @copy = @pin", "@copy", "73914628"),
        ("SELECT concat('hunter2', '-pw') INTO @password", "@password", "hunter2-pw"),
        ("SET time_zone = '+03:21'", "@@time_zone", "+03:21"),
    ],
)
def test_a_value_is_not_stored_and_comes_back_on_mysql(db, folder, setting, reading, secret):
    resume = fail(db, folder, f"{setting};")
    assert not is_stored(db, secret)
    resume(f"UPDATE seen SET v = {reading};")
    assert seen(db) == secret


@pytest.mark.on("postgres")
@pytest.mark.parametrize(
    "setting",
    [
        "SET app.key = 'hunter2-pw';",
        "SELECT pg_catalog.set_config('app.key', 'hunter2-pw', false);",
        "SET app.key = 'hunter2-pw'; BEGIN; SET app.key = 'undone'; ROLLBACK; BEGIN; SET LOCAL app.key = 'x'; COMMIT;",
    ],
)
def test_a_value_is_not_stored_and_comes_back_on_postgres(db, folder, setting):
    resume = fail(db, folder, setting)
    assert not is_stored(db, "hunter2-pw")
    resume("UPDATE seen SET v = current_setting('app.key');")
    assert seen(db) == "hunter2-pw"


@pytest.mark.on(*MYSQL)
@pytest.mark.parametrize(
    ("setting", "use"),
    [
        ("SET @v = (SELECT v FROM seen);", "UPDATE seen SET v = @v;"),
        ("SET @v = UUID(); SET @sql = 'UPDATE seen SET v = @v';", "PREPARE s FROM @sql; EXECUTE s;"),
        ("SET @v = (SELECT v FROM seen WHERE v = 'second'), @other = 'x';", "UPDATE seen SET v = @v;"),
        (
            "SET @v = UUID(); CREATE TRIGGER t BEFORE UPDATE ON seen FOR EACH ROW SET NEW.v = @v;",
            "UPDATE seen SET id = 2;",
        ),
    ],
)
def test_a_variable_that_would_come_back_changed_is_refused_until_it_is_set(db, folder, setting, use):
    resume = fail(db, folder, f"{setting} UPDATE seen SET v = 'second';")
    with pytest.raises(PartlyApplied, match="may need @v"):
        resume(use)
    resume(f"SET @v = 'told'; {use}")
    assert seen(db) == "told"


@pytest.mark.on(*MYSQL)
def test_sql_that_was_built_and_has_run_is_not_needed_again(db, folder):
    build = "SET @sql = (SELECT group_concat('UPDATE seen SET id = id + 1') FROM seen); PREPARE s FROM @sql;"
    resume = fail(db, folder, f"{build} EXECUTE s;")
    with pytest.raises(PartlyApplied, match="may need @sql"):
        resume("EXECUTE s;")
    resume(f"DEALLOCATE PREPARE s; {build} EXECUTE s;")
    assert db.value("SELECT id FROM seen") == 3


@pytest.mark.on("postgres")
def test_a_setting_made_by_code_is_refused_until_it_is_set(db, folder):
    resume = fail(db, folder, "DO $$ BEGIN SET TIME ZONE 'Asia/Tokyo'; END $$;")
    use = "UPDATE seen SET v = now()::timetz(0)::text;"
    with pytest.raises(PartlyApplied, match="may need TimeZone"):
        resume(use)
    resume(f"SET TIME ZONE 'Asia/Tokyo'; {use}")
    assert seen(db).endswith("+09")


@pytest.mark.on("postgres", *MYSQL)
def test_a_row_of_the_first_release_resumes_with_its_stored_values(db, folder):
    if db.kind == "postgres":
        setting, reading, stored = "SET app.key = 'text';", "current_setting('app.key')", {"app.key": "stored"}
    else:
        setting, reading = "SET @v = 'text', time_zone = '+01:00';", "if(@@time_zone = '+03:00', @v, NULL)"
        variables = {"v": ["utf8mb4_general_ci", b"stored".hex()]}
        stored = {"id": 0, "variables": variables, "settings": {"time_zone": "+03:00"}}
    resume = fail(db, folder, setting)
    db.execute(f"UPDATE sqlmigrate_versions_attempts SET saved_state = '{json.dumps({'session': stored})}'")
    resume(f"UPDATE seen SET v = {reading};")
    assert seen(db) == "stored"
