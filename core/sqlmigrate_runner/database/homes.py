"""Where the runner's tables are, and what its lock covers."""

from __future__ import annotations

from typing import NamedTuple

# Every ending that the stored format gives to a table. They are listed here so that one query finds them all,
# and so that a file is kept away from a table whose feature has not been imported.
SUFFIXES = ("", "_repeatables", "_attempts", "_facts", "_apps", "_backfills", "_schema")


class Home(NamedTuple):
    """A schema and a version table's name. The tables of a home have that name, plus a suffix."""

    schema: str | None
    table: str

    def has_name(self, schema: str | None, name: str) -> bool:
        """Whether this names one of its tables. Without a schema, the name decides."""
        table, name = self.table.lower(), name.lower()
        return name.startswith(table) and name[len(table) :] in SUFFIXES and schema in (None, "", self.schema)


class Homes(NamedTuple):
    """By default, all three are the one that the setting `table` names."""

    # The version table, and all that belongs to one history: attempts, backfills and the expected schema.
    ledger: Home
    # The lock is named after it, so runners with the same one take turns.
    lock: Home
    # The releases, and the owner.
    registry: Home
