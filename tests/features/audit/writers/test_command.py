from tests.support.project import shell


def test_the_table_shows_places_and_shared_databases_without_passwords(folder):
    url = "postgres://app:hunter2@db/shop"
    folder.write({"a/app.py": f"URL = '{url}'\ndb.create_all()", "b/.env": f"DATABASE_URL={url}"})
    lines = [" ".join(line.split()) for line in shell("writers", folder).expect(0).output.splitlines()]
    assert "create_all calls create_all() at start-up a/app.py:2" in lines
    assert lines[-2:] == ["db/shop 2 places a/app.py:1", "b/.env:1"]


def test_a_database_adds_its_ledgers_and_roles_and_is_not_written_to(db, cli, folder):
    db.execute("CREATE TABLE alembic_version (version_num varchar(32))", "INSERT INTO alembic_version VALUES ('a')")
    found = cli("writers", folder, "--json").expect(0).json
    assert [(ledger["tool"], ledger["entries"]) for ledger in found["ledgers"]] == [("alembic", 1)]
    assert (found["ddl_roles"] is None) if db.kind == "sqlite" else db.user in str(found["ddl_roles"])
    assert db.all_tables() == {"alembic_version"}
