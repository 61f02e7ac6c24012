"""PostgreSQL: which changes rewrite or scan a table, and under which lock."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from math import inf

from ...database.dialects.postgres.language import SYNTAX
from ...schema.catalog import CHECK, EXCLUDE, FOREIGN_KEY, PRIMARY_KEY, UNIQUE
from ...sql.parsing import Cursor, Node, Nodes, Unreadable, parse, separated, spell, words
from ..dropping import table_of_index
from ..model import INDEX, Column, Constraint, Table
from ..reading import Reading, Rules
from ..statements import read_text
from ..traits import type_entries

_SUFFIXES = {PRIMARY_KEY: "pkey", UNIQUE: "key", FOREIGN_KEY: "fkey", CHECK: "check", EXCLUDE: "excl", INDEX: "idx"}
_STABLE = """
    transaction_timestamp statement_timestamp timezone date_trunc date_part to_timestamp to_date to_char to_json
    to_jsonb to_tsvector make_interval make_date make_timestamp make_timestamptz jsonb_build_object jsonb_build_array
    json_build_object json_build_array current_setting current_schema current_database encode decode array_fill
    string_to_array txid_current int4range int8range tstzrange tsrange daterange numrange point sha256 btrim
"""
_READING = """
    setval nextval currval set_config pg_get_serial_sequence pg_sleep pg_notify pg_advisory_lock pg_advisory_xact_lock
    pg_advisory_unlock random gen_random_uuid clock_timestamp generate_series unnest string_agg array_agg to_regclass
    row_number json_agg jsonb_agg pg_reload_conf
