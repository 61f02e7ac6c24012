"""SQL Server, from its documentation: what is online depends on the edition."""

from __future__ import annotations

from math import inf

from ....database.dialects.sqlserver.language import SYNTAX
from ....errors import UsageError
from ....schema.catalog import PRIMARY_KEY
from ....sql.parsing import Cursor, Node, Nodes, Unreadable, parse, separated, spell, words
from ...altering import redefine, rename_constraint
from ...definitions import attach, constraint_named, default_of
from ...dropping import drop_constraint, empty, move_table, rename_column
from ...model import INDEX, Column, Constraint, Table
from ...reading import Reading, Rules
from ...statements import read_text
from ...traits import type_entries
from ...types import Type
from . import batches

_YEARS = {10: 2008, 11: 2012, 12: 2014, 13: 2016, 14: 2017, 15: 2019, 16: 2022, 17: 2025}
_EDITIONS = ("standard", "enterprise", "azure", "developer", "evaluation", "express", "web")
_ROW_LIMIT = 8060
_FIXED_BYTES = {"bit": 1, "date": 3, "smalldatetime": 4, "smallmoney": 4, "time": 5, "datetime": 8, "datetime2": 8}
_FIXED_BYTES |= {"money": 8, "rowversion": 8, "datetimeoffset": 10, "uniqueidentifier": 16, "sql_variant": 8016}
_STABLE = """
    getdate getutcdate sysdatetime sysutcdatetime sysdatetimeoffset dateadd datediff isnull iif try_convert suser_sname
    suser_name user_name host_name app_name db_name char nchar varchar nvarchar varbinary decimal numeric datetime2
    rand
"""
_DOCUMENTING = frozenset(f"sp_{verb}extendedproperty" for verb in ("add", "update", "drop")) | {"sp_refreshview"}


