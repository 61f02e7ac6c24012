"""Renaming a column on SQLite.

It cannot give a column constraints afterwards. So the new column is a plain copy, and in the contraction the old one
takes its place and its name, bringing along every index, default and constraint.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ....scripts.syntax import unquote
from ...backfills import key_of
from ...catalog import CHECK, Trigger
from ...renames import COPYING, Rename

_SKIPS_COPIES = "/* not for copies */"
_CONSTANT = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?|x?'(?:[^']|'')*'|true|false", re.IGNORECASE)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class SQLiteRename(Rename):
    def lends_default(self) -> bool:
        # ADD COLUMN takes nothing else.
        return bool(_CONSTANT.fullmatch(self.old.default or ""))

    @cached_property
    def _required(self) -> tuple[str, str] | None:
        """If an INSERT must give the old column: the text of its definition up to NOT NULL, and that of NOT NULL."""
        if not self.old.required:
            return None
        sql, depth, start, inside = self.table.definition, 0, 0, False
        tokens = list(self.syntax.tokens(sql))
        for token, following, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
            depth += (token.text == "(") - (token.text == ")")
            if depth == 1 and token.text in ("(", ","):
                # From one character ahead of the name: more would tie the file to this database's line ends.
                start, inside = following.offset - 1, unquote(following.text) == self.old.name
            said = [each.text.upper() for each in (token, following, third)]
            if inside and depth == 1 and said[:2] == ["NOT", "NULL"] and said[2] != "ON":
                return sql[start : token.offset], sql[token.offset : following.offset + 4]
        return None

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        # An INSERT that leaves a column out is checked before a trigger can fill it.
        if self.old.required and not self._required:
            yield "its NOT NULL has an ON CONFLICT clause"
        unset = f"(SELECT {f'({self.old.default})' if self.old.default else 'NULL'} AS {self.OLD})"
        for each in self.constraints(CHECK):
            condition = self.split(each.definition, "(")[1]
            if len(each.columns) > 1 or self.session.value(f"SELECT NOT {condition} FROM {unset} AS {self.T}"):
                yield f"{each.name or each.definition} would be checked before a trigger can fill it"
        for index in self.indexes:
            if index.unique and self.default:
                yield f"its default could collide in the unique index {index.name} before a trigger replaces it"
        for trigger in self._watchers():
            if _SKIPS_COPIES in trigger.definition:
                yield f"the trigger {trigger.name} is adapted to another rename, which must end first"

    def differ(self, one: str, other: str) -> str:
        return f"{one} IS NOT {other}{' COLLATE BINARY' * bool(self.old.collation)}"

    def _watchers(self) -> list[Trigger]:
        """The table's triggers that any UPDATE fires."""
        return [trigger for trigger in self.triggers("UPDATE") if trigger not in self.triggers("UPDATE", "OF")]

    def fired_by_copy(self) -> list[Trigger]:
        return []

    def _skipping_copies(self, trigger: Trigger) -> str:
        head, body = self.split(trigger.definition, "BEGIN")
        head, when = self.split(head, "WHEN")
        before, after = (self.differ(f"{row}.{self.NEW}", f"{row}.{self.OLD}") for row in ("OLD", "NEW"))
        own = f" AND ({when[4:].strip()}\n    )" if when else ""
        return f"{head.rstrip()}\n    WHEN {_SKIPS_COPIES} (NOT ({before}) OR {after}){own}\n{body}"

    def _edit(self, before: str, after: str, *, required: bool) -> str:
        """Changes the table's stored definition, as SQLite's manual does for a NOT NULL. No row is rewritten."""
        table, column = _literal(self.table.name), _literal(self.old.name)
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

    def expand(self) -> str:
        table, old, new, (insert, update) = self.T, self.OLD, self.NEW, self.sync_triggers()
        row = " AND ".join(f"{name} IS NEW.{name}" for name in (self.quote(c.name) for c in key_of(self.table)))
        sql, refusal, unset = "", "", ""
        if self._required:
            lead, not_null = self._required
            sql += f"-- An INSERT that gives only {new} would fail before a trigger could fill {old}.\n"
            sql += "-- Until the contraction, the triggers refuse NULL instead.\n"
            sql += self._edit(lead + not_null, lead + self._mark(), required=False) + "\n"
            message = _literal(f"NOT NULL constraint failed: {self.table.name}.{self.new}")
            refusal = f"    SELECT RAISE(ABORT, {message}) FROM {table} WHERE {row} AND {old} IS NULL;\n"
            unset = f" OR NEW.{old} IS NULL"
        collation = self.old.collation and f"COLLATE {self.quote(self.old.collation)}"
        parts = [new, self.old.type, collation, self.default and f"DEFAULT {self.default}"]
        sql += f"ALTER TABLE {table} ADD COLUMN {' '.join(filter(None, parts))};\n"
        sql += self.sync_comment()
        for name, event, given in (
            (insert, "INSERT", self.differ(new, self.default or "NULL")),
            (update, f"UPDATE OF {old}, {new}", self.differ(f"NEW.{new}", f"OLD.{new}")),
        ):
            differ = self.differ(new, old)
            sql += (
                f"CREATE TRIGGER {name} AFTER {event} ON {table}\n"
                f"    WHEN {self.differ(f'NEW.{new}', f'NEW.{old}')}{unset}\nBEGIN\n"
                f"    UPDATE {table} SET {old} = {new} WHERE {row} AND {differ} AND {given};\n"
                f"    UPDATE {table} SET {new} = {old} WHERE {row} AND {differ};\n{refusal}END;\n"
            )
        for trigger in self._watchers():
            sql += f"\n-- {COPYING.replace('this copy', 'a copy')}\n"
            sql += f"DROP TRIGGER {self.quote(trigger.name)};\n{self._skipping_copies(trigger)};\n"
        return sql

    def _copy(self, name: str) -> str:
        return self.quote(self.copy_name(name.removeprefix("sqlite_")))

    def enforce(self) -> dict[str, str]:
        sql = ""
        for index in self.indexes:
            keys = self.keys_of(index) or f"({', '.join(self.quote(name or '') for name in index.columns)})"
            sql += f"CREATE {'UNIQUE ' * index.unique}INDEX {self._copy(index.name)} ON {self.T} {self.swap(keys)};\n"
        return {"index": sql}

    def contract(self) -> str:
        table, old, new = self.T, self.OLD, self.NEW
        sql = "".join(f"DROP TRIGGER {name};\n" for name in self.sync_triggers())
        sql += "".join(f"DROP INDEX {self._copy(index.name)};\n" for index in self.indexes)
        for trigger in self._watchers():
            sql += f"DROP TRIGGER {self.quote(trigger.name)};\n{trigger.definition};\n"
        if self._required:
            sql += self._edit(self._mark(), self._required[1], required=True)
        return sql + (
            f"\n-- {old} has the indexes and constraints, so it takes the values and the name of {new}.\n"
            "-- sqlmigrate:allow unbatched-change the backfill has just been verified, so no row differs\n"
            f"UPDATE {table} SET {old} = {new} WHERE {self.differ(new, old)};\n"
            f"ALTER TABLE {table} DROP COLUMN {new};\n"
            f"{self.farewell('rename-column')}ALTER TABLE {table} RENAME COLUMN {old} TO {new};\n"
        )


RENAME = SQLiteRename
