import os
import pty
import re
import sys

import pytest

from sqlmigrate_runner import UsageError
from sqlmigrate_runner.commands.parsing import command_names
from sqlmigrate_runner.database.url import Url
from tests.support.project import SHELL, finish, run, shell, start

ONE = "CREATE TABLE a (v int);"


def test_a_line_and_a_duration_for_each_file(cli, folder):
    folder.numbered(ONE, "", "")
    assert re.fullmatch(
        r"Applied 1.0.0.sql \(.* m?s\)\nApplied 2.0.0.sql .*\n", cli("migrate", "--to", "2").expect(0).stdout
    )
    assert [each["version"] for each in cli("migrate", "--json").expect(0).json["applied"]] == ["3.0.0"]
    assert cli("migrate").expect(0).stdout == "Nothing to apply.\n"


def test_looking_writes_nothing(cli, db, folder):
    folder.numbered(ONE)
    assert ONE in cli("migrate", "--dry-run").expect(0).stdout
    assert cli("migrate", "--dry-run", "--json").json == {"pending": [{"file": "1.0.0.sql", "sql": ONE}]}
    assert cli("status", "--check", "--json").expect(3).json["files"][0]["state"] == "pending"
    assert not os.path.exists(db.name)
    assert db.all_tables() == set()


@pytest.mark.on("sqlite")
class TestOnSQLite:
    def test_status_and_repair(self, cli, folder):
        folder.numbered(ONE)
        cli("migrate").expect(0)
        assert "1 applied" in cli("status", "--check").expect(0).stdout
        folder.numbered("-- why\n" + ONE)
        assert "edited" in cli("status").expect(1).stdout
        assert "repair" in cli("migrate").expect(1).stderr
        cli("repair", "2").expect(1)
        cli("repair", "1.0.0.sql").expect(0)
        cli("status", "--check").expect(0)

    def test_the_advice_on_drift_keeps_the_change(self, cli, db, folder):
        folder.numbered(ONE)
        cli("migrate").expect(0)
        db.execute(change := "ALTER TABLE a ADD COLUMN note text")
        assert "run `baseline VERSION` and `drift --accept`" in cli("drift").expect(1).stdout
        folder.numbered(ONE, change)
        for words in ("baseline 2", "drift --accept", "migrate", "drift"):
            cli(*words.split()).expect(0)

    def test_an_error_as_text_and_as_json(self, cli, folder):
        folder.numbered(ONE, "\nSELECT nothing FROM a;")
        data = cli("migrate", "--json").expect(1).json
        assert (data["error"]["file"], data["error"]["line"], len(data["applied"])) == ("2.0.0.sql", 2, 1)
        assert re.match(
            r"Error: 2.0.0.sql:2:8: .*\n  2 \| SELECT nothing FROM a\n +\^\n  Next: ", cli("migrate").stderr
        )

    @pytest.mark.parametrize(
        "words",
        ["migrat", "migrate --to 9", "migrate --resume --from-top", "migrate --lock-timeout soon", "status --nope"],
    )
    def test_wrong_usage_exits_with_2(self, cli, words):
        assert "Traceback" not in cli(*words.split()).expect(2).stderr

    def test_settings_come_from_pyproject_the_environment_and_flags(self, db, folder, tmp_path):
        project = tmp_path / "pyproject.toml"
        project.write_bytes(
            b'\xef\xbb\xbf[tool.sqlmigrate-runner]\r\ndir = "sql"\r\ntable = "one"\r\nout-of-order = true'
        )
        options = {"cwd": folder.numbered(ONE), "env": {"DATABASE_URL": db.url}}
        shell("--table", "two", "migrate", **options).expect(0)
        assert {"a", "two"} <= db.all_tables()
        project.write_text('[tool.sqlmigrate-runner]\ntabel = "one"')
        assert "unknown setting 'tabel'" in shell("status", **options).expect(2).stderr

    def test_a_terminal_shows_progress(self, db, folder):
        reader, terminal = pty.openpty()
        process = start([*SHELL, "migrate", "--url", db.url, "--dir", folder.numbered(db.sleep(100))], stderr=terminal)
        assert re.search(rb"1\.0\.0\.sql \(\d+ s\)", os.read(reader, 200))
        process.kill()
        finish(process)
        os.close(reader), os.close(terminal)

    def test_a_start_with_nothing_pending_loads_no_lexer(self, cli, db, folder):
        folder.numbered(ONE)
        cli("migrate").expect(0)
        code = (
            "import sqlite3, sys; from sqlmigrate_runner import Migrator;"
            f"Migrator(sqlite3.connect({db.name!r}), {str(folder)!r}).migrate(); print(*sys.modules)"
        )
        modules = run([sys.executable, "-c", code]).expect(0).stdout
        assert "sqlmigrate_runner.database.ledger" in modules
        assert not re.search(r"lexer|syntax|guard|commands|engine\.check|dataclasses|django|flask", modules)


