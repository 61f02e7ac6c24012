"""A run reads only the tables that concern it."""

import pytest

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.features.drift.witness import Witness

from .support import CLEAN, POSTS, USERS


@pytest.fixture
def read(monkeypatch):
    """The (schema, name) of each table whose definition has been read."""
    tables, tables_in = set(), Witness.tables_in

    def noting(witness, catalog):
        tables.update((table.schema, table.name) for table in catalog.tables)
        return tables_in(witness, catalog)

    monkeypatch.setattr(Witness, "tables_in", noting)
    return tables


def test_a_file_reads_only_the_tables_that_it_can_change(site, read):
    site.migrate(USERS + POSTS + "CREATE TABLE other (id int); CREATE TABLE spare (id int)")
    read.clear()
    site.migrate("ALTER TABLE other ADD x int; DROP TABLE spare; INSERT INTO users (id) VALUES (1)")
    assert {name for _, name in read} == {"other", "spare"}
    assert site.found() == CLEAN


@pytest.mark.on("postgres")
def test_a_tenants_run_and_its_drift_read_no_other_tenant(site, db, folder, read):
    db.execute("CREATE SCHEMA a", "CREATE SCHEMA b")
    site.add(USERS, "DO $$BEGIN EXECUTE 'ALTER TABLE us' || 'ers ADD x int'; END$$", "ALTER TABLE users ADD y int")
    for target in ("2.0.0", "3.0.0"):
        for tenant in "ab":
            read.clear()
            site.migrator = Migrator(db.connect(options=f"-csearch_path={tenant}"), folder)
            site.migrator.migrate(target)
            assert site.found() == CLEAN
            assert read == {(tenant, "users")}
