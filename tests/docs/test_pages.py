"""The tutorials and the how-to pages do what they show."""

from pathlib import Path

import pytest

from tests.docs.reader import File, Reader, matches, steps

DOCS = Path(__file__).parents[2] / "docs"

# What a how-to page takes for granted, written as a page itself.
USERS = """
`pyproject.toml`:
```toml
[tool.sqlmigrate-runner]
dir = "sql"
```
`sql/1.0.0_users.sql`:
```sql
CREATE TABLE users (id integer PRIMARY KEY, mail varchar(100), fax varchar(20));
CREATE INDEX users_mail ON users (mail);
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
INSERT INTO users (id, mail) SELECT n, 'User' || n || '@example.com' FROM numbers;
```
```console
$ export DATABASE_URL=sqlite:///app.db
$ sqlmigrate-runner migrate
Applied 1.0.0_users.sql (1 ms)
```
"""
PENDING_FILE = """
`sql/1.1.0_email.sql`:
```sql
ALTER TABLE users ADD COLUMN email varchar(100);
```
"""
TWO_APPS = """
`shop/settings.py`:
```python
SQLMIGRATE_RUNNER = {"default": {"APP": "shop", "ON_STARTUP": "check"}}
```
`billing/app.py`:
```python
db.create_all()
```
```console
$ sqlmigrate-runner apps register shop --owner
...
```
"""
DBMATE = """
`db/migrations/20260105090000_users.sql`:
```sql
-- migrate:up
CREATE TABLE users (id integer PRIMARY KEY);
-- migrate:down
DROP TABLE users;
```
`deploy.sh`:
```sh
dbmate --no-dump-schema up
```
```console
$ export DATABASE_URL=sqlite:app.db
$ sh deploy.sh
...
$ export DATABASE_URL=sqlite:///app.db
```
`db/migrations/20260212143000_email.sql`:
```sql
-- migrate:up
ALTER TABLE users ADD COLUMN email text;
-- migrate:down
ALTER TABLE users DROP COLUMN email;
```
"""
PAGES = {
    "tutorials/django.md": "",
    "tutorials/flask.md": "",
    "how-to/backfill.md": USERS,
    "how-to/deploy.md": USERS + PENDING_FILE,
    "how-to/one-writer.md": USERS + TWO_APPS,
    "how-to/recover.md": USERS,
    "how-to/rename.md": USERS,
    "how-to/share-a-database.md": USERS,
    "how-to/shell.md": "",
    "how-to/switch.md": DBMATE,
}


@pytest.mark.parametrize("name", PAGES)
def test_the_commands_print_what_the_page_shows(name, tmp_path):
    reader = Reader(tmp_path)
    reader.follow(PAGES[name])
    reader.follow((DOCS / name).read_text())


def test_the_deploy_step_finishes_a_backfill_that_holds_a_file(tmp_path):
    reader = Reader(tmp_path)
    reader.follow(USERS)
    [script] = [step for step in steps((DOCS / "how-to/deploy.md").read_text()) if isinstance(step, File)]
    reader.write(script)
    reader.type("sqlmigrate-runner new --rename users.mail:email")
    output = reader.type("sh migrate.sh")
    assert reader.exit_code == 0
    assert matches("...\nApplied 1.3.0_rename_users_mail_to_email_index.sql (1 ms)\n", output) and "Held:" in output


def test_every_tutorial_and_how_to_page_is_followed():
    pages = [*DOCS.glob("tutorials/*.md"), *DOCS.glob("how-to/*.md")]
    assert {page.relative_to(DOCS).as_posix() for page in pages} == set(PAGES)
    assert [page.name for page in pages if "```console\n$ " not in page.read_text()] == []


@pytest.mark.parametrize("commands", ["$ echo 1\n2\n", "$ echo 1\n", "$ false\n", "$ false\n$ true\n"])
def test_a_page_fails_on_other_output_or_an_exit_code_that_it_hides(commands, tmp_path):
    with pytest.raises(AssertionError):
        Reader(tmp_path).follow(f"```console\n{commands}```\n")


def test_only_times_and_left_out_lines_may_differ():
    assert matches("Applied a.sql (2 ms)\n...\nOK\n", "Applied a.sql (1.3 s)\none\ntwo\nOK\n")
    assert not matches("Applied a.sql (2 ms)\n", "Applied b.sql (2 ms)\n")
    assert not matches("...\nOK\n", "OK\nFAILED\n")
