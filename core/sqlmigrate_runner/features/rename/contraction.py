"""A contraction describes the column as it was when the files were written. What was added since would go with it."""

from __future__ import annotations

from collections.abc import Iterator

from ...database.session import Session
from ...errors import FileError, Place
from ...migrations.migration import Migration
from ...schema.catalog import CHECK, FOREIGN_KEY, Column, Table
from ...sql.syntax import name_parts
from .phases import CONTRACT, Heading
from .writer import mentions


def require_nothing_lost(session: Session, migration: Migration) -> None:
    heading = Heading.within(migration.name, migration.chunks())
    # On SQLite it is the old column that stays, under the new name.
    if not heading or heading.step != CONTRACT or session.dialect.family == "sqlite":
        return
    *schema, name, old_name = name_parts(heading.column)
    table = session.catalog([name]).table(name, *schema)
    if not table:
        return
    old = table.column(old_name)
    new = table.column(name_parts(heading.new)[0])
    if not (old and new):
        return
    losses = list(_losses(table, old, new))
    if not old.nullable and new.nullable and not migration.contains("not null"):
        losses.append(f"{old.name} is required, and this file does not make {new.name} so")
    # MariaDB lists its JSON as longtext.
    if migration.contains("modify column") and new.type != "longtext" and not migration.contains(new.type.lower()):
        losses.append(f"{new.name} is {new.type}, and this file would give it its former type")
    # On MySQL the rename itself changes the old column's default, so the two cannot be compared.
    sets_default = old.default and migration.contains(f"set default {old.default.lower()}")
    if session.dialect.family == "postgres" and old.default != new.default and not sets_default:
        losses.append(f"{new.name} would not have the default of {old.name}")
    if losses:
        raise FileError(
            f"{heading.column} has changed since the rename was written, and this file would lose that",
            place=Place(migration.name),
            details=losses,
            hint=f"in an earlier file, do the same for {heading.new} or take it from {old.name}; "
            "and bring this file up to date",
        )


def _losses(table: Table, old: Column, new: Column) -> Iterator[str]:
    if (old.type, old.collation) != (new.type, new.collation):
        yield f"{old.name} is {_type(old)}, but {new.name} is {_type(new)}"
    # They are counted, since the server may spell a copy's definition differently.
    copies = _attached(table, new)
    for kind, names in _attached(table, old).items():
        if len(names) > len(copies[kind]):
            yield f"{new.name} has no copy of one of the {kind} {', '.join(names)}"


def _type(column: Column) -> str:
    return f"{column.type} COLLATE {column.collation}" if column.collation else column.type


def _attached(table: Table, column: Column) -> dict[str, list[str]]:
    indexes = [index for index in table.indexes if mentions(index.definition.partition("(")[2], column.name)]
    # The rename's own check only stands in for NOT NULL.
    constraints = [c for c in table.constraints if column.name in c.columns and not c.name.startswith("not_null_")]
    return {
        "indexes": [index.name for index in indexes if not index.unique],
        "unique indexes": [index.name for index in indexes if index.unique],
        "checks": [constraint.name for constraint in constraints if constraint.kind == CHECK],
        "foreign keys": [constraint.name for constraint in constraints if constraint.kind == FOREIGN_KEY],
    }
