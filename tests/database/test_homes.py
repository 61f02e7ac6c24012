"""A ledger, its lock and its registry of releases each have a home, and two ledgers can share the last two."""

import hashlib

import pytest

from sqlmigrate_runner import Held, LockError, Migrator, Reporter, Settings
from sqlmigrate_runner.database.borrow import borrow
from sqlmigrate_runner.engine.history import Request
from sqlmigrate_runner.features.apps import registry
from sqlmigrate_runner.features.apps.table import Apps
from sqlmigrate_runner.migrations.folder import Folder
from sqlmigrate_runner.migrator import apply_due
from tests.features.backfill.support import register

MAIN = "sqlmigrate_versions"
INVOICES = "CREATE TABLE invoices (id integer NOT NULL PRIMARY KEY, note varchar(9))"
DROP = "-- sqlmigrate:allow drop-column nobody reads it\nALTER TABLE invoices DROP COLUMN note"


def billing(db, table="billing_versions", *, lock_of=MAIN, registry_of=MAIN, **settings):
    settings = Settings.parse({"table": table, **settings})
    return borrow(db.connect(), settings, Reporter(), lock_of=lock_of, registry_of=registry_of)


def migrate(borrowing, folder):
    with borrowing as session:
        _, applied = apply_due(session, Folder.read(str(folder), "utf-8"), Request())
    return [each.version for each in applied]


def test_a_release_that_registered_once_holds_the_files_of_either_ledger(db, folder, tmp_path):
    main = type(folder)(tmp_path / "main")
    Migrator(db.connect(), main.numbered("CREATE TABLE users (id integer)")).migrate()
    assert migrate(billing(db), folder.numbered(INVOICES)) == ["1.0.0"]
    register(db, "41", "invoices", "id", "note")
    with pytest.raises(Held, match="shop, release 41, still maps"):
        migrate(billing(db), folder.numbered(INVOICES, DROP))
    with pytest.raises(Held, match="shop, release 41, still maps"):
        Migrator(db.connect(), main.write({"2.0.0.sql": DROP})).migrate()
    with billing(db) as session:
        registry.retire(session, "shop", "41", ())
    assert migrate(billing(db), folder) == ["2.0.0"]
    assert (db.versions(), db.value("SELECT count(*) FROM billing_versions")) == (["1.0.0"], 2)
    assert "billing_versions_apps" not in db.all_tables()


def test_the_owner_is_kept_with_the_registry(db):
    with billing(db) as session:
        registry.set_owner(session, "shop", None)
    with Migrator(db.connect()).session() as session:
        assert Apps(session).owner() == "shop"


@pytest.mark.parametrize("dialect", [None, "generic"])
def test_ledgers_that_share_a_lock_take_turns(db, folder, dialect):
    folder.numbered(INVOICES)
    with Migrator(db.connect(), dialect=dialect).lock():
        with pytest.raises(LockError):
            migrate(billing(db, dialect=dialect, lock_timeout=0), folder)
        # The registry's home has no say in the lock.
        assert migrate(billing(db, dialect=dialect, lock_timeout=0, lock_of=None), folder) == ["1.0.0"]


@pytest.mark.on("postgres")
def test_a_tenants_ledger_uses_a_registry_in_another_schema(db, folder):
    def tenant():
        shared = f"shared.{MAIN}"
        return billing(db, f"north.{MAIN}", lock_of=shared, registry_of=shared, session_sql="SET search_path = north")

    assert migrate(tenant(), folder.numbered(INVOICES)) == ["1.0.0"]
    with tenant() as session:
        registry.register_unknown(session, "shop", "41")
        assert [table.name for table in session.catalog().tables if MAIN in table.name] == []
    with pytest.raises(Held):
        migrate(tenant(), folder.numbered(INVOICES, "DROP TABLE invoices"))
    assert db.column(f"SELECT schemaname FROM pg_tables WHERE tablename = '{MAIN}_apps'") == ["shared"]


@pytest.mark.on("postgres", "mariadb")
def test_the_lock_keeps_the_name_by_which_every_release_knows_it(db):
    key = int.from_bytes(hashlib.sha256(f'"public"."{MAIN}"'.encode()).digest()[:8], signed=True)
    is_free = {
        "postgres": f"SELECT pg_try_advisory_lock({key})",
        "mariadb": f"SELECT IS_FREE_LOCK('{db.name}.{MAIN}.migration')",
    }
    with Migrator(db.connect()).lock():
        assert not db.value(is_free[db.kind])
    assert db.value(is_free[db.kind])
