"""Finds the statements in a text, in its blocks and in its strings, and hands each to the reader for its verb."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from ..parsing import Cursor, Node, Nodes, parse, separated, walk
from . import ddl
from .findings import Findings
from .queries import QueryReader, read_query
from .strings import templates
from .values import ROUTINES, Beyond, Kind, Name, Role, When

_DEEPEST_STRING = 5
# These may start a statement anywhere. Other verbs are common as names, so outside code they count only at the start.
_RESERVED = frozenset("CREATE ALTER DROP GRANT REVOKE".split())
_BEFORE_NAME = frozenset(". , = @ SELECT SET WHERE AND OR BY FROM JOIN INTO".split())
_MAINTENANCE = frozenset("ANALYZE ANALYSE VACUUM REINDEX CLUSTER OPTIMIZE REPAIR CHECK CHECKSUM LOCK FLUSH".split())
_MAINTENANCE_OPTIONS = ("FULL", "FREEZE", "VERBOSE", "ANALYZE", "LOCAL", "NO_WRITE_TO_BINLOG", "CONCURRENTLY")
_KNOWN = frozenset(
    "( SELECT WITH VALUES TABLE INSERT REPLACE UPDATE DELETE MERGE TRUNCATE COPY LOAD REFRESH RENAME COMMENT DENY DO "
    "CALL EXEC EXECUTE PREPARE DEALLOCATE SET RESET SHOW PRAGMA USE EXPLAIN DESCRIBE DESC UNLOCK NOTIFY LISTEN "
    "UNLISTEN BEGIN START COMMIT END ROLLBACK ABORT SAVEPOINT SAVE RELEASE CHECKPOINT".split()
).union(_RESERVED, _MAINTENANCE)
_KNOWN_IN_CODE = _KNOWN.union(
    "< DECLARE IF ELSE ELSIF ELSEIF CASE WHEN LOOP WHILE FOR FOREACH REPEAT UNTIL EXIT CONTINUE LEAVE ITERATE RETURN "
    "RAISE ASSERT SIGNAL RESIGNAL EXCEPTION PERFORM NULL GET OPEN FETCH MOVE CLOSE PRINT THROW RAISERROR".split()
)
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys("'\"\\()[]", " "))
# In code, these are not understood wherever they stand.
_FAR_REACHING = ("IMPORT FOREIGN", "REASSIGN OWNED", "DBCC", "RUNSCRIPT")


class TextReader:
    """Reads one text. `depth` counts the strings that it lies within."""

    def __init__(self, found: Findings, depth: int = 0) -> None:
        self.found, self.depth = found, depth
        # The strings that were read as code already.
        self.done: set[Node] = set()

    def read(self, text: str, *, is_code: bool = False) -> None:
        """`is_code` is for the body of a block or routine, in which statements follow words such as THEN."""
        nodes = parse(text, self.found.syntax, lenient=True)
        is_code = is_code or self.found.is_batch or _is_block(nodes)
        self._check_verbs(nodes, is_code)
        self._statements(nodes, is_code)
        if is_code or _may_pass_on_sql(nodes):
            self._strings(nodes)

    def _check_verbs(self, nodes: Nodes, is_code: bool) -> None:
        if not is_code:
            if nodes and nodes[0].up not in _KNOWN:
                self.found.reaches(Beyond.UNKNOWN)
            return
        declaring = False
        for statement in separated(nodes, ";"):
            words = {node.up for node in statement}
            is_assignment_or_label = Cursor(statement).peek(1).up in (":=", "=", ":", ".", "[")
            if not (declaring or is_assignment_or_label or statement[0].up in _KNOWN_IN_CODE):
                self.found.reaches(Beyond.UNKNOWN)
            # PL/pgSQL has one DECLARE for a whole section.
            declaring = (declaring or "DECLARE" in words) and "BEGIN" not in words and self.found.syntax.dollar_quotes

    def _statements(self, nodes: Nodes, is_code: bool) -> None:
        cursor = Cursor(nodes)
        queries = QueryReader(cursor, self.found, creates_into=self.found.is_batch or not is_code)
        while cursor:
            before, word = cursor.previous().up, cursor.peek().up
            if word in _RESERVED:
                may_start = before != "."
            elif is_code:
                may_start = before not in _BEFORE_NAME
            else:
                may_start = cursor.at == 0 or before in (";", "FOR")
            if may_start and (self._definition(cursor) or self._command(cursor) or self._code(cursor)):
                queries.end_statement()
            else:
                queries.advance()

    def _definition(self, cursor: Cursor) -> bool:
        found, is_first = self.found, cursor.at == 0
        if _is_clause(cursor):
            return False
        verb = cursor.take("CREATE", "ALTER", "DROP", "RENAME", "GRANT", "REVOKE", "DENY", "COMMENT ON")
        if verb in ("CREATE", "ALTER"):
            kind = ddl.read_create(cursor, found) if verb == "CREATE" else ddl.read_alter(cursor, found)
            # Within a body, another body needs no care of its own.
            if kind and found.when is not When.LATER:
                self._body(self._take_body(cursor, kind, is_first), kind)
        elif verb == "DROP":
            ddl.read_drop(cursor, found)
        elif verb == "RENAME":
            ddl.read_rename(cursor, found)
        elif verb == "COMMENT ON":
            ddl.read_comment(cursor, found)
        elif verb:
            ddl.read_privileges(cursor, Role.GRANTED if verb == "GRANT" else Role.REVOKED, found)
        return verb is not None

    def _take_body(self, cursor: Cursor, kind: Kind, is_first: bool) -> Nodes:
        """Only in the first statement of a text can a body be known to go on past semicolons."""
        if is_first and (self.found.is_batch or any(node.up == "END" for node in cursor.nodes[-3:])):
            return cursor.rest()
        # Within CREATE SCHEMA, the next statement follows a view directly.
        return cursor.until((";", "CREATE", "GRANT") if kind is Kind.VIEW else (";",))

    def _body(self, nodes: Nodes, kind: Kind) -> None:
        with self.found.in_body():
            if kind in (Kind.VIEW, Kind.POLICY):
                read_query(nodes, self.found)
                return
            cursor = Cursor(nodes)
            cursor.until(("AS",))
            if kind in ROUTINES and cursor.take("AS") and cursor.peek().kind == "string":
                self._run_string(cursor.next(), _language(nodes))
            self._statements(nodes, is_code=True)
            self._strings(nodes)

    def _command(self, cursor: Cursor) -> bool:
        found = self.found
        if cursor.peek().up == "TRUNCATE" and cursor.peek(1).up != "(":
            cursor.take_all("TRUNCATE", "TABLE")
            for name in found.names(cursor):
                found.add(Kind.TABLE, name, Role.DELETED)
        elif cursor.take("REFRESH MATERIALIZED VIEW"):
            cursor.take("CONCURRENTLY")
            found.add(Kind.VIEW, found.name(cursor), Role.WRITTEN)
        elif cursor.take("LOAD DATA", "LOAD XML"):
            cursor.until(("INTO", ";"))
            cursor.take("INTO TABLE")
            found.add(Kind.TABLE, found.name(cursor), Role.INSERTED)
        elif cursor.take("COPY"):
            if source := found.optional_name(cursor):
                cursor.bracket()
                found.add(Kind.TABLE, source, Role.READ if cursor.take("TO") else Role.INSERTED)
        elif cursor.peek().up in _MAINTENANCE and cursor.previous().up not in ("WITH", "EXPLAIN"):
            self._maintenance(cursor)
        elif cursor.take("ENABLE TRIGGER", "DISABLE TRIGGER"):
            triggers = list(found.names(cursor))
            table = found.name(cursor) if cursor.take("ON") else None
            for trigger in triggers:
                found.add(Kind.TRIGGER, trigger, Role.ALTERED, table)
        elif cursor.take("PRAGMA"):
            if found.name(cursor).lower == "writable_schema":
                found.reaches(Beyond.UNKNOWN)
        elif cursor.take(*_FAR_REACHING):
            found.reaches(Beyond.UNKNOWN)
        else:
            return False
        return True

    def _maintenance(self, cursor: Cursor) -> None:
        # A repair may throw rows away.
        role = Role.WRITTEN if cursor.next().up == "REPAIR" else Role.MAINTAINED
        cursor.bracket()
        cursor.take_all(*_MAINTENANCE_OPTIONS)
        word = cursor.take("TABLES", "TABLE", "INDEX", "SCHEMA", "DATABASE", "SYSTEM")
        cursor.take("CONCURRENTLY")
        # MariaDB's ANALYZE may stand before a statement, which it runs.
        if word in ("SCHEMA", "DATABASE", "SYSTEM") or cursor.peek().up in ("FORMAT", "UPDATE", "DELETE"):
            return
        cursor.take("ONLY")
        while name := self.found.optional_name(cursor):
            self.found.add(Kind.INDEX if word == "INDEX" else Kind.TABLE, name, role)
            cursor.bracket()
            cursor.take_all("READ", "WRITE", "LOCAL")
            if not cursor.take(","):
                return

    def _code(self, cursor: Cursor) -> bool:
        """The statements that run other code."""
        found = self.found
        if cursor.peek().up == "DO" and found.syntax.dollar_quotes and cursor.peek(1).up in ("", "LANGUAGE"):
            nodes = cursor.until((";",))
            for before, node in pairwise(nodes):
                if node.kind == "string" and before.up != "LANGUAGE":
                    self._run_string(node, _language(nodes))
        elif cursor.take("EXECUTE FUNCTION", "EXECUTE PROCEDURE"):
            found.add_call(found.name(cursor))
        elif cursor.take("PREPARE"):
            with found.in_body():
                read_query(cursor.until((";",))[1:], found)
        elif cursor.take("EXECUTE AS", "EXEC AS"):
            pass
        elif cursor.take("CALL"):
            self._call(found.name(cursor))
        elif cursor.take("EXECUTE IMMEDIATE", "EXECUTE", "EXEC"):
            self._execute(cursor)
        else:
            return False
        return True

    def _call(self, procedure: Name) -> None:
        self.found.add(Kind.PROCEDURE, procedure, Role.CALLED)
        self.found.reaches(Beyond.PROCEDURE)

    def _execute(self, cursor: Cursor) -> None:
        if self.found.is_batch:
            if cursor.peek().up == "@" and cursor.peek(2).up == "=":
                cursor.at += 3
            procedure = self.found.optional_name(cursor)
            if procedure and procedure.lower != "sp_executesql":
                self._call(procedure)
                return
        argument = Cursor(cursor.peek().items) if cursor.peek().up == "(" else cursor
        following = argument.peek(1)
        if argument.peek().kind == "string" and following.up not in ("||", "+") and following.kind != "string":
            self._run_string(argument.next())
        else:
            self.found.reaches(Beyond.DYNAMIC)

    def _run_string(self, string: Node, language: str = "sql") -> None:
        if language not in ("sql", "plpgsql") or self.depth == _DEEPEST_STRING:
            self.found.reaches(Beyond.UNKNOWN)
            # Another language has other quotes, so SQL may stand anywhere in it.
            self._guess([string.value.translate(_WITHOUT_QUOTES)])
            return
        self.done.add(string)
        TextReader(self.found, self.depth + 1).read(string.value, is_code=language == "plpgsql")

    def _strings(self, nodes: Nodes) -> None:
        self._guess(templates(nodes, self.done))
        self.done.update(node for node in walk(nodes) if node.kind == "string")

    def _guess(self, texts: Iterable[str]) -> None:
        """Notes what these would name if they were SQL. That one is not understood means nothing."""
        if self.depth < _DEEPEST_STRING:
            inner = Findings(self.found.syntax, max(self.found.when, When.PERHAPS), is_template=True)
            for text in texts:
                TextReader(inner, self.depth + 1).read(text, is_code=True)
            self.found.mentions += inner.mentions


def _is_clause(cursor: Cursor) -> bool:
    """Whether the next word starts no statement, as in SHOW CREATE, WITH GRANT OPTION and ON COMMIT DROP."""
    before = cursor.previous().up
    return before in ("SHOW", "WITH") or (before == "COMMIT" and cursor.previous(2).up == "ON")


def _is_block(nodes: Nodes) -> bool:
    """Whether it is code without a DO around it, as MariaDB allows and as a catalog holds a routine's body."""
    cursor = Cursor(nodes)
    if cursor.take("BEGIN"):
        return any(node.up == "END" for node in nodes)
    return cursor.peek(1).up == ":" or cursor.peek().up in ("DECLARE", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR")


def _may_pass_on_sql(nodes: Nodes) -> bool:
    if not nodes or nodes[0].up in ("INSERT", "REPLACE"):
        return False
    return nodes[0].up in ("DO", "CALL", "EXEC", "EXECUTE", "PREPARE") or any(node.up == "@" for node in walk(nodes))


def _language(nodes: Nodes) -> str:
    cursor = Cursor(nodes)
    cursor.until(("LANGUAGE",))
    return cursor.peek(1).text.strip("'\"").lower() or "plpgsql"
