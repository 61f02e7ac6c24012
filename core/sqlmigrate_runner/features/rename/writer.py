"""What every database's way of renaming a column has in common. Each has a subclass in dialects/."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ...database.parts import language_of
from ...errors import DatabaseError, Unsupported
from ...schema.catalog import CHECK, FOREIGN_KEY, Catalog, Column, Constraint, Index, Table, Trigger
from ...schema.triggers import fires
from ...sql.syntax import Syntax, Token, unquote
from ..backfill.table import key_of

if TYPE_CHECKING:
    from ...database.session import Session

# Servers cut or refuse longer names.
NAME_BYTES = 63
_ROW_FIELD = r"\bNEW\.[`\"]?%s(?!\w)"
COPYING = "The table's own triggers must not take this copy for a change by a user."


class Rename:
    """Writes the SQL of a rename's files, and runs none of it.

    `default_is_stable` says that the old column's default, if any, has one value throughout a statement.
    """

    def __init__(
        self, session: Session, catalog: Catalog, table: Table, old: Column, new: str, *, default_is_stable: bool
    ) -> None:
        self.session, self.catalog, self.table, self.old, self.new = session, catalog, table, old, new
        self.syntax: Syntax = language_of(session.dialect).syntax
        # The three names as SQL spells them.
        self.table_sql = self.qualified(table.name)
        self.old_sql = self.quote(old.name)
        self.new_sql = self.quote(new)
        # The new column's default while both exist. A trigger knows by it that an INSERT left the column out.
        self.default = old.default if default_is_stable and self.can_copy_default() else None

    @classmethod
    def with_exact_default(cls, session: Session, table: Table, column: Column) -> Column:
        """The column with its true default, where the catalog shows only an approximation."""
        return column

    @classmethod
    def server_obstacles(cls, session: Session, table: str) -> Iterator[str]:
        """What the server or the login has against a rename in this table, whose name is as SQL spells it.

        Asked again before the files run, since they are seldom written where they are applied.
        """
        return iter(())

    def can_copy_default(self) -> bool:
        """Whether a column that is added can be given the old one's default."""
        return True

    def quote(self, name: str) -> str:
        """Without quotes wherever the server reads it right."""
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            try:
                if self.session.value(f"SELECT {name} FROM (SELECT 7 AS {name}) AS {name}") == 7:
                    return name
            except DatabaseError as error:
                if error.connection_lost:
                    raise
        return self.session.dialect.quote(name)

    def qualified(self, name: str) -> str:
        """The name of something in the table's schema."""
        if self.table.schema == self.catalog.schema:
            return self.quote(name)
        return f"{self.quote(self.table.schema)}.{self.quote(name)}"

    def helper(self, purpose: str) -> str:
        """A name for a trigger, a function or the like."""
        return helper_name(purpose, self.table.name, self.old.name, self.new)

    def copy_name(self, name: str) -> str:
        """What the copy of an index or constraint is called."""
        tables = self.catalog.tables
        taken = {table.name.lower() for table in tables}
        taken |= {index.name.lower() for table in tables for index in table.indexes}
        taken |= {constraint.name.lower() for table in tables for constraint in table.constraints}
        swapped = [name[: word.start()] + self.new + name[word.end() :] for word in self._old_name_in(name)[-1:]]
        options = [*swapped, f"{name}_{self.new}", *(f"{name}_{self.new}_{n}" for n in range(2, len(taken) + 3))]
        return next(option for option in map(_shortened, options) if option.lower() not in taken)

    def keeps_name(self, name: str) -> bool:
        """Whether the copy takes the original's name in the end, as that says nothing of the column."""
        return not self._old_name_in(name)

    def _old_name_in(self, name: str) -> list[re.Match[str]]:
        return list(re.finditer(rf"(?<![^\W_]){re.escape(self.old.name)}(?![^\W_])", name, re.IGNORECASE))

    def is_old(self, before: str, token: Token, after: str) -> bool:
        """Whether a token between these two is the old column."""
        named = token.kind in ("word", "name") and unquote(token.text).lower() == self.old.name.lower()
        return named and before.upper() not in ("::", "COLLATE", "AS") and after not in (".", "(")

    def on_new_column(self, sql: str) -> str:
        """An expression or a list of columns, on the new column."""
        tokens = list(self.syntax.tokens(sql))
        texts = ["", *(token.text for token in tokens), ""]
        for at, token in reversed(list(enumerate(tokens))):
            if self.is_old(texts[at], token, texts[at + 2]):
                sql = sql[: token.offset] + self.new_sql + sql[token.offset + len(token.text) :]
        return sql

    def split(self, sql: str, word: str) -> tuple[str, str]:
        """The text before the first such word or symbol, and from it on."""
        at = next((token.offset for token in self.syntax.tokens(sql) if token.text.upper() == word), len(sql))
        return sql[:at], sql[at:]

    def keys_of(self, index: Index) -> str:
        return self.split(index.definition, "(")[1]

    @cached_property
    def indexes(self) -> list[Index]:
        """Those that use the old column in any way."""
        return [
            index
            for index in self.table.indexes
            if self.old.name in index.columns or self.on_new_column(self.keys_of(index)) != self.keys_of(index)
        ]

    def constraints(self, *kinds: str) -> list[Constraint]:
        name = self.old.name.lower()
        return [c for c in self.table.constraints if c.kind in kinds and name in map(str.lower, c.columns)]

    def copied_definition(self, constraint: Constraint) -> str:
        """Its definition on the new column. What a foreign key refers to stays as it is."""
        own, target = self.split(constraint.definition, "REFERENCES")
        return self.on_new_column(own) + target

    def triggers(self, *words: str) -> list[Trigger]:
        """The table's triggers with all of these words in their heading."""
        return [trigger for trigger in self.table.triggers if fires(trigger, *words)]

    def sync_triggers(self) -> list[str]:
        """The names of those for INSERT and for UPDATE, where one trigger cannot serve both."""
        return [self.quote(self.helper(purpose)) for purpose in ("sync_insert", "sync_update")]

    def sync_comment(self) -> str:
        old, new = self.old_sql, self.new_sql
        return f"\n-- A write that gives {new} a value sets {old} too. After any other, {new} follows {old}.\n"

    def fired_by_copy(self) -> list[Trigger]:
        """The table's triggers that the backfill cannot keep from firing."""
        return self.triggers("AFTER", "UPDATE")

    def obstacles(self) -> Iterator[str]:
        """Whatever cannot be carried over safely, by name."""
        table, old = self.table, self.old
        yield from self.server_obstacles(self.session, self.table_sql)
        if not key_of(table):
            yield f"{table.name} has no primary key for the backfill to walk"
        if old.name in (column.name for column in key_of(table)):
            yield f"it is part of the key of {table.name}"
        if old.identity or old.generated is not None:
            yield "the server computes its values"
        if old.nullable and old.default != self.default:
            yield f"its default {old.default} cannot be told from a value, nor a NULL from a value left out"
        for column in table.columns:
            if column.name != old.name and any(mentions(sql, old.name) for sql in (column.generated, column.default)):
                yield f"the column {column.name} is computed from it"
        for trigger in table.triggers:
            if mentions(trigger.definition, old.name):
                yield f"the trigger {trigger.name} uses it"
        yield from (
            f"{name} is part of another rename, which must end first" for name in self._shared_with_other_renames()
        )
        for other in self.catalog.tables:
            for constraint in other.constraints:
                schema, target = constraint.references or ("", "")
                same = (schema, target.lower()) == (table.schema, table.name.lower())
                if same and old.name.lower() in map(str.lower, constraint.referenced_columns):
                    yield f"the foreign key {constraint.name or constraint.definition} of {other.name} refers to it"
            if "view" in other.kind and self._reads(other):
                yield f"the {other.kind} {other.name} uses it"

    def _shared_with_other_renames(self) -> list[str]:
        """The indexes and constraints that also have a column which is being renamed."""
        code = " ".join(trigger.definition for trigger in self.table.triggers if trigger.name.startswith("sync_"))
        key = {column.name for column in key_of(self.table)}
        others = [column.name for column in self.table.columns if column.name not in key]
        busy = [name for name in others if re.search(_ROW_FIELD % re.escape(name), code)]
        texts = {index.name: self.keys_of(index) or " ".join(map(str, index.columns)) for index in self.indexes}
        texts |= {each.name: " ".join(each.columns) for each in self.constraints(CHECK, FOREIGN_KEY)}
        return [name for name, sql in texts.items() if any(mentions(sql, column) for column in busy)]

    def _reads(self, view: Table) -> bool:
        if view.uses:
            return (self.table.schema, self.table.name, self.old.name) in view.uses
        return mentions(view.definition, self.table.name) and mentions(view.definition, self.old.name)

    def suspects(self) -> list[str]:
        """Stored code that may use the old column, which only its author can tell."""
        code = [(f"the routine {each.name}", each.source) for each in self.catalog.functions if not each.trigger]
        for other in self.catalog.tables:
            if other is not self.table:
                code += ((f"the trigger {trigger.name}", trigger.definition) for trigger in other.triggers)
        return [name for name, sql in code if mentions(sql, self.table.name) and mentions(sql, self.old.name)]

    def differ(self, one: str, other: str) -> str:
        """A condition that sees every difference, be it only of case or of NULL."""
        raise NotImplementedError

    def has_unfilled_rows(self) -> bool:
        """Once both columns exist. If there is no such row, it reads the whole table."""
        return bool(
            self.session.query(
                f"SELECT 1 FROM {self.table_sql} WHERE {self.differ(self.new_sql, self.old_sql)} LIMIT 1"
            )
        )

    def expand(self) -> str:
        raise NotImplementedError

    def backfill(self) -> str:
        return self.backfill_with()

    def backfill_with(self, settings: str = "", also: str = "") -> str:
        """The backfill, with `settings` before its UPDATE, and `also` after its assignment."""
        differ = self.differ(self.new_sql, self.old_sql)
        return (
            f"-- sqlmigrate:backfill table={self.table_sql}\n"
            f"-- sqlmigrate:verify SELECT count(*) FROM {self.table_sql} WHERE {differ}\n"
            f"{settings}UPDATE {self.table_sql} SET {self.new_sql} = {self.old_sql}{also} "
            f"WHERE {differ} AND {{batch}};\n"
        )

    def enforce(self) -> dict[str, str]:
        """The files between the backfill and the contraction, by the name of their step. Empty ones are left out."""
        raise NotImplementedError

    def contract(self) -> str:
        raise NotImplementedError

    def removal_waiver(self, rule: str) -> str:
        """The waiver for taking the old name away. A release that uses it holds the file all the same."""
        reason = f"{self.new_sql} has replaced {self.old_sql}, whose releases must be retired first"
        return f"-- sqlmigrate:allow {rule} {reason}\n"

    def constraint_waiver(self) -> str:
        """For the copy of a constraint."""
        return (
            f"-- sqlmigrate:allow add-constraint {self.old_sql} has this constraint already, and both hold one value\n"
        )


def mentions(sql: str | None, name: str) -> bool:
    return re.search(rf"(?<![\w']){re.escape(name)}(?![\w'])", sql or "", re.IGNORECASE) is not None


def refusal(table: Table, column: Column, obstacles: list[str]) -> Unsupported:
    return Unsupported(
        f"{table.name}.{column.name} cannot be renamed safely while apps run, so no file was written",
        details=obstacles,
        hint="change these first, or keep the column and map it under the new name in your models",
    )


def helper_name(purpose: str, table: str, old: str, new: str) -> str:
    return _shortened(f"{purpose}_{table}_{old}_{new}")


def copy_mark(old: str) -> str:
    """The new column's comment while both exist, where an app's login cannot see triggers."""
    return f"COMMENT 'sqlmigrate: copy {hashlib.sha256(old.encode()).hexdigest()[:8]}'"


def _shortened(name: str) -> str:
    if len(name.encode()) <= NAME_BYTES:
        return name
    return f"{name.encode()[: NAME_BYTES - 9].decode(errors='ignore')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
