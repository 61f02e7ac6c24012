"""What is hidden of SQL and of other text, without a server."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlmigrate_runner.database.parts import language_of
from sqlmigrate_runner.database.plugins import dialect_class
from sqlmigrate_runner.errors import FileError
from sqlmigrate_runner.masking import mask_passwords, safe_message
from sqlmigrate_runner.sql.lexer import split
from sqlmigrate_runner.sql.secrets import _SENSITIVE, Secrets, mask_sql, may_hold_secret

SYNTAXES = {name: language_of(dialect_class(name)).syntax for name in ("postgres", "mysql", "sqlite", "sqlserver")}
QUOTINGS = {
    "postgres": ["'{}'", "E'{}'", "U&'{}'", "$${}$$", "$p${}$p$", "'x'\n'{}'"],
    "mysql": ["'{}'", '"{}"', "_utf8mb4'{}'", "'x' '{}'"],
    "sqlite": ["'{}'"],
    "sqlserver": ["'{}'", "N'{}'"],
}
STATEMENTS = [
    "CREATE ROLE app LOGIN PASSWORD {}",
    "CREATE USER app PASWORD {} VALID UNTIL '2030-01-01'",
    "ALTER USER app IDENTIFIED WITH caching_sha2_password AS {}",
    "ALTER LOGIN app WITH PASSWORD = 'a' OLD_PASSWORD = {}",
    "SET PASSWORD FOR app = {}",
    "SET @db_pass = {}",
    "SET @stripe_key := {}",
    "SELECT set_config( 'app.secret' , {} , false )",
    "SELECT {} INTO @apiToken",
    "CHANGE REPLICATION SOURCE TO SOURCE_PASSWORD = {}",
    "CREATE USER MAPPING FOR app SERVER s OPTIONS ( user 'app' , password {} )",
    "CREATE SUBSCRIPTION s CONNECTION {} PUBLICATION p",
    "SELECT dblink_exec( {} , 'CHECKPOINT' )",
    "INSERT INTO users ( name , password ) VALUES ( 'a' , 'b' ) , ( 'c' , {} )",
    "UPDATE users SET hash = crypt( {} , gen_salt( 'bf' ) )",
    "CREATE TABLE t ( a int , api_key text DEFAULT {} )",
    "CREATE TABLE t ( a int ) ENGINE = FEDERATED , CONNECTION = {}",
    "EXEC sp_addlinkedsrvlogin 'far' , 'false' , NULL , 'app' , {}",
    "PRAGMA key = {}",
]


@st.composite
def statements_with_a_secret(draw):
    """The secret's letters are Q and Z, which nothing else here has."""
    dialect = draw(st.sampled_from(list(SYNTAXES)))
    parts = draw(st.lists(st.sampled_from(["Q", "ZQ", " ", "\n", ";", "--", "/*", "''", "@", "=", "(", "é"])))
    literal = draw(st.sampled_from(QUOTINGS[dialect])).format("".join(["QZ", *parts, "ZQZ"]))
    gaps = st.sampled_from([" ", "\n", "\t\n  ", " /* a */ ", " -- it's b\n"])
    words = draw(st.sampled_from(STATEMENTS)).replace("Q", "q").split()
    text = "".join(draw(st.sampled_from([word, word.lower()])) + draw(gaps) for word in words)
    return dialect, text.format(literal)


@settings(max_examples=150)
@given(statements_with_a_secret(), st.data())
def test_no_place_in_a_file_shows_a_secret(case, data):
    dialect, text = case
    for statement in split([f"SELECT 1; {text}; SELECT 2"], SYNTAXES[dialect], "1.sql"):
        masked = statement.masked()
        assert not {"Q", "Z"} & set(masked)
        assert all(shown in (written, "*") for shown, written in zip(masked, statement.text, strict=True))
        offset = data.draw(st.integers(0, len(masked)))
        assert not {"Q", "Z"} & set(statement.place("1.sql", offset).source)


