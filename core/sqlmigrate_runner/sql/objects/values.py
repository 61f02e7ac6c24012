"""What is known of the objects that a statement names."""

from __future__ import annotations

from enum import Enum, Flag, IntEnum, auto
from typing import NamedTuple


class Kind(Enum):
    """Where the text cannot tell a table from a view, as in a query, the kind is TABLE."""

    TABLE = auto()
    VIEW = auto()
    INDEX = auto()
    TRIGGER = auto()
    POLICY = auto()
    RULE = auto()
    FUNCTION = auto()
    PROCEDURE = auto()
    EVENT = auto()
    TYPE = auto()
    SEQUENCE = auto()
    SCHEMA = auto()
    DATABASE = auto()
    EXTENSION = auto()
    COLUMN = auto()
    CONSTRAINT = auto()
    PRIMARY_KEY = auto()
    PARTITION = auto()
    # Roles, collations, publications and the like.
    OTHER = auto()


RELATIONS = frozenset({Kind.TABLE, Kind.VIEW})
ROUTINES = frozenset({Kind.FUNCTION, Kind.PROCEDURE})


class Role(Flag):
    """What is done to an object. A mention has one role, and a union of roles selects mentions."""

    CREATED = auto()
    # Defined anew, as by CREATE OR REPLACE or MODIFY COLUMN.
    REPLACED = auto()
    ALTERED = auto()
    DROPPED = auto()
    # Each RENAMED_FROM is directly followed by its RENAMED_TO. A move to another schema counts as a rename.
    RENAMED_FROM = auto()
    RENAMED_TO = auto()
    INSERTED = auto()
    # A table's rows may be updated or otherwise changed, or a column's values are set.
    WRITTEN = auto()
    # Rows are taken out of a table, by DELETE or TRUNCATE.
    DELETED = auto()
    READ = auto()
    CALLED = auto()
    GRANTED = auto()
    REVOKED = auto()
    COMMENTED = auto()
    # Locked, analysed, vacuumed or rebuilt as it was.
    MAINTAINED = auto()


CHANGES_DEFINITION = Role.CREATED | Role.REPLACED | Role.ALTERED | Role.DROPPED | Role.RENAMED_FROM | Role.RENAMED_TO
CHANGES_ROWS = Role.INSERTED | Role.WRITTEN | Role.DELETED


class When(IntEnum):
    # When the statement runs, though perhaps only under a condition.
    NOW = 0
    # It stands in a string that the statement may run as code, or may only print.
    PERHAPS = 1
    # It stands in the body of a routine, trigger or view that the statement only defines.
    LATER = 2


class Beyond(Flag):
    """Why a statement may reach more than it names. What functions, triggers and foreign keys do is not counted."""

    NOTHING = 0
    CASCADE = auto()
    # It runs SQL, or uses a name, that is put together at run time.
    DYNAMIC = auto()
    # It calls a procedure.
    PROCEDURE = auto()
    # It acts on all that a schema, database, extension or owner has.
    CONTENTS = auto()
    # An ALTER TABLE may change parts of its table that it does not name, and that use no column that it names.
    OTHER_PARTS = auto()
    # The statement, or a part of it, is not understood.
    UNKNOWN = auto()


class Name(NamedTuple):
    """`name` and `schema` are without quotes, in the case in which they are written. `text` is the whole as written.

    `name` is empty where the server makes one up, or where it is put together at run time.
    """

    name: str = ""
    schema: str | None = None
    text: str = ""

    @property
    def lower(self) -> str:
        return self.name.lower()


class Mention(NamedTuple):
    """`conditional` stands for IF [NOT] EXISTS.

    `on` is the table of an index, trigger, column or the like. For a column that is assigned to, it is whatever
    qualifies the column there, such as an alias or NEW.
    """

    kind: Kind
    name: Name
    role: Role
    on: Name | None = None
    when: When = When.NOW
    conditional: bool = False


class Objects(NamedTuple):
    """`mentions` are in the order of the text, with those in strings last. `beyond_later` is about the bodies.

    Where the text is ambiguous there is a mention too many: a WITH query may pass for a table, or a type for a call.
    """

    mentions: tuple[Mention, ...]
    beyond: Beyond
    beyond_later: Beyond

    @property
    def subject(self) -> Mention | None:
        """The first mention, which in DDL is what the statement is about."""
        return self.mentions[0] if self.mentions else None

    def having(self, roles: Role, *, until: When = When.LATER) -> list[Mention]:
        """The mentions in any of these roles that take effect no later than `until`."""
        return [mention for mention in self.mentions if mention.role & roles and mention.when <= until]
