"""The tables and functions in queries, expressions and changes to rows."""

from __future__ import annotations

from ..parsing import Cursor, Nodes
from .findings import Findings
from .values import Beyond, Kind, Name, Role

_MODIFIERS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "PERCENT")
_ON_CONFLICT = ("OR REPLACE", "OR IGNORE", "OR ABORT", "OR FAIL", "OR ROLLBACK")
# After these, INSERT, UPDATE or DELETE names an event or a lock.
_BEFORE_EVENT = frozenset("ON FOR KEY OR OF BEFORE AFTER".split())
_TARGET_OF = {"UPDATE": Role.WRITTEN, "MERGE": Role.WRITTEN, "DELETE": Role.DELETED}
_BEFORE_STATEMENT = frozenset("; BEGIN THEN ELSE LOOP".split())
_ENDS_TABLES = frozenset(
    "; WHERE SET SELECT GROUP ORDER HAVING WINDOW LIMIT UNION EXCEPT INTERSECT RETURNING OUTPUT INTO LOOP".split()
)
# A bracket after one of these holds no arguments.
_NO_FUNCTION = frozenset(
    "ALL AND ANY ARRAY AS BETWEEN BY CASE CAST CHECK CONFLICT DEFAULT DISTINCT ELSE ELSIF EXCEPT EXISTS FILTER IF IN "
    "INCLUDE INDEX INHERITS INTERSECT KEY LIKE NOT ON OR OVER RETURN RETURNING ROW SET SOME THEN UNION UNIQUE "
    "USING VALUE VALUES WHEN WHERE WHILE WITH BINARY BIT CHAR CHARACTER DATETIME DECIMAL ENUM FLOAT INT "
    "NUMERIC NVARCHAR TIMESTAMP TINYINT VARBINARY VARCHAR VARYING".split()
)


def read_query(nodes: Nodes, found: Findings) -> None:
    QueryReader(Cursor(nodes), found).read_all()