@settings(max_examples=150)
@given(statements_with_a_secret(), st.data())
def test_no_echo_of_a_statement_shows_its_secret(case, data):
    dialect, text = case
    start = data.draw(st.sampled_from([token.offset for token in SYNTAXES[dialect].tokens(text)]))
    echo = text[start : start + data.draw(st.integers(1, 80))]
    shown = Secrets(split([text], SYNTAXES[dialect], "1.sql")).hide_in(f"syntax error near '{echo}' at line 1")
    assert shown.startswith("syntax error near")
    assert not {"Q", "Z"} & set(shown)


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", 'CREATE ROLE app PASSWORD "QZ QZ"'),
        ("postgres", "CREATE USR app PASSWORD Q@Z-1Q"),
        ("postgres", "CREATE ROLE app PASSWORD ‘QZ QZ’"),
        ("postgres", "CREATE ROLE app PASSWORD 'QZ'Q Z'QZ'"),
        ("postgres", "CREATE ROLE app PASSWORD\n'QZ'Q QZ';\nSELECT 1;"),
        ("postgres", "SELECT 'a;\nCREATE ROLE app PASSWORD 'QZ QZ';"),
        ("postgres", "SET app.secret TO QZ"),
        ("postgres", "ALTER USER app IDENTIFIED WITH a AS $$QZ$$"),
        ("postgres", "ALTER DATABASE d SET app.secret = QZ"),
        ("postgres", "DO $$ DECLARE p text := 'QZ'; BEGIN EXECUTE format('ALTER ROLE a PASSWORD %L', p); END $$"),
        ("postgres", "DO 'BEGIN CREATE ROLE a PASSWORD ''QZ''; END'"),
        ("postgres", "SELECT f('host=h password=QZ'), g('postgres://u:Q@Z/Q@h/d'), h('u:QZ@tcp(h:1)/d')"),
        ("postgres", "SELECT 1 -- was: PASSWORD 'QZ'\n+ 1"),
        ("postgres", "\\connect postgres://u:QZ@h/d"),
        ("postgres", "\\set pw 'QZ'"),
        ("mysql", "CREATE USER app IDENTIFIED BY `QZ`"),
        ("mysql", "/*!50001 SET @password = 'Q\\'Z' */"),
        ("mysql", "ALTER USER app IDENTIFIED BY RANDOM PASSWORD REPLACE 'QZ'"),
        ("sqlite", 'INSERT INTO users (password) VALUES ("QZ")'),
        ("sqlserver", "CREATE LOGIN app WITH PASSWORD = [QZ]"),
    ],
)
def test_a_secret_is_hidden_however_it_is_quoted(dialect, text):
    try:
        shown = " ".join(statement.masked() for statement in split([text], SYNTAXES[dialect], "1.sql"))
    except FileError as error:
        shown = str(error).replace("SQL", "")
    assert "*" in shown
    assert not {"Q", "Z"} & set(shown)


@pytest.mark.parametrize(
    "text",
    [
        "CREATE TABLE users (id int, password varchar(128) NOT NULL, state text DEFAULT 'new', \"b\" int)",
        "ALTER TABLE users ADD COLUMN password text",
        "CREATE TABLE users (password text, secret bytea)",
        "CREATE TYPE login AS (password text)",
        "CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN n := m; NEW.password := hashed; RETURN NEW; END $$",
        "UPDATE users SET password = old_password, token=NULL WHERE id = 12",
        "INSERT INTO staff VALUES ('secretary', 'https://example.com:8080/a', 'a@example.com', '12:00')",
        "CREATE ROLE reader NOLOGIN IN ROLE staff",
        "DO $$ BEGIN IF EXISTS (SELECT FROM u WHERE password IS NULL) THEN RAISE 'fill them first'; END IF; END $$",
    ],
)
def test_what_is_no_secret_stays_readable(text):
    assert mask_sql(text, SYNTAXES["postgres"]) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/srv/postgres:/u:p@s/s@h/d is gone", "/srv/postgres:/u:*****@h/d is gone"),
        ("mysql://u:a b@h/d", "mysql://u:***@h/d"),
        ("postgres://h/d?password=ab&x=1", "postgres://h/d?password=**&x=1"),
        ("Server=h;Pwd=a b;User Id=u", "Server=h;Pwd=***;User Id=u"),
        ("host=h password = 'a b' user=u", "host=h password = '***' user=u"),
        ('column "password" of relation "users"', 'column "password" of relation "users"'),
    ],
)
def test_connection_strings_are_masked_in_any_text(text, shown):
    assert mask_passwords(text) == shown


@pytest.mark.parametrize(
    "unit",
    [" ", "password", "password=", "pwd '", "://a:", "a:@", "\\'", "[", "$a", "DO $$", "set ", "'a'a ", "\n", "a"],
)
def test_masking_takes_linear_time(unit):
    def seconds(length):
        text, started = "password " + unit * (length // len(unit)) + "@", time.process_time()
        for dialect in ("postgres", "mysql", "sqlite"):
            mask_sql(text, SYNTAXES[dialect])
        safe_message(text)
        return time.process_time() - started

    # A second try allows for a garbage collection in the first.
    assert any(seconds(24_000) < 24 * seconds(3_000) + 0.05 for _ in range(2))


@settings(max_examples=300, deadline=None)
@given(st.from_regex(_SENSITIVE.pattern.replace("++", "+").replace(r"\b", ""), fullmatch=True))
def test_the_quick_test_for_secrets_passes_over_nothing_sensitive(text):
    assert may_hold_secret(text)


def test_one_secret_among_many_joined_rows_is_hidden():
    rows = ["'a@example.com'", "'postgres://app:hunter2@db/shop'", "'plain'"]
    text = "".join(f"INSERT INTO t VALUES({row});\n" for row in rows)
    [joined] = split([text], SYNTAXES["sqlite"], "dump.sql", join=True)
    assert joined.masked() == joined.text.replace("hunter2", "*******")
