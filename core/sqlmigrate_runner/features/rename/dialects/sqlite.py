"""Renaming a column on SQLite.

It cannot give a column constraints afterwards. So the new column is a plain copy, and in the contraction the old one
takes its place and its name, bringing along every index, default and constraint.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ....errors import cleaning_up
from ....schema.catalog import CHECK, Index, Trigger
from ....sql.syntax import unquote
from ...backfill.table import key_of
from ..writer import COPYING, Rename, mentions

if TYPE_CHECKING:
    from ....database.session import Session

_SKIPS_COPIES = "/* not for copies */"
_CONSTANT = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?|x?'(?:[^']|'')*'|true|false", re.IGNORECASE)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class SQLiteRename(Rename):
    @classmethod
    def server_obstacles(cls, session: Session, table: str) -> Iterator[str]:
        if session.dialect.version < (3, 35):
            version = ".".join(map(str, session.dialect.version))
            yield f"SQLite {version} cannot drop a column, so the rename could not end: it needs 3.35 or later"

    def can_copy_default(self) -> bool:
        # ADD COLUMN takes nothing else.
        return bool(_CONSTANT.fullmatch(self.old.default or ""))

    @cached_property
    def _required(self) -> tuple[str, str] | None:
        """If an INSERT must give the old column: the text of its definition up to NOT NULL, and that of NOT NULL."""
        if not self.old.required:
            return None
        sql = self.table.definition
        tokens = list(self.syntax.tokens(sql))
        depth = start = 0
        inside = False
        for token, following, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if token.text == "(":
                depth += 1
            elif token.text == ")":
                depth -= 1
            if depth == 1 and token.text in ("(", ","):
                # From one character ahead of the name: more would tie the file to this database's line ends.
                start = following.offset - 1
                inside = unquote(following.text) == self.old.name
            said = [each.text.upper() for each in (token, following, third)]
            if inside and depth == 1 and said[:2] == ["NOT", "NULL"] and said[2] != "ON":
                return sql[start : token.offset], sql[token.offset : following.offset + 4]
        return None

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        # An INSERT that leaves a column out is checked before a trigger can fill it.
        if self.old.required and not self._required:
            yield "its NOT NULL has an ON CONFLICT clause"
        for each in self.constraints(CHECK):
            if len(each.columns) > 1 or self._fails_when_left_out(self.split(each.definition, "(")[1]):
                yield f"{each.name or each.definition} would be checked before a trigger can fill it"
        for index in filter(lambda each: each.unique, self.indexes):
            if self.old.default:
                yield f"its default could collide in the unique index {index.name} before a trigger replaces it"
            if None in index.columns or mentions(index.where, self.old.name):
                yield f"the unique index {index.name} would compute from it before a trigger can fill it"
            if not index.definition and re.search(r"(?i)\bON\s+CONFLICT\b", self.table.definition):
                yield f"the unique key {index.name} may have an ON CONFLICT clause, which no copy of it can"
        for trigger in self._update_triggers():
            if _SKIPS_COPIES in trigger.definition:
                yield f"the trigger {trigger.name} is adapted to another rename, which must end first"

    def _fails_when_left_out(self, condition: str) -> bool:
        """In a table, since the column's type and collation bear on the answer."""
        session = self.session
        probe = "temp.sqlmigrate_default"
        session.query(f"CREATE TABLE {probe} ({self.old_sql} {self._type()})")
        with cleaning_up(lambda: session.query(f"DROP TABLE {probe}")):
            session.query(f"INSERT INTO {probe} VALUES ({self.old.default or 'NULL'})")
            return bool(session.value(f"SELECT NOT {condition} FROM {probe} AS {self.table_sql}"))

    def _type(self) -> str:
        return f"{self.old.type} COLLATE {self.quote(self.old.collation)}" if self.old.collation else self.old.type

    def differ(self, one: str, other: str) -> str:
        differ = f"{one} IS NOT {other}"
        if self.old.collation:
            differ += " COLLATE BINARY"
        if self.old.type.upper() in ("", "BLOB", "ANY"):
            # Such a column keeps 1 and 1.0 apart, though they are equal.
            return f"({differ} OR typeof({one}) <> typeof({other}))"
        return differ

    def _update_triggers(self) -> list[Trigger]:
        """The table's triggers that any UPDATE fires."""
        return [trigger for trigger in self.triggers("UPDATE") if trigger not in self.triggers("UPDATE", "OF")]

    def fired_by_copy(self) -> list[Trigger]:
        return []

    def _skipping_copies(self, trigger: Trigger) -> str:
        head, body = self.split(trigger.definition, "BEGIN")
        head, when = self.split(head, "WHEN")
        # Every copy starts from a row in which the two differ, and gives the new column the old one's value.
        before, after = (self.differ(f"{row}.{self.new_sql}", f"OLD.{self.old_sql}") for row in ("OLD", "NEW"))
        own = f" AND ({when[4:].strip()}\n    )" if when else ""
        return f"{head.rstrip()}\n    WHEN {_SKIPS_COPIES} (NOT ({before}) OR {after}){own}\n{body}"

    def _edit_definition(self, before: str, after: str, *, required: bool) -> str:
        """Changes the table's stored definition, as SQLite's manual does for a NOT NULL. No row is rewritten."""
        table = _literal(self.table.name)
        column = _literal(self.old.name)
        failure = self.session.dialect.quote(f"{self.table.name}.{self.old.name} is defined as this file expects")
        return (
            "-- sqlmigrate:allow unreadable the only way to change NOT NULL without copying the table\n"
            "PRAGMA writable_schema = ON;\n"
            "-- sqlmigrate:allow unbatched-change one row of the schema\n"
            f"UPDATE sqlite_master SET sql = replace(sql, {_literal(before)}, {_literal(after)})\n"
            f"    WHERE type = 'table' AND name = {table};\n"
            "PRAGMA writable_schema = RESET;\n"
            f"CREATE TEMP TABLE expectation (met CONSTRAINT {failure} CHECK (met));\n"
            f'INSERT INTO expectation SELECT "notnull" = {int(required)} FROM pragma_table_info({table}) '
            f"WHERE name = {column};\nDROP TABLE expectation;\n"
        )

    def _mark(self) -> str:
        return f"/* {re.sub(r'[^A-Za-z0-9_]', '_', self.helper('not_null'))} */"

    def _row(self, which: str) -> str:
        return " AND ".join(f"{name} IS {which}.{name}" for name in (self.quote(c.name) for c in key_of(self.table)))

    def _new_definition(self) -> str:
        """With constraints of its own, so that OR IGNORE and OR REPLACE act on the user's statement, not on a copy."""
        parts = [self.new_sql, self._type()]
        if self.default:
            parts.append(f"DEFAULT {self.default}" if self.old.nullable else f"NOT NULL DEFAULT {self.default}")
        for each in self.constraints(CHECK):
            condition = self.on_new_column(self.split(each.definition, "(")[1])
            parts.append(f"CHECK {condition}" if self.default else f"CHECK ({self.new_sql} IS NULL OR {condition})")
        if self._required:
            name = self.session.dialect.quote(f"{self.table.name}.{self.new} is NOT NULL")
            parts.append(f"CONSTRAINT {name} CHECK ({self.old_sql} IS NOT NULL OR {self.new_sql} IS NOT NULL)")
        return " ".join(filter(None, parts))

    def _refusing_null(self) -> str:
        table, old, new = self.table_sql, self.old_sql, self.new_sql
        return (
            "\n-- NULL through either name fails the check, or under OR IGNORE leaves the row alone.\n"
            f"CREATE TRIGGER {self.quote(self.helper('not_null'))} BEFORE UPDATE OF {old}, {new} ON {table}\n"
            f"    WHEN OLD.{old} IS NOT NULL AND OLD.{new} IS NOT NULL\n"
            f"        AND (NEW.{old} IS NULL) <> (NEW.{new} IS NULL)\nBEGIN\n"
            f"    UPDATE {table} SET {old} = NULL, {new} = NULL WHERE {self._row('OLD')};\n"
            "    SELECT RAISE(IGNORE);\nEND;\n"
        )

    def _shared_keys(self) -> list[Index]:
        return [index for index in self.indexes if index.unique and len(index.columns) > 1]

    def _refusing_collisions(self) -> str:
        table, old, new = self.table_sql, self.old_sql, self.new_sql
        message = _literal(f"write {self.table.name}.{self.new} apart from the other columns of its unique key")
        sql = (
            f"\n-- A unique key sees such a write before {old} has it, and under OR REPLACE would delete another row.\n"
            f"CREATE TRIGGER {self.quote(self.helper('unique'))} BEFORE UPDATE OF {new} ON {table}\n"
            f"    WHEN {self.differ(f'NEW.{new}', f'OLD.{new}')} AND NEW.{old} IS OLD.{old}\nBEGIN\n"
        )
        for index in self._shared_keys():
            names = [self.quote(name or "") for name in index.columns]
            changed = " OR ".join(f"NEW.{name} IS NOT OLD.{name}" for name in names if name != old)
            same = " AND ".join(f"{name} = NEW.{name}" for name in names)
            sql += f"    SELECT RAISE(ABORT, {message}) FROM {table}\n"
            sql += f"    WHERE ({changed}) AND {same} AND NOT ({self._row('OLD')}) AND ({index.where or 1}\n    );\n"
        return sql + "END;\n"

    def _syncing(self) -> str:
        old, new = self.old_sql, self.new_sql
        insert, update = self.sync_triggers()
        differs = self.differ(f"NEW.{new}", f"NEW.{old}")
        not_a_swap = f"({self.differ(f'NEW.{new}', f'OLD.{old}')} OR {self.differ(f'NEW.{old}', f'OLD.{new}')})"
        refusal = _literal(f"a constraint failed: {self.table.name}.{self.new}")
        # IS NOT TRUE would ask for truth, not for equality.
        left_out = {"true": "1", "false": "0"}.get((self.default or "").lower(), self.default or "NULL")
        on_insert = self._sync_trigger(insert, "INSERT", when=differs, given=self.differ(new, left_out), undo="DELETE")
        on_update = self._sync_trigger(
            update,
            f"UPDATE OF {old}, {new}",
            when=f"{differs} AND {not_a_swap}",
            given=self.differ(f"NEW.{new}", f"OLD.{new}"),
            undo=f"SELECT RAISE(ABORT, {refusal})",
        )
        return self.sync_comment() + on_insert + on_update

    def _sync_trigger(self, name: str, event: str, *, when: str, given: str, undo: str) -> str:
        """A value that was `given` passes to the old column by a swap, which no trigger can take for a user's write."""
        table, old, new = self.table_sql, self.old_sql, self.new_sql
        stale = f"{self._row('NEW')} AND {self.differ(new, old)}"
        sql = f"CREATE TRIGGER {name} AFTER {event} ON {table}\n    WHEN {when}\nBEGIN\n"
        sql += f"    UPDATE {table} SET {old} = {new}, {new} = {old} WHERE {stale} AND {given};\n"
        if any(index.unique for index in self.indexes):
            sql += f"    -- Under OR IGNORE, a unique key on {old} may have refused that.\n"
            sql += f"    {undo} FROM {table} WHERE {stale} AND {given} AND NOT ({self.differ(new, f'NEW.{new}')});\n"
        return sql + f"    UPDATE {table} SET {new} = {old} WHERE {stale};\nEND;\n"

    def expand(self) -> str:
        sql = ""
        if self._required:
            lead, not_null = self._required
            sql += (
                f"-- An INSERT that gives only {self.new_sql} would fail before a trigger could fill {self.old_sql}.\n"
            )
            sql += "-- Until the contraction, a check refuses NULL instead.\n"
            sql += self._edit_definition(lead + not_null, lead + self._mark(), required=False) + "\n"
        if self._required or self.constraints(CHECK):
            sql += self.constraint_waiver()
        sql += f"ALTER TABLE {self.table_sql} ADD COLUMN {self._new_definition()};\n{self._syncing()}"
        if self._required:
            sql += self._refusing_null()
        if self._shared_keys():
            sql += self._refusing_collisions()
        for trigger in self._update_triggers():
            sql += f"\n-- {COPYING.replace('this copy', 'a copy')}\n"
            sql += f"DROP TRIGGER {self.quote(trigger.name)};\n{self._skipping_copies(trigger)};\n"
        return sql

    def _copy(self, name: str) -> str:
        return self.quote(self.copy_name(name.removeprefix("sqlite_")))

    def enforce(self) -> dict[str, str]:
        sql = ""
        for index in self.indexes:
            # Beside another column, the copy would see a write before the trigger has, and could refuse a valid one.
            kind = "UNIQUE INDEX" if index.unique and len(index.columns) == 1 and not index.where else "INDEX"
            keys = self.keys_of(index) or self._implicit_keys(index)
            sql += f"CREATE {kind} {self._copy(index.name)} ON {self.table_sql} {self.on_new_column(keys)};\n"
        return {"index": sql}

    def _implicit_keys(self, index: Index) -> str:
        """Those of a UNIQUE constraint, whose index has no text."""
        keys = self.session.query('SELECT name, coll FROM pragma_index_xinfo(?) WHERE "key"', [index.name])
        return f"({', '.join(f'{self.quote(name)} COLLATE {self.quote(collation)}' for name, collation in keys)})"

    def contract(self) -> str:
        table, old, new = self.table_sql, self.old_sql, self.new_sql
        sql = "".join(f"DROP TRIGGER {name};\n" for name in self.sync_triggers())
        if self._shared_keys():
            sql += f"DROP TRIGGER {self.quote(self.helper('unique'))};\n"
        sql += "".join(f"DROP INDEX {self._copy(index.name)};\n" for index in self.indexes)
        for trigger in self._update_triggers():
            sql += f"DROP TRIGGER {self.quote(trigger.name)};\n{trigger.definition};\n"
        if self._required:
            sql += f"DROP TRIGGER {self.quote(self.helper('not_null'))};\n"
            sql += self._edit_definition(self._mark(), self._required[1], required=True)
        return sql + (
            f"\n-- {old} has the indexes and constraints, so it takes the values and the name of {new}.\n"
            "-- sqlmigrate:allow unbatched-change the backfill has just been verified, so no row differs\n"
            f"UPDATE {table} SET {old} = {new} WHERE {self.differ(new, old)};\n"
            f"ALTER TABLE {table} DROP COLUMN {new};\n"
            f"{self.removal_waiver('rename-column')}ALTER TABLE {table} RENAME COLUMN {old} TO {new};\n"
        )
