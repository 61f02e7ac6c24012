"""Renaming a column on PostgreSQL."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....schema.catalog import CHECK, EXCLUDE, FOREIGN_KEY, UNIQUE, Constraint, Trigger
from ....schema.triggers import fires
from ....sql.syntax import Token
from ..writer import COPYING, Rename

if TYPE_CHECKING:
    from ....database.session import Session

_ATTRIBUTE = "FROM pg_attribute a WHERE attrelid = to_regclass(?) AND attname = ?"
# What the catalog does not tell: dependants of other kinds, and properties that a new column would not get.
_OBSTACLES = f"""
WITH old AS (SELECT * {_ATTRIBUTE})
SELECT pg_describe_object(classid, objid, 0) || ' uses it'
FROM pg_depend JOIN old ON refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
WHERE classid::regclass::text NOT IN ('pg_class', 'pg_constraint', 'pg_attrdef', 'pg_trigger', 'pg_rewrite')
   OR classid = 'pg_class'::regclass AND objid IN (SELECT oid FROM pg_class WHERE relkind = 'S')
   OR classid = 'pg_rewrite'::regclass AND objid IN (SELECT oid FROM pg_rewrite WHERE rulename <> '_RETURN')
UNION SELECT 'it has privileges of its own' FROM old WHERE cardinality(attacl) > 0
UNION SELECT 'its domain ' || typname || ' has a default or constraints' FROM old JOIN pg_type t ON t.oid = atttypid
WHERE typtype = 'd' AND (typnotnull OR typdefault IS NOT NULL OR t.oid IN (SELECT contypid FROM pg_constraint))
UNION SELECT 'the index ' || indexrelid::regclass || ' is the replica identity'
FROM old JOIN pg_index ON indrelid = attrelid WHERE indisreplident AND attnum = ANY (indkey)
"""
# A subscriber that lacks either column stops. A publication that lists its columns sends neither by itself.
_REPLICATION = """
WITH renamed AS (SELECT to_regclass(?) AS oid)
SELECT 'the publication ' || pubname || ' sends the whole table to subscribers, which would lack the new column'
FROM pg_publication_tables JOIN pg_publication p USING (pubname), renamed
WHERE format('%I.%I', schemaname, tablename) = (pg_identify_object('pg_class'::regclass, renamed.oid, 0)).identity
AND NOT EXISTS (
    SELECT FROM pg_publication_rel r
    WHERE prpubid = p.oid AND prrelid = renamed.oid AND to_jsonb(r) ->> 'prattrs' IS NOT NULL)
