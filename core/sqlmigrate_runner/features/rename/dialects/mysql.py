"""Renaming a column on MySQL and MariaDB, where each statement commits, so each must leave a table that apps can use.

Every ALTER TABLE says LOCK=NONE: a server that would have to keep writers out refuses instead.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....database.dialects.mysql import as_text
from ....schema.catalog import CHECK, FOREIGN_KEY, Column, Constraint, Table
from ....schema.triggers import assigns
from ....sql.syntax import Token, unquote
from ..writer import COPYING, Rename, copy_mark, mentions
from .mysql_defaults import exact_default, implicit_default, instant_of, is_garbled

if TYPE_CHECKING:
    from ....database.session import Session

_EXACT = re.compile(r"(?:\w*int|decimal|float|double|bit|year|date|datetime|time|timestamp|\w*binary|\w*blob)\b")
_FLOAT_DIGITS = 6
_JSON = ("longtext", "utf8mb4_bin")
_RESUMABLE = "-- sqlmigrate:allow not-rerunnable if a later statement fails, go on with `migrate --resume`\n"
_STRICT = """-- Only in strict mode does the server add NOT NULL without locking the table.
SET sql_mode = CONCAT(@@sql_mode, ',STRICT_TRANS_TABLES');
"""
_LENIENT = """-- Whatever the old column has taken, in any app's mode, the new one must take too.
SET sql_mode = '';
"""
_ZERO_DATES = """-- The column may hold zero dates.
SET sql_mode = REPLACE(REPLACE(REPLACE(@@sql_mode, 'TRADITIONAL', ''), 'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', '');
"""
_IN_UTC = "-- The default is given in UTC.\nSET time_zone = '+00:00';\n"
_THE_TABLE = "table_schema = ? AND table_name = ?"
_ENGINE = f"SELECT engine FROM information_schema.tables WHERE {_THE_TABLE}"
_HASHED = f"SELECT DISTINCT index_name FROM information_schema.statistics WHERE index_type = 'HASH' AND {_THE_TABLE}"
_PARTITIONS = f"""
SELECT DISTINCT CONCAT_WS(' ', partition_expression, subpartition_expression) FROM information_schema.partitions
WHERE {_THE_TABLE}
"""


class MySQLRename(Rename):
    @classmethod
    def with_exact_default(cls, session: Session, table: Table, column: Column) -> Column:
        return column._replace(default=exact_default(session, table, column))

    @classmethod
    def server_obstacles(cls, session: Session, table: str) -> Iterator[str]:
        grants = "\n".join(as_text(grant) for (grant,) in session.query("SHOW GRANTS"))
        if not re.search(r"(?m)^GRANT [^`'\n]*\b(?:ALL PRIVILEGES|TRIGGER)\b", grants):
            yield "this login lacks the TRIGGER privilege"
        is_super = re.search(r"(?m)^GRANT [^`'\n]*\b(?:ALL PRIVILEGES|SUPER|SET_USER_ID)\b.* ON \*\.\* ", grants)
        if not is_super and session.value("SELECT @@log_bin AND NOT @@log_bin_trust_function_creators"):
            yield "with the binary log on, creating a trigger needs SUPER or log_bin_trust_function_creators = 1"

    def can_copy_default(self) -> bool:
        # A trigger cannot tell what a default was that read other columns, or variables.
        tokens = self.syntax.tokens(self.old.default or "")
        return not any(token.kind == "name" or token.text.startswith("@") for token in tokens)

    def _left_out(self) -> str | None:
        """What the new column holds after an INSERT that leaves it out."""
        if self.old.required and self.old.type.startswith("enum"):
            # Even in strict mode, such a column takes its first value.
            return next(token.text for token in self.syntax.tokens(self.old.type) if token.kind == "string")
        return self.default

    def is_old(self, before: str, token: Token, after: str) -> bool:
        # The server quotes every column, and a bracket after one is the length of a prefix.
        return token.kind == "name" and unquote(token.text).lower() == self.old.name.lower()

    def _checks(self, *, inline: bool) -> list[Constraint]:
        """MariaDB keeps a check that was written with a column in that column's definition, under its name."""
        own = self.old.name if self.session.dialect.name == "mariadb" else None
        return [each for each in self.constraints(CHECK) if (each.name == own) == inline and not self._is_json(each)]

    def _is_json(self, check: Constraint) -> bool:
        """How MariaDB lists its JSON. Only under that name can such a column be modified in place."""
        return (
            check.name == self.old.name
            and check.definition == f"CHECK (json_valid({self.session.dialect.quote(check.name)}))"
            and (self.old.type, self.old.collation) == _JSON
        )

    def _added_as_required(self) -> bool:
        """MariaDB cannot make a TIMESTAMP required later without locking the table."""
        return (
            self.session.dialect.name == "mariadb" and self.old.type.startswith("timestamp") and not self.old.nullable
        )

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        if "ON UPDATE" in self.old.rest.partition("COMMENT")[0]:
            yield "it has ON UPDATE, whose value a trigger cannot see"
        texts = {"its type": self.old.type, "its default": self.old.default or ""}
        texts |= {f"the check {each.name}": each.definition for each in self._checks(inline=True)}
        texts |= {f"the index {index.name}": self.keys_of(index) for index in self.indexes}
        for name, sql in texts.items():
            if is_garbled(sql, self.syntax):
                yield f"{name} has characters that the server may not report as they are: {sql}"
        if self.session.dialect.name == "mysql":
            for name in self._defaults_from_columns():
                yield f"the default of {name} reads another column, which MySQL does too early under a trigger"
        digits = re.sub(r"\D", "", (self.old.default or "").partition("e")[0]).strip("0")
        if self.old.type in ("float", "float unsigned") and len(digits) >= _FLOAT_DIGITS:
            yield f"its default may have more digits than {self.old.default}, to which any ALTER TABLE rounds it"
        if self._added_as_required() and not self.default:
            yield "a required TIMESTAMP needs a default, such as CURRENT_TIMESTAMP, to be added online"
        for index in self.table.indexes:
            if index.definition.startswith(("FULLTEXT", "SPATIAL")):
                yield f"with the full-text or spatial index {index.name}, the table cannot be altered online"
        where = [self.table.schema, self.table.name]
        for (name,) in self.session.query(_HASHED, where):
            yield f"with the hash index {as_text(name)}, the table cannot be altered online"
        if (engine := as_text(self.session.value(_ENGINE, where))) != "InnoDB":
            yield f"a table of the engine {engine} cannot be altered online"
        for each in self._checks(inline=False):
            yield f"the check {each.name} cannot be added again without locking the table"
        for each in self.constraints(FOREIGN_KEY):
            if re.search(r"\bON (?:DELETE SET|UPDATE SET|UPDATE CASCADE)\b", each.definition):
                yield f"the foreign key {each.name} changes it without firing triggers"
        partitions = self.session.query(_PARTITIONS, where)
        if any(mentions(str(expression), self.old.name) for (expression,) in partitions):
            yield "the table is partitioned by it"

    def _defaults_from_columns(self) -> Iterator[str]:
        """The columns whose default reads another."""
        for column in self.table.columns:
            if any(token.kind == "name" for token in self.syntax.tokens(column.default or "")):
                yield column.name

    def differ(self, one: str, other: str) -> str:
        # Most collations take 'a' for 'A', and 'a ' for 'a'.
        form = "{}" if _EXACT.match(self.old.type) else "CAST({} AS BINARY)"
        return f"NOT ({form.format(one)} <=> {form.format(other)})"

    def _type(self) -> str:
        if any(map(self._is_json, self.constraints(CHECK))):
            return "json"
        collation = self.old.collation
        if not collation:
            return self.old.type
        return f"{self.old.type} CHARACTER SET {collation.partition('_')[0]} COLLATE {collation}"

    def _new_definition(self, default: str | None, *, nullable: bool = True, final: bool = False) -> str:
        checks = map(self.copied_definition, self._checks(inline=True))
        parts = [self.new_sql, self._type(), "NULL" if nullable else "NOT NULL", default and f"DEFAULT {default}"]
        rest = [self.old.rest] if final else [self.old.rest.partition("COMMENT")[0].strip(), copy_mark(self.old.name)]
        return " ".join(filter(None, [*parts, *rest, *checks]))

    def _settings(self) -> str:
        """For a file that alters the table or copies values."""
        sql = _ZERO_DATES if self.old.type.startswith(("date", "timestamp")) else ""
        return sql + _IN_UTC if instant_of(self.old) else sql

    def _on_update_columns(self) -> list[str]:
        """The columns with ON UPDATE."""
        return [self.quote(c.name) for c in self.table.columns if "ON UPDATE" in c.rest.partition("COMMENT")[0]]

    def _given(self) -> tuple[str, str]:
        """The INSERT trigger's declarations, and its test of whether the new column was given a value."""
        left_out = self._left_out()
        value = f"NEW.{self.new_sql}"
        if not left_out:
            return "", f"{value} IS NOT NULL"
        if instant := instant_of(self.old):
            # A trigger would read the default's text in the time zone of whoever writes.
            return "", f"NOT (UNIX_TIMESTAMP({value}) <=> {instant})"
        # As a local time, since a TIMESTAMP variable may land in the wrong one of the two hours at a clock change.
        declared = f"    DECLARE left_out {re.sub('^timestamp', 'datetime', self._type())} DEFAULT {left_out};\n"
        return declared, self.differ(value, "left_out")

    def _implicit(self) -> str | None:
        return implicit_default(self.old, self.session.dialect.name)

    def _copy_if(self, given: str, follows: str = "ELSE") -> str:
        """A trigger's IF: the old column takes the new one's value if that was `given`, and else the reverse."""
        old = f"NEW.{self.old_sql}"
        new = f"NEW.{self.new_sql}"
        to_old = f"SET {old} = {new};"
        to_new = f"SET {new} = {old};"
        note = ""
        if not self.old.nullable and (implicit := self._implicit()):
            note = f"    -- Under IGNORE or outside strict mode, the server stores {implicit} in place of NULL.\n"
            for_null = f"\n        IF {new} IS NULL THEN SET {new} = {implicit}; END IF;"
            # Where MySQL ignores an assignment of NULL, the column keeps what it held last.
            to_old = f"SET {old} = {implicit}, {old} = {new};{for_null}"
            to_new += for_null
        return f"{note}    IF {given} THEN\n        {to_old}\n    {follows}\n        {to_new}\n    END IF;\n"

    def _alter(self, *actions: str) -> str:
        if len(actions) == 1:
            return f"ALTER TABLE {self.table_sql} {actions[0]}, LOCK=NONE;\n"
        lines = "".join(f"    {action},\n" for action in actions)
        return f"ALTER TABLE {self.table_sql}\n{lines}    LOCK=NONE;\n"

    def _set_by_triggers(self) -> list[str]:
        """The columns that the table's own triggers set in an UPDATE. Those of another rename do not count."""
        own = (trigger for trigger in self.triggers("BEFORE", "UPDATE") if not trigger.name.startswith("sync_update_"))
        code = " ".join(trigger.definition for trigger in own)
        return [self.quote(column.name) for column in self.table.columns if assigns(code, column.name)]

    def expand(self) -> str:
        return self._add_column() + self._create_triggers()

    def _add_column(self) -> str:
        old, new = self.old_sql, self.new_sql
        first = (
            self._new_definition(self.default, nullable=False)
            if self._added_as_required()
            else self._new_definition(None)
        )
        sql = self._settings() + _RESUMABLE + self._alter(f"ADD COLUMN {first}")
        if left_out := self._left_out():
            if not self._added_as_required():
                sql += self._alter(f"MODIFY COLUMN {self._new_definition(left_out)}")
            if self.old.required:
                sql += "-- This is its default already, but a trigger would see NULL.\n"
                sql += self._alter(f"ALTER COLUMN {old} SET DEFAULT {left_out}")
        elif self.old.required and self.session.dialect.name == "mariadb":
            sql += f"-- MariaDB refuses an INSERT ... SELECT that leaves {old} out before any trigger runs.\n"
            sql += "-- Outside strict mode, one that gives neither column goes on working.\n"
            lenient = f"IFNULL({new}, {self._implicit() or 'NULL'})"
            sql += self._alter(f"ALTER COLUMN {old} SET DEFAULT (IF(LOCATE('STRICT', @@sql_mode), {new}, {lenient}))")
        return sql

    def _create_triggers(self) -> str:
        old, new = self.old_sql, self.new_sql
        insert, update = self.sync_triggers()
        declared, given = self._given()
        # Filling a row in an UPDATE that changes nothing would set the time in its ON UPDATE columns.
        follows = f"ELSEIF {self.differ(f'NEW.{old}', f'OLD.{old}')} THEN" if self._on_update_columns() else "ELSE"
        kept = ""
        if stamped := self._set_by_triggers():
            undone = ", ".join(f"NEW.{name} = OLD.{name}" for name in stamped)
            kept = f"    -- {COPYING}\n    IF @sqlmigrate_copying THEN\n        SET {undone};\n    END IF;\n"
        return (
            f"{_LENIENT}{self.sync_comment()}"
            "DELIMITER //\n"
            f"CREATE TRIGGER {update} BEFORE UPDATE ON {self.table_sql} FOR EACH ROW\n"
            f"BEGIN\n{self._copy_if(self.differ(f'NEW.{new}', f'OLD.{new}'), follows)}{kept}END//\n"
            f"CREATE TRIGGER {insert} BEFORE INSERT ON {self.table_sql} FOR EACH ROW\n"
            f"BEGIN\n{declared}{self._copy_if(given)}END//\n"
            "DELIMITER ;\n"
        )

    def backfill(self) -> str:
        settings = _LENIENT
        if self._set_by_triggers():
            settings += f"-- {COPYING}\nSET @sqlmigrate_copying = 1;\n"
        timed = self._on_update_columns()
        if timed:
            settings += "-- A column that is set to itself keeps its time, in spite of ON UPDATE.\n"
        return self.backfill_with(settings, "".join(f", {name} = {name}" for name in timed))

    def _skip_key_checks(self) -> str:
        if not self.constraints(FOREIGN_KEY):
            return ""
        why = f"-- The rows have passed the foreign key on {self.old_sql}. Checking them again would lock the table."
        return f"{why}\nSET foreign_key_checks = 0;\n"

    def enforce(self) -> dict[str, str]:
        indexes = []
        for index in self.indexes:
            kind = "UNIQUE KEY" if index.unique else "KEY"
            indexes.append(
                f"ADD {kind} {self.quote(self.copy_name(index.name))} {self.on_new_column(self.keys_of(index))}"
            )
        keys = [
            f"ADD CONSTRAINT {self.quote(self.copy_name(key.name))} {self.copied_definition(key)}"
            for key in self.constraints(FOREIGN_KEY)
        ]
        files = {}
        if indexes:
            files["index"] = self._settings() + self._alter(*indexes)
        if keys:
            files["constrain"] = self._skip_key_checks() + self.constraint_waiver() + self._alter(*keys)
        return files

    def contract(self) -> str:
        actions = [f"DROP FOREIGN KEY {self.quote(each.name)}" for each in self.constraints(FOREIGN_KEY)]
        actions += (f"DROP INDEX {self.quote(index.name)}" for index in self.indexes)
        sql = self._settings()
        final = self._new_definition(self.old.default, nullable=self.old.nullable, final=True)
        if not self.old.nullable:
            checks = (each.definition for each in self._checks(inline=True))
            # The trigger takes the default from it.
            left_out = self._left_out()
            default = [f"DEFAULT {left_out}"] if left_out else []
            actions.append(" ".join(["MODIFY COLUMN", self.old_sql, self._type(), "NULL", *default, *checks]))
            sql += _STRICT
        # NOT NULL comes no sooner: in a trigger, a required column that an INSERT left out need not read as NULL.
        actions.append(f"MODIFY COLUMN {final}")
        sql += self._skip_key_checks()
        sql += f"-- First {self.old_sql} stops demanding anything, so that writes succeed once nothing fills it.\n"
        sql += _RESUMABLE + self._alter(*actions)
        sql += f"-- In this order, or an UPDATE would copy back from {self.old_sql} what no INSERT had put there.\n"
        sql += "".join(f"DROP TRIGGER IF EXISTS {name};\n" for name in reversed(self.sync_triggers()))
        names = filter(self.keeps_name, (index.name for index in self.indexes))
        renames = [f"RENAME INDEX {self.quote(self.copy_name(name))} TO {self.quote(name)}" for name in names]
        return sql + self.removal_waiver("drop-column") + self._alter(f"DROP COLUMN {self.old_sql}", *renames)
