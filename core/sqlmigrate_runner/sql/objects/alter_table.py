"""The columns, indexes, constraints and other tables that an ALTER TABLE names."""

from __future__ import annotations

from ..parsing import Cursor, Nodes, separated
from .findings import Findings, take_condition
from .queries import read_query
from .values import Beyond, Kind, Name, Role

_PARTS = {
    "COLUMN": Kind.COLUMN,
    "CONSTRAINT": Kind.CONSTRAINT,
    "FOREIGN KEY": Kind.CONSTRAINT,
    "CHECK": Kind.CONSTRAINT,
    "PRIMARY KEY": Kind.PRIMARY_KEY,
    "INDEX": Kind.INDEX,
    "KEY": Kind.INDEX,
    "PARTITION": Kind.PARTITION,
}
_INDEX_WORDS = ("UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR INDEX", "VECTOR KEY", "INDEX", "KEY")
# Other databases allow these as the names of columns.
_RESERVED_IN_MYSQL = frozenset("FULLTEXT SPATIAL INDEX KEY PARTITION".split())
_VERSIONING = ("SYSTEM VERSIONING", "PERIOD FOR")
# These change no column, index or constraint.
_OPTIONS = frozenset("ALGORITHM AUTO_INCREMENT CLUSTER COMMENT FORCE LOCK OWNER REPLICA RESET ROW_FORMAT SET".split())
_NEXT_IN_BATCH = frozenset(
    "ALTER BEGIN COMMIT CREATE DECLARE DELETE DENY DROP EXEC EXECUTE GRANT IF INSERT MERGE PRINT REVOKE SELECT "
    "TRUNCATE UPDATE".split()
)


def read_actions(cursor: Cursor, table: Name, found: Findings) -> None:
    """Starts after the table's name, and passes over the rest of the statement."""
    cursor.take_all("*", "WITH CHECK", "WITH NOCHECK", "NOWAIT")
    if cursor.take("WAIT") and cursor:
        cursor.next()
    actions = _Actions(table, found)
    for nodes in separated(_rest_of_statement(cursor, found.is_batch)):
        actions.read(Cursor(nodes))


def _rest_of_statement(cursor: Cursor, is_batch: bool) -> Nodes:
    start = cursor.at
    while cursor and cursor.peek().up != ";":
        word, following = cursor.peek().up, cursor.peek(1).up
        if word in ("CREATE", "ALTER", "DROP") and following == "TABLE":
            break
        is_clause = cursor.at == start or cursor.previous().up in ("ON", "COLUMN", "CONSTRAINT")
        if is_batch and word in _NEXT_IN_BATCH and not is_clause:
            break
        cursor.next()
    return cursor.nodes[start : cursor.at]


