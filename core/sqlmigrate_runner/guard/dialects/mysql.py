"""MySQL with InnoDB: which changes copy the table, and so keep writers out. A rebuild in place lets them in."""

from __future__ import annotations

from dataclasses import replace
from math import inf

from ...database.dialects.mysql.language import SYNTAX
from ...schema.catalog import CHECK, FOREIGN_KEY, PRIMARY_KEY
from ...sql.parsing import Cursor, Node, Nodes, parse, separated, spell, words
from ..dropping import empty
from ..model import Column, Constraint, Table
from ..reading import Reading, Rules
from ..statements import read, read_block
from ..traits import type_entries
from ..types import Type

_BYTES_PER_CHARACTER = {
    "latin1": 1,
    "latin2": 1,
    "ascii": 1,
    "binary": 1,
    "cp1250": 1,
    "cp1251": 1,
    "ucs2": 2,
    "utf8mb3": 3,
}
_USUAL_CHARSET = "utf8mb4"
_ROUTINE_OPTIONS = (
    "LANGUAGE SQL",
    "NOT",
    "DETERMINISTIC",
    "CONTAINS SQL",
    "NO SQL",
    "READS SQL DATA",
    "MODIFIES SQL DATA",
)
_LOCKING = ("ALGORITHM=COPY", "LOCK=SHARED", "LOCK=EXCLUSIVE")
_TOOL = "make the change with a tool that copies {table} in the background, such as gh-ost or pt-online-schema-change"