"""
_SAME_BYTES = {("cidr", "inet"), ("xml", "text"), ("text", "citext"), ("citext", "text"), ("varchar", "citext")}
_ALONE = "in a file that begins `-- sqlmigrate:no-transaction`"
_UNIQUE_FIRST = (
    f"CREATE UNIQUE INDEX CONCURRENTLY {{name}} ON {{table}} ({{columns}}), {_ALONE}; "
    "then ALTER TABLE {table} ADD CONSTRAINT {name} %s USING INDEX {name}"
)
_VALIDATE = "then, in a later file, ALTER TABLE {table} VALIDATE CONSTRAINT {name}"


class Postgres(Rules):
    syntax = SYNTAX
    default_schema = "public"
    temporary_schemas = ("pg_temp",)
    assumed_version = (14,)
    cascades = declare_sections = renames_any_relation = True
    harmless_statements = frozenset(
        "COPY RESET NOTIFY LISTEN UNLISTEN DISCARD CHECKPOINT LOAD SECURITY REASSIGN".split()
    )
    rewriting_actions = ("SET TABLESPACE", "SET LOGGED", "SET UNLOGGED", "SET ACCESS METHOD")
    harmless_actions = tuple("OWNER ENABLE DISABLE FORCE NO SET RESET CLUSTER REPLICA INHERIT OPTIONS".split())
    stable_functions = Rules.stable_functions | set(_STABLE.split())
    functions = Rules.functions | stable_functions | set(_READING.split())
    types = {
        **Rules.types,
        **type_entries("integer", "smallint", 16, "int2, smallserial, serial2"),
        **type_entries("integer", "integer", 32, "int, int4, serial, serial4"),
        **type_entries("integer", "bigint", 64, "int8, bigserial, serial8"),
        **type_entries("float", "real", 32, "float4"),
        **type_entries("float", "double precision", 64, "float, float8"),
        **type_entries("text", "text", inf),
        **type_entries("text", "citext", inf),
        **type_entries("binary", "varbit", inf, "bit varying"),
        **type_entries("time", "timestamp", 6, "timestamp without time zone"),
        **type_entries("time", "timestamptz", 6, "timestamp with time zone"),
        **type_entries("time", "time", 6, "time without time zone"),
        **type_entries("time", "timetz", 6, "time with time zone"),
        **type_entries("time", "interval", 6),
    }
    safe_ways = {
        "blocking-index/create": f"{{head}} CONCURRENTLY {{tail}}, {_ALONE}",
        "blocking-index/unique": _UNIQUE_FIRST % "UNIQUE",
        "blocking-index/primary key": _UNIQUE_FIRST % "PRIMARY KEY",
        "blocking-index/again": f"REINDEX {{tail}}, {_ALONE}",
        "blocking-index/retyped": "drop {name} first, and build it CONCURRENTLY afterwards",
        "blocking-validation": f"ALTER TABLE {{table}} ADD CONSTRAINT {{name}} {{definition}} NOT VALID; {_VALIDATE}",
        "blocking-validation/retyped": f"drop {{name}} first and add it again as NOT VALID; {_VALIDATE}",
        "blocking-validation/not null": "ALTER TABLE {table} ADD CONSTRAINT {name} CHECK ({column} IS NOT NULL) "
        f"NOT VALID; {_VALIDATE}; after that, SET NOT NULL needs no scan on PostgreSQL 12 and later",
        "blocking-validation/partition": "give {table} a valid CHECK that matches the partition's bounds first",
        "table-rewrite/refresh": "REFRESH MATERIALIZED VIEW CONCURRENTLY {table}, which needs a unique index on it",
    }

    def stored(self, name: Node) -> str:
        stored = name.text.lower() if name.kind == "word" else super().stored(name)
        # Names are cut to 63 bytes, which 15 characters cannot exceed.
        return stored if len(stored) < 16 else stored.encode()[:63].decode(errors="ignore")

    def key(self, name: str) -> str:
        return name

    def quote(self, name: str) -> str:
        return super().quote(name) if name == name.lower() else '"' + name.replace('"', '""') + '"'

    def constraint_name(self, table: Table, constraint: Constraint) -> str:
        unnamed = constraint.kind == PRIMARY_KEY or (constraint.kind == CHECK and len(constraint.columns) != 1)
        own = table.key[1]
        columns = "" if unnamed else "_".join(table.names(constraint.columns))
        # An index made by CREATE UNIQUE INDEX has no text.
        suffix = _SUFFIXES[constraint.kind if constraint.text else INDEX]
        # The server shortens the longer of the two until the name fits.
        while len(f"{own}_{columns}_{suffix}" if columns else f"{own}_{suffix}") > 63:
            if len(own) > len(columns):
                own = own[:-1]
            else:
                columns = columns[:-1]
        name = "_".join(filter(None, (own, columns, suffix)))
        taken = {other.name for other in table.constraints}
        candidates = [name, *(f"{name}{number}" for number in range(1, len(taken) + 1))]
        return next(candidate for candidate in candidates if candidate not in taken)

    def routine_source(self, nodes: Nodes) -> str | None:
        after = {node.up: following for node, following in pairwise(nodes)}
        if "LANGUAGE" in after and self.stored(after["LANGUAGE"]).lower() not in ("sql", "plpgsql"):
            return None
        cursor = Cursor(nodes)
        cursor.until({"BEGIN", "RETURN"})
        return after["AS"].value if "AS" in after and after["AS"].kind == "string" else spell(cursor.rest())

    def selects_into_tables(self, reading: Reading) -> bool:
        return not reading.depth

    def read(self, reading: Reading, cursor: Cursor) -> bool:
        if cursor.take("DO"):
            self._do(reading, cursor.rest())
        elif cursor.take("SET SEARCH_PATH", "SET LOCAL SEARCH_PATH", "SET SESSION SEARCH_PATH", "RESET SEARCH_PATH"):
            self._set_search_path(reading, cursor.rest()[1:])
        elif cursor.take("SET SCHEMA"):
            self._set_search_path(reading, cursor.rest())
        elif cursor.take("SELECT SET_CONFIG", "SELECT PG_CATALOG . SET_CONFIG", "PERFORM SET_CONFIG"):
            given = cursor.bracket() or ()
            if words(given[:4]) == " ? , ? , " and given[0].text.lower() == "'search_path'":
                self._set_search_path(reading, parse(given[2].value, self.syntax))
            return False
        elif cursor.take("LOCK TABLE", "LOCK"):
            reading.transition.locked |= {table.id for table in self._tables(reading, cursor)}
        elif cursor.take("REFRESH MATERIALIZED VIEW"):
            if not cursor.take("CONCURRENTLY"):
                view = reading.table(cursor.qualified(), view=True)
                reading.report("table-rewrite/refresh", view, cause="of REFRESH")
        elif cursor.take("CLUSTER"):
            self._rewrite_tables(reading, cursor, "CLUSTER")
        elif cursor.take("VACUUM"):
            if " FULL " in words(cursor.nodes):
                self._rewrite_tables(reading, cursor, "VACUUM FULL")
        elif cursor.take("REINDEX"):
            self._reindex(reading, cursor)
        else:
            return False
        return True

    def _rewrite_tables(self, reading: Reading, cursor: Cursor, command: str) -> None:
        """Those that are named, or else all."""
        cursor.bracket()
        cursor.take_all("FULL", "FREEZE", "VERBOSE", "ANALYZE")
        tables = self._tables(reading, cursor) if cursor else list(reading.schema.tables.values())
        for table in tables:
            reading.report("table-rewrite", table, cause=f"of {command}")

    def _set_search_path(self, reading: Reading, nodes: Nodes) -> None:
        names = [self.stored(node) for node in nodes if node.up not in (",", "DEFAULT")]
        spaces = (reading.namespace(name) for name in names if name not in ("", "$user", "pg_catalog"))
        reading.path = tuple(spaces) or reading.schema.path

    def _do(self, reading: Reading, nodes: Nodes) -> None:
        language = [following for node, following in pairwise(nodes) if node.up == "LANGUAGE"]
        bodies = [node for node in nodes if node.kind == "string" and node not in language]
        if not bodies or (language and self.stored(language[0]).lower() != "plpgsql"):
            raise Unreadable("the block is not in PL/pgSQL")
        line = None if reading.depth else reading.site.line + reading.text.count("\n", 0, bodies[0].start)
        read_text(reading, bodies[0].value, line)

    def _tables(self, reading: Reading, cursor: Cursor) -> list[Table]:
        cursor.take("ONLY")
        return [reading.table(Cursor(item).qualified()) for item in separated(cursor.rest())]

    def _reindex(self, reading: Reading, cursor: Cursor) -> None:
        if " CONCURRENTLY " in words(cursor.nodes):
            return
        cursor.bracket()
        kind = cursor.next().up
        parts = cursor.qualified()
        table = None
        if kind == "TABLE":
            table = reading.table(parts)
        elif kind == "INDEX":
            table = table_of_index(reading, parts)
        if not table:
            raise Unreadable("which tables REINDEX locks is not known")
        reading.report("blocking-index/again", table, tail=f"{kind} CONCURRENTLY {'.'.join(p.text for p in parts)}")

    def alter(self, reading: Reading, table: Table, cursor: Cursor) -> bool:
        if not (verb := cursor.take("ATTACH PARTITION", "DETACH PARTITION")):
            return False
        partition = reading.table(cursor.qualified())
        table.children = tuple(child for child in table.children if child is not partition)
        if verb == "DETACH PARTITION":
            if not reading.is_new(partition):
                reading.report("truncate-table/partition", table, name=partition.name)
        else:
            if table not in reading.schema.family(partition):
                table.children += (partition,)
            if not any(constraint.kind == CHECK and constraint.valid for constraint in partition.constraints):
                reading.report("blocking-validation/partition", partition, definition="the partition's bounds")
        return True

    def validation_blocks(self, reading: Reading, constraint: Constraint, on: Column | None) -> bool:
        # The server knows that a new column without a default holds nothing to look up.
        return not (on and constraint.kind == FOREIGN_KEY and not on.filled)

    def not_null_blocks(self, proven: bool) -> bool:
        return not proven or self.version < (12,)

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        if column.default and self.version < (11,):
            return "before PostgreSQL 11 a default is written into every row"
        return super().adding_rewrites(table, column, volatile, options)

    def retyping_rewrites(self, reading: Reading, table: Table, old: Column, new: Column) -> bool:
        before, after = old.type, new.type
        if not before or not after or before == after:
            return False
        if before.array or after.array:
            return after != replace(before, size=inf)
        if {before.name, after.name} == {"timestamp", "timestamptz"}:
            utc = reading.settings.get("timezone") in ("utc", "etc/utc", "0")
            return not (utc and self.version >= (12,) and after.size == 6)
        if (before.name, after.name) in _SAME_BYTES:
            return False
        if before.family == after.family == "decimal":
            return after.size != inf and (after.size < before.size or after.scale != before.scale)
        varying = {before.name, after.name} <= {"varchar", "text"}
        same = before.name == after.name and (before.family == "time" or before.name == "varbit")
        return not ((varying or same) and after.size >= before.size)

    def retyping_redoes(self, constraint: Constraint, old: Column, new: Column) -> str | None:
        if constraint.kind == CHECK:
            return "blocking-validation" if constraint.valid else None
        names = {column.type.name for column in (old, new) if column.type}
        reordered = old.collation != new.collation or (len(names) > 1 and names != {"varchar", "text"})
        return "blocking-index" if constraint.kind != FOREIGN_KEY and (constraint.shape or reordered) else None


RULES = Postgres