UNION SELECT 'the subscription ' || subname || ' writes the table, by the old name'
FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid JOIN renamed ON renamed.oid = srrelid
"""
# Types whose values are equal only if they are the same. Others, such as citext or json, are compared as text.
_EXACT = re.compile(r"(?:text|character varying|smallint|integer|bigint|boolean|uuid|date|timestamp|bytea)\b")


class PostgresRename(Rename):
    @classmethod
    def server_obstacles(cls, session: Session, table: str) -> Iterator[str]:
        return iter(sorted(text for (text,) in session.query(_REPLICATION, [table])))

    def can_copy_default(self) -> bool:
        # It fails where the setting is missing, and then so would an INSERT that gives the old column a value.
        return "current_setting(" not in (self.old.default or "")

    def has_unfilled_rows(self) -> bool:
        # Rows that are hidden from this login may be.
        return (
            bool(self.session.value("SELECT row_security_active(?::text)", [self.table_sql]))
            or super().has_unfilled_rows()
        )

    def quote(self, name: str) -> str:
        return str(self.session.value("SELECT quote_ident(?)", [name]))

    def is_old(self, before: str, token: Token, after: str) -> bool:
        # The server has spelled the definition, so the column appears in exactly this form.
        return token.text == self.old_sql and before != "time" and super().is_old(before, token, after)

    def _ask_about_column(self, sql: str) -> list[str]:
        where = [self.session.dialect.qualify(self.table.schema, self.table.name), self.old.name]
        return [text for (text,) in self.session.query(sql, where) if text]

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        table = self.table
        family = table.parent or any(other.parent == (table.schema, table.name) for other in self.catalog.tables)
        if family or table.kind != "table":
            yield f"{table.name} is partitioned, inherited or foreign"
        yield from (f"the exclusion constraint {each.name} uses it" for each in self._exclusions())
        for each in self.constraints(UNIQUE):
            if "DEFERRABLE" in each.definition:
                yield f"the constraint {each.name} is deferrable, which its index is not while it is built"
        yield from (f"the index {index.name} is INVALID" for index in self.indexes if not index.valid)
        for each in self.constraints(FOREIGN_KEY):
            if re.search(r"SET (?:NULL|DEFAULT) \(", each.definition):
                yield f"the foreign key {each.name} lists the columns that it sets"
        for trigger in table.triggers:
            # Functions such as tsvector_update_trigger and moddatetime are given their columns as strings.
            call = trigger.definition.partition(" EXECUTE ")[2].partition("\n")[0]
            if f"'{self.old.name}'" in call:
                yield f"the trigger {trigger.name} uses it"
        yield from sorted(self._ask_about_column(_OBSTACLES))

    def _exclusions(self) -> list[Constraint]:
        used = {index.name for index in self.indexes}
        return [each for each in self.table.constraints if each.kind == EXCLUDE and each.name in used]

    def differ(self, one: str, other: str) -> str:
        if _EXACT.match(self.old.type) and not self.old.collation:
            return f"{one} IS DISTINCT FROM {other}"
        return f'{one}::text COLLATE "C" IS DISTINCT FROM {other}::text COLLATE "C"'

    def _functions(self) -> list[str]:
        # Triggers fire in the order of their names.
        purposes = ("sync", "zz_copy") if self.triggers("BEFORE", "UPDATE") else ("sync",)
        return [self.helper(purpose) for purpose in purposes]

    def expand(self) -> str:
        table, old, new = self.table_sql, self.old_sql, self.new_sql
        collation = f" COLLATE {self.session.dialect.quote(self.old.collation)}" if self.old.collation else ""
        sql = f"ALTER TABLE {table} ADD COLUMN {new} {self.old.type}{collation};\n"
        given = f"NEW.{new} IS DISTINCT FROM NULL"
        if self.default:
            sql += f"ALTER TABLE {table} ALTER COLUMN {new} SET DEFAULT {self.default};\n"
            given = self.differ(f"NEW.{new}", f"CAST({self.default} AS {self.old.type})")
        for comment in self._ask_about_column(f"SELECT quote_literal(col_description(attrelid, attnum)) {_ATTRIBUTE}"):
            sql += f"COMMENT ON COLUMN {table}.{new} IS {comment};\n"
        sync, *copy = self._functions()
        sql += self.sync_comment()
        body = (
            f"    IF TG_OP = 'INSERT' AND {given}\n"
            f"        OR TG_OP = 'UPDATE' AND {self.differ(f'NEW.{new}', f'OLD.{new}')} THEN\n"
            f"        NEW.{old} := NEW.{new};\n"
            f"    ELSE\n        NEW.{new} := NEW.{old};\n    END IF;\n"
        )
        sql += self._trigger(sync, "INSERT OR UPDATE", self.differ(f"NEW.{new}", f"NEW.{old}"), body)
        sql += "-- Also for a session that turns ordinary triggers off, as loaders and replication do.\n"
        sql += f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {self.quote(sync)};\n"
        for name in copy:
            when = "current_setting('sqlmigrate.copying', true) = " + f"{self._flag()} AND pg_trigger_depth() = 0"
            sql += f"\n-- {COPYING} This one undoes what they set.\n"
            sql += self._trigger(name, "UPDATE", when, f"    NEW := OLD;\n    NEW.{new} := OLD.{old};\n")
        return sql

    def fired_by_copy(self) -> list[Trigger]:
        return [trigger for trigger in super().fired_by_copy() if not fires(trigger, "OF")]

    def _flag(self) -> str:
        return str(self.session.value("SELECT quote_literal(?::text)", [f"{self.table.name}.{self.new}"]))

    def _trigger(self, name: str, events: str, when: str, body: str) -> str:
        tag = next(tag for tag in ("$$", *(f"$body{n}$" for n in range(len(body)))) if tag not in body)
        return (
            f"CREATE FUNCTION {self.qualified(name)}() RETURNS trigger LANGUAGE plpgsql AS {tag}\n"
            f"BEGIN\n{body}    RETURN NEW;\nEND\n{tag};\n"
            f"CREATE TRIGGER {self.quote(name)} BEFORE {events} ON {self.table_sql} FOR EACH ROW\n"
            f"    WHEN ({when})\n    EXECUTE FUNCTION {self.qualified(name)}();\n"
        )

    def backfill(self) -> str:
        flag = f"-- {COPYING}\nSET LOCAL sqlmigrate.copying = {self._flag()};\n"
        return self.backfill_with(flag if self.triggers("BEFORE", "UPDATE") else "")

    def _not_null(self) -> str:
        return self.quote(self.helper("not_null"))

    def enforce(self) -> dict[str, str]:
        alter = f"ALTER TABLE {self.table_sql}"
        indexes = added = validated = ""
        for index in self.indexes:
            name = self.quote(self.copy_name(index.name))
            _, rest = self.split(index.definition, "USING")
            method, keys = self.split(rest, "(")
            kind = "UNIQUE INDEX" if index.unique else "INDEX"
            new_keys = self.on_new_column(keys)
            indexes += f"CREATE {kind} CONCURRENTLY IF NOT EXISTS {name} ON {self.table_sql} {method}{new_keys};\n"
            if any(each.kind == UNIQUE and each.name == index.name for each in self.table.constraints):
                added += f"{alter} ADD CONSTRAINT {name} UNIQUE USING INDEX {name};\n"
        for each in self.constraints(CHECK, FOREIGN_KEY):
            name = self.quote(self.copy_name(each.name))
            definition = self.copied_definition(each).removesuffix(" NOT VALID")
            added += f"{self.constraint_waiver()}{alter} ADD CONSTRAINT {name} {definition} NOT VALID;\n"
            if each.valid:
                validated += f"{alter} VALIDATE CONSTRAINT {name};\n"
        if not self.old.nullable:
            added += "-- Lets the contraction set NOT NULL without a scan.\n"
            added += f"{alter} ADD CONSTRAINT {self._not_null()} CHECK ({self.new_sql} IS NOT NULL) NOT VALID;\n"
            validated += f"{alter} VALIDATE CONSTRAINT {self._not_null()};\n"
        if indexes:
            indexes = f"-- sqlmigrate:no-transaction\n{indexes}"
        return {"index": indexes, "constrain": added, "validate": validated}

    def contract(self) -> str:
        alter = f"ALTER TABLE {self.table_sql}"
        sql = ""
        for name in self._functions():
            sql += f"DROP TRIGGER {self.quote(name)} ON {self.table_sql};\nDROP FUNCTION {self.qualified(name)}();\n"
        if self.old.default != self.default:
            sql += f"{alter} ALTER COLUMN {self.new_sql} SET DEFAULT {self.old.default};\n"
        if not self.old.nullable:
            sql += f"{alter} ALTER COLUMN {self.new_sql} SET NOT NULL;\n{alter} DROP CONSTRAINT {self._not_null()};\n"
        sql += f"{self.removal_waiver('drop-column')}{alter} DROP COLUMN {self.old_sql};\n"
        for name in filter(self.keeps_name, (index.name for index in self.indexes)):
            sql += f"ALTER INDEX {self.qualified(self.copy_name(name))} RENAME TO {self.quote(name)};\n"
        for name in filter(self.keeps_name, (each.name for each in self.constraints(CHECK, FOREIGN_KEY))):
            sql += f"{alter} RENAME CONSTRAINT {self.quote(self.copy_name(name))} TO {self.quote(name)};\n"
        return sql
