"""What a later release of this library might store: one more field in a footprint, and more columns in a table."""

from collections import namedtuple

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.database.upgrades import upgrade
from sqlmigrate_runner.features.apps import footprint
from sqlmigrate_runner.features.apps.table import Apps


class LaterApps(Apps):
    added_columns = {"last_seen": "varchar(32)", "heartbeats": "{number}"}


def upgrade_apps(connection, **settings):
    with Migrator(connection, **settings).locked() as session:
        return upgrade(LaterApps(session))


def later_footprint(monkeypatch):
    """Gives tables and columns one more field each, and returns a footprint of users.id and users.mail with both."""
    for name, field in (("MappedTable", "database"), ("MappedColumn", "collation")):
        today = getattr(footprint, name)
        later = namedtuple(name, [*today._fields, field], defaults=[*today._field_defaults.values(), None])
        monkeypatch.setattr(footprint, name, later)
    columns = footprint.MappedColumn("id"), footprint.MappedColumn("mail", collation="C")
    return footprint.Footprint((footprint.MappedTable("users", columns, database="shop"),))