class _Actions:
    def __init__(self, table: Name, found: Findings) -> None:
        self.table, self.found = table, found
        # In `ADD a int, b int` and `DROP COLUMN a, b`, an item takes these from the one before it.
        self.verb = ""
        self.dropping = Kind.COLUMN

    def read(self, cursor: Cursor) -> None:
        verb = cursor.take("ADD", "DROP", "ALTER", "MODIFY", "CHANGE", "RENAME")
        if verb:
            self.verb, self.dropping = verb, Kind.COLUMN
        elif self.found.is_batch or self.dropping is Kind.PARTITION:
            verb = self.verb
        if verb and cursor.take(*_VERSIONING):
            self.found.reaches(Beyond.OTHER_PARTS)
        elif verb == "ADD":
            self._add(cursor)
        elif verb == "DROP":
            self._drop(cursor)
        elif verb == "ALTER":
            self._alter(cursor)
        elif verb in ("MODIFY", "CHANGE"):
            self._redefine(cursor, renames=verb == "CHANGE")
        elif verb == "RENAME":
            self._rename(cursor)
        else:
            self._other(cursor)
        read_query(cursor.rest(), self.found)

    def _take(self, cursor: Cursor, *phrases: str) -> str | None:
        if cursor.peek().up in _RESERVED_IN_MYSQL and not self.found.syntax.mysql_comments:
            return None
        return cursor.take(*phrases)

    def _note(self, kind: Kind, name: Name, role: Role, *, conditional: bool = False) -> None:
        self.found.add(kind, name, role, self.table, conditional=conditional)

    def _add(self, cursor: Cursor) -> None:
        is_column = cursor.take("COLUMN") is not None
        conditional = take_condition(cursor)
        if several := cursor.bracket():
            for nodes in separated(several):
                item = Cursor(nodes)
                self._add(item)
                read_query(item.rest(), self.found)
        elif not is_column and self._take(cursor, "PARTITION"):
            self._add_partitions(cursor)
        elif is_column or not self._add_constraint(cursor):
            self._note(Kind.COLUMN, self.found.name(cursor), Role.CREATED, conditional=conditional)
            self._inline_constraints(cursor)

    def _add_partitions(self, cursor: Cursor) -> None:
        self.found.reaches(Beyond.OTHER_PARTS)
        take_condition(cursor)
        if cursor.take("PARTITIONS"):
            self._note(Kind.PARTITION, Name(), Role.CREATED)
        for nodes in separated(cursor.bracket() or ()):
            self._note(Kind.PARTITION, self.found.name(Cursor(nodes[1:])), Role.CREATED)

    def _add_constraint(self, cursor: Cursor) -> bool:
        """False if what is added is a column."""
        name, conditional = None, False
        if is_constraint := cursor.take("CONSTRAINT") is not None:
            conditional = take_condition(cursor)
            if cursor.peek().up not in ("PRIMARY", "FOREIGN", "CHECK", "EXCLUDE", "UNIQUE"):
                name = self.found.name(cursor)
        if word := cursor.take("PRIMARY KEY", "FOREIGN KEY", "CHECK"):
            kind = _PARTS[word]
        elif cursor.peek().up == "EXCLUDE" and cursor.peek(1).up in ("(", "USING"):
            kind = Kind.CONSTRAINT
        elif word := self._take(cursor, *_INDEX_WORDS):
            says_index = self._take(cursor, "INDEX", "KEY") or word != "UNIQUE"
            kind = Kind.INDEX if says_index and not is_constraint else Kind.CONSTRAINT
            conditional |= take_condition(cursor)
            if cursor.peek().up not in ("NULLS", "CLUSTERED", "NONCLUSTERED"):
                name = self.found.optional_name(cursor) or name
        elif is_constraint:
            kind = Kind.CONSTRAINT
        else:
            return False
        self._note(kind, name or Name(), Role.CREATED, conditional=conditional)
        if cursor.take("USING INDEX"):
            self.found.reaches(Beyond.OTHER_PARTS)
            self._note(Kind.INDEX, self.found.name(cursor), Role.ALTERED)
        elif word != "CHECK":
            self._key_columns(cursor.ahead())
        return True

    def _key_columns(self, nodes: Nodes) -> None:
        listed = next((node.items for node in nodes if node.up == "("), ())
        for item in separated(listed):
            if name := self.found.optional_name(Cursor(item)):
                self._note(Kind.COLUMN, name, Role.READ)

    def _inline_constraints(self, cursor: Cursor) -> None:
        rest = Cursor(cursor.ahead())
        while rest:
            if rest.next().up == "CONSTRAINT":
                self._note(Kind.CONSTRAINT, self.found.name(rest), Role.CREATED)

    def _drop(self, cursor: Cursor) -> None:
        if word := self._take(cursor, *_PARTS):
            self.dropping = _PARTS[word]
        conditional = take_condition(cursor)
        if self.dropping is not Kind.COLUMN:
            self.found.reaches(Beyond.OTHER_PARTS)
        if self.dropping is Kind.PRIMARY_KEY:
            self._note(Kind.PRIMARY_KEY, Name(), Role.DROPPED)
            return
        for name in self.found.names(Cursor(cursor.bracket() or cursor.ahead())):
            self._note(self.dropping, name, Role.DROPPED, conditional=conditional)

    def _alter(self, cursor: Cursor) -> None:
        kind = _PARTS[self._take(cursor, "COLUMN", "CONSTRAINT", "CHECK", "INDEX") or "COLUMN"]
        take_condition(cursor)
        name = self.found.name(cursor)
        if cursor.take("RENAME TO"):
            self.found.reaches(Beyond.OTHER_PARTS)
            self.found.add_rename(kind, name, self.found.name(cursor), self.table)
            return
        self._note(kind, name, Role.ALTERED)
        if any(node.up == "USING" for node in cursor.nodes):
            self._note(kind, name, Role.WRITTEN)

    def _redefine(self, cursor: Cursor, *, renames: bool) -> None:
        cursor.take("COLUMN")
        take_condition(cursor)
        old = self.found.name(cursor)
        new = self.found.name(cursor) if renames else old
        if old.lower == new.lower:
            self._note(Kind.COLUMN, new, Role.REPLACED)
        else:
            self.found.reaches(Beyond.OTHER_PARTS)
            self.found.add_rename(Kind.COLUMN, old, new, self.table)
        if any(node.up in ("UNIQUE", "CHECK", "REFERENCES") for node in cursor.nodes):
            self._note(Kind.CONSTRAINT, Name(), Role.CREATED)

    def _rename(self, cursor: Cursor) -> None:
        self.found.reaches(Beyond.OTHER_PARTS)
        word = self._take(cursor, "COLUMN", "CONSTRAINT", "INDEX", "KEY", "TO", "AS")
        take_condition(cursor)
        name = self.found.name(cursor)
        if word not in ("TO", "AS") and (cursor.take("TO") or word):
            self.found.add_rename(_PARTS[word or "COLUMN"], name, self.found.name(cursor), self.table)
        else:
            self.found.add_rename(Kind.TABLE, self.table, name)

    def _other(self, cursor: Cursor) -> None:
        found = self.found
        if cursor.take("VALIDATE CONSTRAINT"):
            self._note(Kind.CONSTRAINT, found.name(cursor), Role.ALTERED)
            return
        if cursor.take("SET SCHEMA"):
            found.add_rename(Kind.TABLE, self.table, moved(self.table, found.name(cursor)))
        elif cursor.peek().up in _OPTIONS and not any(node.up.startswith("PARTITION") for node in cursor.nodes):
            return
        elif cursor.take("ATTACH PARTITION", "DETACH PARTITION", "INHERIT", "NO INHERIT"):
            found.add(Kind.TABLE, found.name(cursor), Role.ALTERED)
        elif cursor.take("COALESCE PARTITION"):
            self._note(Kind.PARTITION, Name(), Role.DROPPED)
        elif cursor.take("TRUNCATE PARTITION"):
            found.add(Kind.TABLE, self.table, Role.DELETED)
        elif cursor.take("EXCHANGE PARTITION", "SWITCH"):
            cursor.until(("TABLE", "TO"))
            cursor.take("TABLE", "TO")
            found.add(Kind.TABLE, self.table, Role.WRITTEN)
            found.add(Kind.TABLE, found.name(cursor), Role.WRITTEN)
        elif cursor.take("CONVERT PARTITION", "CONVERT TABLE"):
            self._convert(cursor)
        found.reaches(Beyond.OTHER_PARTS)

    def _convert(self, cursor: Cursor) -> None:
        """MariaDB turns a partition into a table, or a table into a partition."""
        source = self.found.name(cursor)
        if cursor.take("TO TABLE"):
            self.found.add(Kind.TABLE, self.found.name(cursor), Role.CREATED)
        else:
            self.found.add(Kind.TABLE, source, Role.DROPPED)


def moved(name: Name, schema: Name) -> Name:
    return Name(name.name, schema.name, f"{schema.text}.{name.text.rpartition('.')[2]}")