@pytest.mark.parametrize(
    ("existing", "created"),
    [(None, "1.0.0_add_e_mail.sql"), ("1.9.3_x.sql", "1.10.0_add_e_mail.sql"), ("0007_x.sql", "0008_add_e_mail.sql")],
)
def test_new_follows_the_folders_numbering(folder, existing, created):
    folder.write({existing: ""} if existing else {})
    shell("new", "Add e/mail", "--dir", folder).expect(0)
    assert (folder.path / created).exists()


def test_help_lists_every_command():
    listing = shell("--help").expect(0).stdout
    assert all(f"\n  {name} " in listing for name in command_names())
    usage, _, options = shell("migrate", "--help").expect(0).stdout.partition("\n\n")
    assert "--dry-run" in usage and "--session-sql" not in usage and "--session-sql" in options
    assert shell("help", "migrate").expect(0).stdout.startswith(usage)


def test_the_version_is_shown():
    assert re.fullmatch(r"sqlmigrate-runner \d+\.\d+\S*\n", shell("--version").expect(0).stdout)


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_passwords_are_never_shown(db, folder):
    wrong = db.url.replace(db.password, "wr0ng@p/a#ss")
    for words in (["--url", wrong], ["--uri", wrong], ["--url", wrong.replace("://", ":")], [wrong]):
        result = shell("migrate", "--dir", folder, *words, env={"DATABASE_URL": wrong})
        assert result.returncode in (1, 2)
        assert not re.search("wr0ng|a#ss|Traceback", result.output)


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_urls_with_drivers_sockets_and_tls_options(db, folder):
    rest = db.url.partition("://")[2]
    if db.kind == "postgres":
        urls = [
            f"{scheme}://{rest}?sslmode=disable" for scheme in ("postgres", "postgresql+psycopg2", "postgresql+asyncpg")
        ]
        urls.append(
            f"postgresql://{db.user}@/{db.name}?port={db.server.port}&host={db.value('SHOW unix_socket_directories')}"
        )
    else:
        options = [
            "ssl-mode=" + ("REQUIRED" if db.kind == "mysql" else "DISABLED"),
            "unix_socket=" + db.value("SELECT @@socket"),
        ]
        urls = [f"mysql+{driver}://{rest}?{option}" for driver in ("mysqldb", "pymysql") for option in options]
        urls = [url.replace("127.0.0.1", "localhost") if "socket" in url else url for url in urls]
    for url in urls:
        assert shell("migrate", "--url", url, "--dir", folder).expect(0).stdout == "Nothing to apply.\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://u:p%40ss@h:5/d%20b", ("u", "p@ss", "h", 5, "d b")),
        ("postgres://u@srv:p@s/s#@[::1]/db?options=a@b", ("u@srv", "p@s/s#", "::1", None, "db")),
        ("postgres://u:p@h/db?application_name=a@b", ("u", "p", "h", None, "db")),
        ("postgres://h:5/db?user=u@srv&password=p@ss", (None, None, "h", 5, "db")),
        ("postgres://[::1]/db?password=p@ss", (None, None, "::1", None, "db")),
        ("postgres://u:p@ss?word@h/db?sslmode=require", ("u", "p@ss?word", "h", None, "db")),
        ("postgres://u:12/3?4@h/db", ("u", "12/3?4", "h", None, "db")),
        ("postgres://u:12?a=b@h/db", ("u", "12?a=b", "h", None, "db")),
        ("postgres://u:123/x?a=b@h:5/db", ("u", "123/x?a=b", "h", 5, "db")),
        ("postgres://h:5/db?password=p@ss/word", (None, None, "h", 5, "db")),
        ("postgres://h:5/db?application_name=a@b&sslrootcert=/ca", (None, None, "h", 5, "db")),
        ("postgres://%2Frun%2Fpg/db", (None, None, "/run/pg", None, "db")),
        ("sqlite:////srv/a@b/app.db", (None, None, "", None, "/srv/a@b/app.db")),
        (" sqlite:///app.db\n", (None, None, "", None, "app.db")),
    ],
)
def test_url_spellings(text, expected):
    url = Url.parse(text)
    assert (url.user, url.password, url.host, url.port, url.database) == expected


def test_a_file_url_with_two_slashes_is_explained():
    with pytest.raises(UsageError, match="sqlite:///relative"):
        Url.parse("sqlite://app.db").connect()