class MySQL(Rules):
    syntax = SYNTAX
    assumed_version = (8, 0)
    transactional_ddl = False
    drops_full_schemas = defaults_read_columns = True
    primary_key_name = "PRIMARY"
    index_words = ("KEY", "INDEX", "FULLTEXT", "SPATIAL")
    harmless_statements = frozenset("LOCK UNLOCK FLUSH OPTIMIZE CHECK CHECKSUM DESC DESCRIBE LOAD DO".split())
    rewriting_actions = ("PARTITION BY", "REMOVE PARTITIONING", "ORDER BY", "COALESCE", "REORGANIZE", "REBUILD")
    harmless_actions = tuple(
        "ALGORITHM LOCK FORCE COMMENT AUTO_INCREMENT ROW_FORMAT KEY_BLOCK_SIZE DEFAULT CHARACTER CHARSET COLLATE "
        "ENABLE DISABLE STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES ANALYZE".split()
    )
    stable_functions = Rules.stable_functions | {
        "curdate",
        "curtime",
        "utc_timestamp",
        "unix_timestamp",
        "if",
        "ifnull",
    }
    functions = Rules.functions | stable_functions | {"sleep", "database", "last_insert_id", "group_concat", "uuid"}
    types = {
        **Rules.types,
        **type_entries("integer", "tinyint", 8, "bool, boolean"),
        **type_entries("integer", "mediumint", 24),
        "serial": Type("integer", "bigint", 64, unsigned=True),
        **type_entries("float", "float", 32),
        **type_entries("float", "double", 64, "real, double precision"),
        **type_entries("decimal", "decimal", 10, "numeric, dec, fixed"),
        **type_entries("text", "varchar", inf, "character varying, nvarchar"),
        **type_entries("binary", "binary", 1),
        **type_entries("binary", "varbinary", inf),
        **type_entries("enum", "enum", inf),
        **type_entries("enum", "set", inf),
        **{name: Type("time", name, 0) for name in ("datetime", "timestamp", "time")},
        **{
            prefix + name: Type(family, prefix + name, 2**bits - 1)
            for prefix, bits in (("tiny", 8), ("", 16), ("medium", 24), ("long", 32))
            for family, name in (("text", "text"), ("binary", "blob"))
        },
    }
    safe_ways = {
        "blocking-index": f"leave out any LOCK or ALGORITHM clause; for a full-text or spatial index, {_TOOL}",
        "blocking-validation": _TOOL,
        "blocking-validation/foreign key": "check the rows with a query; then SET foreign_key_checks = 0 before "
        "ALTER TABLE {table} ADD {definition}, and set it to 1 after",
        "table-rewrite": _TOOL,
        "rename-table": "keep the old name working: create the view {to} on {table}, move every release over to it, "
        "and swap the two with one RENAME TABLE",
    }

    def charset(self, collation: str) -> str | None:
        name = collation.partition("_")[0]
        return "utf8mb3" if name == "utf8" else name or None

    def constraint_name(self, table: Table, constraint: Constraint) -> str:
        if constraint.kind == PRIMARY_KEY:
            return "PRIMARY"
        taken = {other.name for other in table.constraints}
        if infix := {FOREIGN_KEY: "ibfk", CHECK: "chk"}.get(constraint.kind):
            names = [f"{table.key[1]}_{infix}_{n}" for n in range(1, len(taken) + 2)]
        else:
            columns = table.names(constraint.columns)
            first = columns[0] if columns else "functional_index"
            names = [first, *(f"{first}_{n}" for n in range(2, len(taken) + 2))]
        return next(name for name in names if name not in taken)

    def actions(self, nodes: Nodes) -> list[list[Node]]:
        cursor = Cursor(nodes)
        if cursor.take("WAIT"):
            cursor.next()
        rest = cursor.rest()
        # Partitioning follows the other actions without a comma, and has commas of its own.
        for at, node in enumerate(rest):
            if node.up == "PARTITION":
                # It begins with PARTITION BY, or with a verb such as DROP.
                start = at if words(rest[at + 1 : at + 2]) == " BY " else max(at - 1, 0)
                return [*separated(rest[:start]), list(rest[start:])]
        return separated(rest)

    def routine_source(self, nodes: Nodes) -> str | None:
        cursor = Cursor(nodes)
        if cursor.peek().up == "RETURNS":
            cursor.until({"BEGIN", "RETURN"})
        while cursor.take_all(*_ROUTINE_OPTIONS) or (cursor.take("COMMENT", "SQL SECURITY") and cursor.next()):
            pass
        return spell(cursor.rest())

    def read(self, reading: Reading, cursor: Cursor) -> bool:
        if cursor.take("BEGIN NOT ATOMIC", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"):
            line, text = reading.site.line, reading.text
            read_block(reading, cursor.nodes, lambda offset: line + text.count("\n", 0, offset))
        elif cursor.take("SET STATEMENT"):
            cursor.until({"FOR"})
            read(reading, cursor.rest()[1:])
        elif cursor.take("USE"):
            if not reading.schema.live and not reading.schema.home:
                reading.schema.home = reading.key_of(cursor.peek())
            reading.path = (reading.namespace(self.stored(cursor.name())),)
        elif cursor.take("PREPARE"):
            name = reading.key_of(cursor.name())
            text_node = cursor.nodes[-1]
            reading.settings[f"prepared {name}"] = text_node.value if text_node.kind == "string" else ""
        elif cursor.take("EXECUTE") and (prepared := reading.settings.get(f"prepared {reading.key_of(cursor.next())}")):
            read(reading, parse(prepared, self.syntax))
        else:
            return False
        return True

    def alter(self, reading: Reading, table: Table, cursor: Cursor) -> bool:
        if cursor.take("CONVERT TO CHARACTER SET", "CONVERT TO CHARSET"):
            charset = self.charset(reading.key_of(cursor.name()))
            texts = [column for column in table.columns.values() if column.type and column.type.family == "text"]
            # Where the files never name a character set, the conversion is there to change it.
            if not table.complete or cursor or any(column.charset != charset for column in texts):
                reading.report_blocking("table-rewrite", table, cause=f"its text is converted to {charset}")
            for column in texts:
                reading.alter(table, column, "type", charset=charset)
            table.charset = charset
        elif cursor.take("ENGINE"):
            cursor.take("=")
            if reading.key_of(cursor.name()) != "innodb":
                reading.report_blocking("table-rewrite", table, cause="its engine changes")
        elif cursor.take("DROP PARTITION", "TRUNCATE PARTITION"):
            if cursor.peek().up == "ALL":
                empty(reading, table)
            else:
                reading.report("truncate-table/partition", table, name=spell(cursor.rest()))
        else:
            return cursor.take("ADD PARTITION") is not None
        return True

    def type_harm(self, old: Column, new: Column) -> str | None:
        narrower = _BYTES_PER_CHARACTER.get(new.charset or "", 4) < _BYTES_PER_CHARACTER.get(old.charset or "", 4)
        return super().type_harm(old, new) or ("narrow-type" if narrower else None)

    def promises_online(self, options: str) -> bool:
        return _clause(options, "LOCK=NONE", "ALGORITHM=INSTANT") is not None or options.startswith(" ALTER ONLINE ")

    def demands_lock(self, options: str) -> str | None:
        return None if self.promises_online(options) else _clause(options, *_LOCKING)

    def index_blocks(self, definition: str, options: str) -> bool:
        special = " FULLTEXT " in definition or " SPATIAL " in definition
        return special or self.version < (5, 6) or self.demands_lock(options) is not None

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        if constraint.kind == FOREIGN_KEY:
            return reading.settings.get("foreign_key_checks") not in ("0", "off", "false")
        return True

    def not_null_blocks(self, proven: bool) -> bool:
        return False

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        if column.default and column.default[0].up == "(":
            return "MySQL copies the table for a default in brackets"
        return super().adding_rewrites(table, column, volatile, options)

    def retyping_rewrites(self, reading: Reading, table: Table, old: Column, new: Column) -> bool:
        before, after = old.type, new.type
        if not before or not after:
            return False
        if (new.identity and not old.identity) or new.stored != old.stored:
            return True
        charset = new.charset or _USUAL_CHARSET
        if before.family == "text" and (old.charset or _USUAL_CHARSET) != charset:
            return True
        if before.family == "enum" and before == replace(after, values=after.values[: len(before.values)]):
            limits = (255,) if before.name == "enum" else (8, 16, 24, 32)
            return any(len(before.values) <= limit < len(after.values) for limit in limits)
        if before.name == after.name and before.name in ("varchar", "varbinary") and after.size > before.size:
            width = _BYTES_PER_CHARACTER.get(charset, 4) if before.name == "varchar" else 1
            return self.version < (5, 7) or self.needs_longer_prefix(before.size * width, after.size * width)
        return before != after

    def needs_longer_prefix(self, old: float, new: float) -> bool:
        """A value's length is stored in one byte or in two, by the most bytes that the column can hold."""
        return old <= 255 < new

    def retyping_redoes(self, constraint: Constraint, old: Column, new: Column) -> str | None:
        resorted = new.collation is not None and new.collation != old.collation
        return "blocking-index" if resorted and constraint.kind != CHECK else None


def _clause(options: str, *clauses: str) -> str | None:
    """The first of them that the statement has, with or without its `=`."""
    said = options.replace(" = ", " ")
    return next((clause for clause in clauses if f" {clause.replace('=', ' ')} " in said), None)


RULES = MySQL