class QueryReader:
    """Walks over SQL of any shape, and picks out the clauses that name tables.

    `creates_into` says that SELECT ... INTO makes a table here, and does not fill a variable.
    """

    def __init__(self, cursor: Cursor, found: Findings, *, creates_into: bool = False) -> None:
        self.cursor, self.found, self.creates_into = cursor, found, creates_into
        # The last of SELECT, UPDATE, DELETE and MERGE. Without one, FROM belongs to something like EXTRACT.
        self.verb = ""
        # Within a list of tables, the role of the next one.
        self.listing: Role | None = None
        # Whether a comma comes before another assignment, as it does after SET.
        self.assigning = False

    def read_all(self) -> None:
        while self.cursor:
            self.advance()

    def end_statement(self) -> None:
        self.verb, self.listing, self.assigning = "", None, False

    def advance(self) -> None:
        """Passes over at least one node."""
        cursor = self.cursor
        before, node = cursor.previous(), cursor.next()
        word = "" if before.up == "." else node.up
        if word in _ENDS_TABLES:
            self.listing, self.assigning = None, word == "SET"
        if node.items:
            read_query(node.items, self.found)
        elif word in ("INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE") and self._starts_change(word, before.up):
            self._change(word)
        elif word in ("SELECT", "PERFORM", ";"):
            self.verb = "" if word == ";" else "SELECT"
        elif word == "FROM" and self.verb and (before.up != "DISTINCT" or cursor.previous(3).up == "SELECT"):
            self._from()
        elif word == "USING" and self.verb in ("DELETE", "MERGE") and not self._lists_columns():
            self._table(_TARGET_OF[self.verb])
        elif word in ("JOIN", "STRAIGHT_JOIN") or (word == "," and self.listing):
            self._table(self.listing or Role.READ)
        elif word == "INTO":
            self._into()
        elif word in ("REFERENCES", "TABLE") and before.up != "RETURNS":
            self._one_table(Role.READ)
        elif word == "CASCADE" and before.up not in ("DELETE", "UPDATE"):
            self.found.reaches(Beyond.CASCADE)
        elif word == "UPDATE" and before.up == "KEY":
            self.assigning = True
        elif node.is_name and before.up != ".":
            self._in_expression(before.up, word)

    def _starts_change(self, verb: str, before: str) -> bool:
        following = self.cursor.peek().up
        if following == "(":
            # MySQL can update a join in brackets. The others are functions then.
            return verb == "UPDATE" and before not in _BEFORE_EVENT
        if before == "FOR":
            # MariaDB's SET STATEMENT ... FOR, as opposed to a lock or a policy.
            return not self.verb and following not in ("TO", "USING", "WITH", "AS", ",")
        return before not in _BEFORE_EVENT

    def _change(self, verb: str) -> None:
        cursor = self.cursor
        if cursor.peek().up == "TOP" and cursor.peek(1).up == "(":
            cursor.at += 2
        replaces = cursor.take(*_ON_CONFLICT) == "OR REPLACE" or verb == "REPLACE"
        cursor.take_all(*_MODIFIERS)
        if verb in ("UPDATE", "DELETE"):
            self.verb = verb
            cursor.take("FROM")
            self._table(_TARGET_OF[verb])
            return
        cursor.take("INTO")
        cursor.take("ONLY")
        self.verb, self.listing, self.assigning = verb, None, False
        if name := self.found.optional_name(cursor):
            self.found.add(Kind.TABLE, name, Role.INSERTED)
            if replaces or verb == "MERGE":
                self.found.add(Kind.TABLE, name, Role.WRITTEN)

    def _from(self) -> None:
        # The target of a DELETE, or of an UPDATE in Transact-SQL, may be an alias for any table in the join.
        is_target = self.verb == "DELETE" or (self.verb == "UPDATE" and self.found.is_batch)
        self._table(_TARGET_OF[self.verb] if is_target else Role.READ)

    def _lists_columns(self) -> bool:
        """Whether the USING that was just passed is that of a join."""
        inside = self.cursor.peek().items
        return bool(inside) and all(node.up == "," for node in inside[1::2])

    def _into(self) -> None:
        self.cursor.take("STRICT")
        if self.cursor.peek().up == "NEW":
            for name in self.found.names(self.cursor):
                self._assigned(name)
        elif self.verb == "SELECT" and self.creates_into and self.cursor.peek().up not in ("@", "OUTFILE", "DUMPFILE"):
            self.cursor.take_all("TEMPORARY", "TEMP", "UNLOGGED", "TABLE")
            name = self.found.name(self.cursor)
            self.found.add(Kind.TABLE, name, Role.CREATED)
            self.found.add(Kind.TABLE, name, Role.INSERTED)
        elif self.verb != "SELECT" and self.found.is_batch:
            self._one_table(Role.INSERTED)

    def _table(self, role: Role) -> None:
        """One item in a list of tables: a name, a function, or a join or query in brackets."""
        cursor = self.cursor
        self.listing = role
        cursor.take_all("ONLY", "LATERAL")
        if inside := cursor.bracket():
            inner = QueryReader(Cursor(inside), self.found)
            if inside[0].up not in ("SELECT", "WITH", "VALUES", "TABLE"):
                inner._table(role)
            inner.read_all()
        elif name := self.found.optional_name(cursor):
            if role is Role.READ and cursor.peek().up == "(":
                self.found.add_call(name, cursor.peek().items)
            else:
                self.found.add(Kind.TABLE, name, role)

    def _one_table(self, role: Role) -> None:
        if name := self.found.optional_name(self.cursor):
            self.found.add(Kind.TABLE, name, role)

    def _in_expression(self, before: str, word: str) -> None:
        """Notes the name that was just passed, if it is called or assigned to."""
        cursor = self.cursor
        if cursor.peek().up not in ("(", ".", "=", ":="):
            return
        cursor.at -= 1
        name = self.found.name(cursor)
        if cursor.peek().up == "(" and word not in _NO_FUNCTION and before not in ("::", "KEY", "INDEX"):
            self.found.add_call(name, cursor.peek().items)
        elif cursor.peek().up in ("=", ":="):
            in_list = self.assigning and before in ("SET", "UPDATE", ",")
            if in_list or (word == "NEW" and before in _BEFORE_STATEMENT):
                self._assigned(name)

    def _assigned(self, target: Name) -> None:
        """Outside a change to rows, anything but a column of a trigger's new row is a variable or a setting."""
        row = Name(target.schema, text=target.text.rpartition(".")[0]) if target.schema else None
        if self.verb not in ("", "SELECT") or (row and row.lower == "new"):
            self.found.add(Kind.COLUMN, target._replace(schema=None), Role.WRITTEN, row)