class SQLServer(Rules):
    syntax = SYNTAX
    default_schema = "dbo"
    assumed_version = (2019,)
    nulls_are_distinct = False
    named_defaults = True
    index_words = ("INDEX",)
    harmless_statements = frozenset(
        "DECLARE ELSE PRINT RAISERROR THROW RETURN SAVE DENY USE OPEN FETCH CLOSE BREAK CONTINUE WAITFOR GOTO".split()
    )
    rewriting_actions = ("REBUILD",)
    harmless_actions = ("NOCHECK", "CHECK", "ENABLE", "DISABLE", "SET")
    stable_functions = Rules.stable_functions | set(_STABLE.split())
    functions = Rules.functions | stable_functions | {"object_id", "col_length", "scope_identity", "newid", "top"}
    types = {
        **Rules.types,
        "tinyint": Type("integer", "tinyint", 8, unsigned=True),
        **type_entries("decimal", "decimal", 18, "numeric, dec"),
        **{name: Type("text", name, 1) for name in ("varchar", "nvarchar", "nchar")},
        **{name: Type("text", name) for name in ("text", "ntext")},
        **{name: Type("binary", name, 1) for name in ("binary", "varbinary")},
        **{name: Type("time", name, 7) for name in ("datetime2", "datetimeoffset", "time")},
        "sysname": Type("text", "nvarchar", 128),
        **type_entries("other", "rowversion", inf, "timestamp"),
    }

    def __init__(self, version: str | tuple[int, ...] | None = None, edition: str = "standard") -> None:
        super().__init__(version, edition)
        self.year = _YEARS.get(self.version[0], self.version[0])
        said = edition.lower()
        if not any(name in said for name in _EDITIONS):
            raise UsageError(f"unknown edition {edition!r}", hint=f"use one of: {', '.join(_EDITIONS)}")
        old_developer = "developer" in said and "standard" not in said and self.year <= 2022
        self.online = old_developer or any(name in said for name in ("enterprise", "azure", "evaluation"))
        self.safe_ways = {
            "blocking-validation/check": "ALTER TABLE {table} WITH NOCHECK ADD {definition}",
            "blocking-validation/foreign key": "ALTER TABLE {table} WITH NOCHECK ADD {definition}",
        }
        if self.online:
            self.safe_ways |= dict.fromkeys(("blocking-index", "table-rewrite"), "add WITH (ONLINE = ON)")

    def statements(self, nodes: Nodes) -> list[list[Node]]:
        return batches.statements(nodes)

    def actions(self, nodes: Nodes) -> list[list[Node]]:
        """One verb serves a whole list, as in ADD a int, b int and DROP COLUMN a, b."""
        cursor = Cursor(nodes)
        cursor.take("WITH CHECK", "WITH NOCHECK")
        if not (items := separated(cursor.rest())):
            raise cursor.unknown()
        first, *others = items
        if first[0].up not in ("ADD", "DROP"):
            return [first]
        actions = [first]
        for item in others:
            verb = Cursor(actions[-1])
            if verb.next().up == "DROP" and item[0].up not in ("COLUMN", "CONSTRAINT"):
                verb.take_all("COLUMN", "CONSTRAINT", "IF EXISTS")
            actions.append([*verb.nodes[: verb.at], *item])
        return actions

    def routine_source(self, nodes: Nodes) -> str | None:
        cursor = Cursor(nodes)
        cursor.until({"AS"})
        return spell(cursor.rest()[1:])

    def selects_into_tables(self, reading: Reading) -> bool:
        return True

    def clusters(self, kind: str, said: str) -> bool:
        return " CLUSTERED " in said or (kind == PRIMARY_KEY and " NONCLUSTERED " not in said)

    def read(self, reading: Reading, cursor: Cursor) -> bool:
        reading.options = words(cursor.nodes[-2:])
        if cursor.take("IF", "WHILE"):
            reading.depth = reading.depth or 1
        elif cursor.take("ROLLBACK"):
            # In a batch it belongs to a handler, which runs only once the file has failed.
            pass
        elif cursor.take("EXEC", "EXECUTE") or cursor.peek().up == "SP_RENAME":
            self._execute(reading, cursor)
        elif cursor.take("ALTER SCHEMA"):
            space = reading.namespace(self.stored(cursor.name()))
            cursor.take_all("TRANSFER", "OBJECT", "::")
            parts = cursor.qualified()
            move_table(reading, reading.table(parts), *reading.place(space, self.stored(parts[-1])))
        elif cursor.take("ALTER INDEX"):
            cursor.until({"ON"})
            cursor.next()
            table = reading.table(cursor.qualified())
            if cursor.take("REBUILD"):
                reading.report_blocking("blocking-index", table)
            elif cursor.take("DISABLE"):
                raise Unreadable("disabling a clustered index would close the table")
        else:
            return cursor.take("UPDATE STATISTICS") is not None or _is_temporary(cursor.nodes)
        return True

    def _execute(self, reading: Reading, cursor: Cursor) -> None:
        if cursor.peek(1).up == "=":
            cursor.at += 2
        code = cursor.bracket()
        parts = cursor.qualified() if code is None else []
        name = reading.key_of(parts[-1]) if parts else ""
        arguments = separated(cursor.rest())
        if name == "sp_rename":
            self._rename(reading, arguments)
        elif code is not None or name == "sp_executesql":
            pieces = [node for node in code or arguments[0][-1:] if node.up != "+"]
            if any(node.kind != "string" for node in pieces):
                raise Unreadable("it runs SQL that is put together at run time")
            read_text(reading, "".join(node.value for node in pieces))
        elif (procedure := reading.find_object("function", parts)[1]) and procedure.source is not None:
            read_text(reading, procedure.source)
        elif name not in _DOCUMENTING:
            raise Unreadable(f"what the procedure {parts[-1].text} does is not known")

    def _rename(self, reading: Reading, arguments: list[list[Node]]) -> None:
        if any(argument[-1].text.startswith("@") for argument in arguments):
            raise Unreadable("what it renames is in a variable")
        order = ("@objname", "@newname", "@objtype")
        given = {
            argument[0].text.lower() if len(argument) > 2 else key: self.stored(argument[-1])
            for key, argument in zip(order, arguments, strict=False)
        }
        old, new, kind = (given.get(key, "") for key in order)
        parts = Cursor(parse(old, self.syntax)).qualified()
        kind = kind.upper()
        owner = reading.find(parts[:-1]) if len(parts) > 1 else None
        if kind == "INDEX" or (not kind and owner and constraint_named(reading, owner, self.stored(parts[-1]))):
            rename_constraint(reading, reading.table(parts[:-1]), self.stored(parts[-1]), new)
        elif kind == "COLUMN" or (not kind and (owner or len(parts) > 2)):
            table = reading.table(parts[:-1])
            rename_column(reading, table, reading.column(table, parts[-1]), new)
        elif not reading.find(parts) and (home := reading.schema.indexes.get(reading.locate(parts)[0])):
            rename_constraint(reading, home, self.stored(parts[-1]), new)
        else:
            table = reading.table(parts)
            move_table(reading, table, *reading.place(table.key[0], new))

    def stored(self, name: Node) -> str:
        return name.value if name.kind == "string" else super().stored(name)

    def alter(self, reading: Reading, table: Table, cursor: Cursor) -> bool:
        if cursor.take("ALTER COLUMN"):
            if cursor.peek(1).up not in ("ADD", "DROP"):
                redefine(reading, table, cursor.peek(), Cursor(cursor.until({"WITH"})), keep_default=True)
        elif cursor.take("ADD") and _is_default(cursor):
            name = self.stored(cursor.name()) if cursor.take("CONSTRAINT") else ""
            default = cursor.until({"FOR"})[1:]
            cursor.next()
            column = reading.alter(table, reading.column(table, cursor.name()), "default", default=default_of(default))
            attach(reading, table, Constraint(name, INDEX, (column.id,), text="DEFAULT"))
        elif cursor.at == 0 and cursor.peek(1).up != "COLUMN" and cursor.take("DROP"):
            cursor.take_all("CONSTRAINT", "IF EXISTS")
            name = self.stored(cursor.name())
            constraint = constraint_named(reading, table, name)
            for column in list(table.columns.values()):
                if constraint and constraint.text.upper().startswith("DEFAULT") and column.id in constraint.columns:
                    reading.alter(table, column, "default", default=None)
            drop_constraint(reading, table, name)
        elif cursor.at == 0 and cursor.take("SWITCH"):
            empty(reading, table)
        elif cursor.at == 0 and " WITH CHECK CHECK " in reading.options:
            reading.report("blocking-validation", table, definition="its constraints")
        else:
            return False
        return True

    def type_harm(self, old: Column, new: Column) -> str | None:
        before, after = (column.type.name if column.type else "" for column in (old, new))
        loses_unicode = before in ("nchar", "nvarchar", "ntext") and after in ("char", "varchar", "text")
        return "narrow-type" if loses_unicode else super().type_harm(old, new)

    def promises_online(self, options: str) -> bool:
        return self.online and " ONLINE = ON " in options

    def index_blocks(self, definition: str, options: str) -> bool:
        return " DEFAULT " not in definition

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        return " WITH NOCHECK " not in reading.options

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        if column.identity or (column.type and column.type.name == "rowversion"):
            return "each row gets its own value"
        # A nullable column leaves the old rows NULL, whatever its default.
        if not column.default or not column.type or (column.nullable and " WITH VALUES " not in options):
            return None
        if not self.online or self.year < 2012:
            return "this edition writes the default into every row"
        if volatile:
            return "each row gets its own default"
        if _bytes(column.type) is None:
            return f"a column of the type {column.type.text} cannot be added online"
        sizes = [_bytes(other.type) or 24 for other in table.columns.values() if other.type]
        # The header, the NULL bitmap, and the offsets of columns of varying length.
        varying = [other for other in table.columns.values() if other.type and "var" in other.type.name]
        overhead = 8 + (len(sizes) + 7) // 8 + 2 * len(varying)
        if not table.complete or sum(sizes) + overhead > _ROW_LIMIT:
            return f"its largest possible row may exceed {_ROW_LIMIT:,} bytes"
        return None

    def retyping_rewrites(self, reading: Reading, table: Table, old: Column, new: Column) -> bool:
        before, after = old.type, new.type
        if not before or not after or before == after:
            return False
        if before.family == after.family == "decimal" and before.scale == after.scale:
            return after.size < before.size or _bytes(before) != _bytes(after)
        return not (before.name == after.name and "var" in before.name and before.size < after.size < inf)


