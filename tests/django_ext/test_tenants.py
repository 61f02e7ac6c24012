"""A backend that chooses the schema whenever Django makes a cursor, as django-tenants does."""

import pytest

from tests.support.project import Folder
from tests.support.sites import USERS, DjangoSite

BACKEND = """
    from django.db.backends.postgresql import base

    class DatabaseWrapper(base.DatabaseWrapper):
        tenant = "public"

        def _cursor(self, name=None):
            cursor = super()._cursor(name)
            cursor.execute(f"SET search_path = {self.tenant}, public")
            return cursor
"""
SCRIPT = """
import django
django.setup()
from django.core.management import call_command
from django.db import connection

for asked, migrated in (("t1", "t2"), ("t2", "t1")):
    connection.tenant = asked
    connection.cursor().execute("SELECT 1")
    connection.commit()
    connection.tenant = migrated
    call_command("sqlmigrate_run")
    print(connection.cursor().execute("SELECT to_regclass(%s)::text", [f"{migrated}.users"]).fetchone())
"""


@pytest.mark.on("postgres")
@pytest.mark.parametrize("autocommit", [True, False])
def test_the_files_run_in_the_current_tenant_not_the_last_one_queried(db, tmp_path, autocommit):
    db.execute("CREATE SCHEMA t1", "CREATE SCHEMA t2")
    site = DjangoSite(tmp_path, db, database={**db.django, "ENGINE": "tenants", "AUTOCOMMIT": autocommit}, DIR="sql")
    site.write({"tenants/__init__.py": "", "tenants/base.py": BACKEND})
    Folder(tmp_path / "sql").numbered(USERS)
    assert site.python("-c", SCRIPT).expect(0).stdout.count("('users',)") == 2
