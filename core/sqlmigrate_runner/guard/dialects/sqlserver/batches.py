"""Splits a batch into its statements, which need no semicolons: each begins with a reserved word."""

from __future__ import annotations

from ....sql.parsing import END, Node, Nodes

_STARTS = frozenset(
    "CREATE ALTER DROP INSERT UPDATE DELETE MERGE SELECT TRUNCATE EXEC EXECUTE DECLARE SET IF ELSE WHILE BEGIN END "
    "PRINT RAISERROR THROW RETURN COMMIT ROLLBACK SAVE GRANT REVOKE DENY USE DBCC OPEN FETCH CLOSE DEALLOCATE BREAK "
    "CONTINUE WAITFOR GOTO".split()
)
_OBJECTS = frozenset(
    "TABLE VIEW INDEX PROC PROCEDURE FUNCTION TRIGGER SCHEMA DATABASE TYPE SEQUENCE SYNONYM STATISTICS ROLE USER "
    "LOGIN AUTHORIZATION".split()
)
# After these, a word that could begin a statement goes on with the current one.
_JOINING = frozenset(", FOR OR UNION ALL EXCEPT INTERSECT GRANT REVOKE DENY WITH ROWS".split())
_WHOLE_BATCH = ("PROC", "PROCEDURE", "FUNCTION", "TRIGGER", "VIEW")
_MAIN = frozenset({"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"})


def statements(batch: Nodes) -> list[list[Node]]:
    nodes = _with_sigils(batch)
    head = [node.up for node in nodes[:4] if node.up not in ("OR", "ALTER", "CREATE")]
    if head and nodes[0].up in ("CREATE", "ALTER") and head[0] in _WHOLE_BATCH:
        return [nodes]
    found: list[list[Node]] = [[]]
    seen: set[str] = set()
    cases = 0
    for node, following in zip(nodes, [*nodes[1:], END], strict=False):
        current = found[-1]
        begins = current and node.up in _STARTS and not cases and not _goes_on(current, seen, node.up, following.up)
        if begins or node.up == ";":
            found.append([])
            seen = set()
        if node.up != ";":
            found[-1].append(node)
            seen.add(node.up)
        if node.up == "CASE":
            cases += 1
        elif node.up == "END" and cases:
            cases -= 1
    return [statement for statement in found if statement]


def _goes_on(current: list[Node], seen: set[str], word: str, following: str) -> bool:
    first, previous = current[0].up, current[-1].up
    if "MERGE" in seen or (previous in _JOINING and (previous not in ("ALL", "ROWS") or word in ("SELECT", "FETCH"))):
        return True
    if word in ("ALTER", "DROP"):
        return first == "ALTER" and following not in _OBJECTS
    if word == "IF":
        return following == "EXISTS" and (previous in _OBJECTS or previous in ("COLUMN", "CONSTRAINT"))
    if word == "SET":
        unset = "SET" not in seen and ("UPDATE" in seen or "DATABASE" in seen) and first in ("UPDATE", "WITH", "ALTER")
        return following in ("(", "NULL", "DEFAULT") or (unset and "TABLE" not in seen and "STATISTICS" not in seen)
    if word in ("UPDATE", "DELETE") and previous == "ON" and following in ("CASCADE", "SET", "NO"):
        return True
    if first == "WITH" and word in _MAIN and not seen & _MAIN:
        return True
    return "INSERT" in seen and word in ("SELECT", "EXEC", "EXECUTE") and not seen & {"VALUES", "SELECT", "EXEC"}


def _with_sigils(nodes: Nodes) -> list[Node]:
    """Makes one word of `@name` and of `#name`."""
    joined: list[Node] = []
    for node in nodes:
        last = joined[-1] if joined else END
        if last.text[-1:] in ("@", "#") and last.end == node.start and (node.kind == "word" or node.up in ("@", "#")):
            joined[-1] = Node("word", last.text + node.text, last.start)
        else:
            joined.append(node)
    return joined