def _bytes(type: Type) -> float | None:
    """The most that a value takes in its row; None for large objects and CLR types."""
    if type.family in ("text", "binary"):
        if type.size == inf:
            return None
        return type.size * 2 if type.name.startswith("n") else type.size
    if type.family == "decimal":
        return next((size for digits, size in ((9, 5), (19, 9), (28, 13)) if type.size <= digits), 17)
    return type.size / 8 if type.family in ("integer", "float") else _FIXED_BYTES.get(type.name)


def _is_default(cursor: Cursor) -> bool:
    """Whether `DEFAULT` or `CONSTRAINT name DEFAULT` comes next."""
    ahead = 2 if cursor.peek().up == "CONSTRAINT" else 0
    return cursor.peek(ahead).up == "DEFAULT"


def _is_temporary(nodes: Nodes) -> bool:
    """Whether the statement works on a temporary table or a table variable."""
    cursor = Cursor(nodes)
    if cursor.peek().up == "SELECT" or " INDEX " in words(nodes[:4]):
        cursor.until({"INTO", "ON"})
    cursor.take_all(*"CREATE ALTER DROP TRUNCATE INSERT UPDATE DELETE MERGE TABLE INTO FROM ON".split(), "IF EXISTS")
    return cursor.peek().text[:1] in ("#", "@")


RULES = SQLServer
