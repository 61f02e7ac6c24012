"""Renaming a column on MySQL and MariaDB, where each statement commits, so each must leave a table that apps can use.

Every ALTER TABLE says LOCK=NONE: a server that would have to keep writers out refuses instead.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....scripts.syntax import Token, unquote
from ...catalog import CHECK, FOREIGN_KEY, Constraint
from ...renames import COPYING, Rename, mentions
from ...triggers import assigns

_EXACT = re.compile(r"(?:\w*int|decimal|float|double|bit|year|date|datetime|time|timestamp|\w*binary|\w*blob)\b")
_JSON = ("longtext", "utf8mb4_bin")
_RESUMABLE = "-- sqlmigrate:allow not-rerunnable if a later statement fails, go on with `migrate --resume`\n"
_STRICT = """-- Only in strict mode does the server add NOT NULL without locking the table.
SET sql_mode = CONCAT(@@sql_mode, ',STRICT_TRANS_TABLES');
"""
_PARTITIONS = """
SELECT DISTINCT CONCAT_WS(' ', partition_expression, subpartition_expression) FROM information_schema.partitions
WHERE table_schema = ? AND table_name = ?
"""


class MySQLRename(Rename):
    def is_old(self, before: str, token: Token, after: str) -> bool:
        # The server quotes every column, and a bracket after one is the length of a prefix.
        return token.kind == "name" and unquote(token.text).lower() == self.old.name.lower()

    def _checks(self, *, inline: bool) -> list[Constraint]:
        """MariaDB keeps a check that was written with a column in that column's definition, under its name."""
        own = self.old.name if self.session.dialect.name == "mariadb" else None
        return [each for each in self.constraints(CHECK) if (each.name == own) == inline and not self._is_json(each)]

    def _is_json(self, check: Constraint) -> bool:
        """How MariaDB lists its JSON. Only under that name can such a column be modified in place."""
        old, definition = self.old, f"CHECK (json_valid({self.session.dialect.quote(check.name)}))"
        return (old.name, old.type, old.collation, check.definition) == (check.name, *_JSON, definition)

    def _born_required(self) -> bool:
        """MariaDB cannot make a TIMESTAMP required later without locking the table."""
        return (
            self.session.dialect.name == "mariadb" and self.old.type.startswith("timestamp") and not self.old.nullable
        )

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        if "ON UPDATE" in self.old.rest.partition("COMMENT")[0]:
            yield "it has ON UPDATE, whose value a trigger cannot see"
        if self._born_required() and not self.default:
            yield "a required TIMESTAMP needs a default, such as CURRENT_TIMESTAMP, to be added online"
        for index in self.table.indexes:
            if index.definition.startswith(("FULLTEXT", "SPATIAL")):
                yield f"with the full-text or spatial index {index.name}, the table cannot be altered online"
        for each in self._checks(inline=False):
            yield f"the check {each.name} cannot be added again without locking the table"
        for each in self.constraints(FOREIGN_KEY):
            if re.search(r"\bON (?:DELETE SET|UPDATE SET|UPDATE CASCADE)\b", each.definition):
                yield f"the foreign key {each.name} changes it without firing triggers"
        partitions = self.session.query(_PARTITIONS, [self.table.schema, self.table.name])
        if any(mentions(str(expression), self.old.name) for (expression,) in partitions):
            yield "the table is partitioned by it"

    def differ(self, one: str, other: str) -> str:
        # Most collations take 'a' for 'A', and 'a ' for 'a'.
        form = "{}" if _EXACT.match(self.old.type) else "CAST({} AS BINARY)"
        return f"NOT ({form.format(one)} <=> {form.format(other)})"

    def _type(self) -> str:
        if any(map(self._is_json, self.constraints(CHECK))):
            return "json"
        collation = self.old.collation
        return self.old.type + (
            f" CHARACTER SET {collation.partition('_')[0]} COLLATE {collation}" if collation else ""
        )

    def _new(self, default: str | None, *, nullable: bool = True) -> str:
        checks = map(self.carried, self._checks(inline=True))
        parts = [self.NEW, self._type(), "NULL" if nullable else "NOT NULL", default and f"DEFAULT {default}"]
        return " ".join(filter(None, [*parts, self.old.rest, *checks]))

    def _alter(self, *actions: str) -> str:
        separator = ",\n    " if len(actions) > 1 else ", "
        return f"ALTER TABLE {self.T}{separator[1:]}{separator.join([*actions, 'LOCK=NONE'])};\n" * bool(actions)

    def _stamped(self) -> list[str]:
        """The columns that the table's own triggers set in an UPDATE. Those of another rename do not count."""
        own = (trigger for trigger in self.triggers("BEFORE", "UPDATE") if not trigger.name.startswith("sync_update_"))
        code = " ".join(trigger.definition for trigger in own)
        return [self.quote(column.name) for column in self.table.columns if assigns(code, column.name)]

    def expand(self) -> str:
        old, new, (insert, update) = self.OLD, self.NEW, self.sync_triggers()
        first = self._new(self.default, nullable=False) if self._born_required() else self._new(None)
        sql = _RESUMABLE + self._alter(f"ADD COLUMN {first}")
        declared, given = "", f"NEW.{new} IS NOT NULL"
        if self.default:
            sql += self._alter(f"MODIFY COLUMN {self._new(self.default)}") * (not self._born_required())
            declared = f"    DECLARE left_out {self._type()} DEFAULT {self.default};\n"
            given = self.differ(f"NEW.{new}", "left_out")
        elif self.old.required and self.session.dialect.name == "mariadb":
            sql += f"-- MariaDB refuses an INSERT ... SELECT that leaves {old} out before any trigger runs.\n"
            sql += self._alter(f"ALTER COLUMN {old} SET DEFAULT ({new})")
        choice = (
            f"THEN\n        SET NEW.{old} = NEW.{new};\n    ELSE\n        SET NEW.{new} = NEW.{old};\n    END IF;\n"
        )
        kept = ""
        if stamped := self._stamped():
            undone = ", ".join(f"NEW.{name} = OLD.{name}" for name in stamped)
            kept = f"    -- {COPYING}\n    IF @sqlmigrate_copying THEN\n        SET {undone};\n    END IF;\n"
        sql += self.sync_comment()
        return sql + (
            "DELIMITER //\n"
            f"CREATE TRIGGER {update} BEFORE UPDATE ON {self.T} FOR EACH ROW\n"
            f"BEGIN\n    IF {self.differ(f'NEW.{new}', f'OLD.{new}')} {choice}{kept}END//\n"
            f"CREATE TRIGGER {insert} BEFORE INSERT ON {self.T} FOR EACH ROW\n"
            f"BEGIN\n{declared}    IF {given} {choice}END//\n"
            "DELIMITER ;\n"
        )

    def backfill(self) -> str:
        timed = [self.quote(c.name) for c in self.table.columns if "ON UPDATE" in c.rest.partition("COMMENT")[0]]
        settings = f"-- {COPYING}\nSET @sqlmigrate_copying = 1;\n" * bool(self._stamped())
        settings += "-- A column that is set to itself keeps its time, in spite of ON UPDATE.\n" * bool(timed)
        return self.copying(settings, "".join(f", {name} = {name}" for name in timed))

    def _unchecked(self) -> str:
        why = f"-- The rows have passed the foreign key on {self.OLD}. Checking them again would lock the table."
        return f"{why}\nSET foreign_key_checks = 0;\n" * bool(self.constraints(FOREIGN_KEY))

    def enforce(self) -> dict[str, str]:
        def named(name: str) -> str:
            return self.quote(self.copy_name(name))

        indexes = [f"ADD {'UNIQUE ' * i.unique}KEY {named(i.name)} {self.swap(self.keys_of(i))}" for i in self.indexes]
        keys = self._alter(
            *(f"ADD CONSTRAINT {named(c.name)} {self.carried(c)}" for c in self.constraints(FOREIGN_KEY))
        )
        return {"index": self._alter(*indexes), "constrain": keys and self._unchecked() + self.waiver() + keys}

    def contract(self) -> str:
        actions = [f"DROP FOREIGN KEY {self.quote(each.name)}" for each in self.constraints(FOREIGN_KEY)]
        actions += (f"DROP INDEX {self.quote(index.name)}" for index in self.indexes)
        sql = ""
        if not self.old.nullable:
            checks = (each.definition for each in self._checks(inline=True))
            # The trigger takes the default from it.
            default = [f"DEFAULT {self.default}"] * bool(self.default)
            actions.append(" ".join(["MODIFY COLUMN", self.OLD, self._type(), "NULL", *default, *checks]))
            # Not sooner: in a trigger, a required column that an INSERT left out need not read as NULL.
            actions.append(f"MODIFY COLUMN {self._new(self.old.default, nullable=False)}")
            sql += _STRICT + self._unchecked()
        if actions:
            sql += f"-- First {self.OLD} stops demanding anything, so that writes succeed once nothing fills it.\n"
            sql += _RESUMABLE + self._alter(*actions)
        sql += f"-- In this order, or an UPDATE would copy back from {self.OLD} what no INSERT had put there.\n"
        sql += "".join(f"DROP TRIGGER IF EXISTS {name};\n" for name in reversed(self.sync_triggers()))
        names = filter(self.keeps_name, (index.name for index in self.indexes))
        renames = [f"RENAME INDEX {self.quote(self.copy_name(name))} TO {self.quote(name)}" for name in names]
        return sql + self.farewell("drop-column") + self._alter(f"DROP COLUMN {self.OLD}", *renames)


RENAME = MySQLRename
