"""Where registered apps disagree with the schema, or with each other, in ways that raise no error.

Releases of one app are not compared with each other, since a new one is meant to differ from the last.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import NamedTuple

from ...schema.catalog import FOREIGN_KEY, Catalog, Column, Table
from ..apps.footprint import MappedColumn, MappedTable
from ..apps.table import Release

_DECIMAL = re.compile(r"(?:numeric|decimal) ?\( ?(\d+)(?: ?, ?(\d+))? ?\)", re.IGNORECASE)
_FLOAT = re.compile(r"float|double|real", re.IGNORECASE)
_LENGTH = re.compile(r"n?(?:var)?char(?:acter)?(?: varying)? ?\( ?(\d+) ?\)$", re.IGNORECASE)
_REFUSES = ("restrict", "no action")
_DELETES = {"cascade": "deletes these rows", "set null": "sets them to NULL", "set default": "sets them to the default"}


class Disagreement(NamedTuple):
    """`topic` is decimal, length, time-zone, on-delete or version."""

    table: str
    column: str
    topic: str
    text: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}: {self.text}"


class _Use(NamedTuple):
    """One release's view of a live column. `model` is None if it maps the table without the column."""

    release: Release
    table: MappedTable
    model: MappedColumn | None


# Each topic, with its text.
_Found = Iterator[tuple[str, str]]


def disagreements(releases: Iterable[Release], catalog: Catalog) -> list[Disagreement]:
    users: dict[tuple[str, str], list[tuple[Release, MappedTable]]] = defaultdict(list)
    for release in releases:
        for mapped in release.footprint.tables:
            if (table := catalog.table(mapped.name, mapped.schema)) and not table.is_view:
                users[table.schema, table.name].append((release, mapped))
    found = []
    for table in catalog.tables:
        if not (own := users.get((table.schema, table.name))):
            continue
        name = table.name if table.schema == catalog.schema else f"{table.schema}.{table.name}"
        for column in table.columns:
            uses = [_Use(release, mapped, mapped.column(column.name)) for release, mapped in own]
            found += [Disagreement(name, column.name, topic, text) for topic, text in _judge(table, column, uses)]
    return list(dict.fromkeys(found))


def _judge(table: Table, column: Column, uses: list[_Use]) -> _Found:
    """Where an app is at odds with the schema, that is the cause, and the apps are not compared on that topic."""
    keys = (key for key in table.constraints if key.kind == FOREIGN_KEY and column.name in key.columns)
    on_delete = next((key.on_delete for key in keys), None)
    told: set[str] = set()
    for release, _, model in uses:
        if model is None:
            continue
        for topic, text in _with_schema(model, column, on_delete):
            told.add(topic)
            yield topic, f"{release}, {text}"
    for first, second in permutations(uses, 2):
        if first.release.app != second.release.app:
            between = _with_another(first, second, column, on_delete)
            yield from ((topic, text) for topic, text in between if topic not in told)


def _with_schema(model: MappedColumn, column: Column, on_delete: str | None) -> _Found:
    but = f"but the column is {column.type}"
    if model.precision is not None:
        says = f"expects {_decimal(model)}, {but}"
        if digits := _DECIMAL.match(column.type):
            if model.scale is not None and model.scale != int(digits[2] or 0):
                yield "decimal", f"{says}, so values are rounded"
            elif model.precision > int(digits[1]):
                yield "decimal", f"{says}, so large values do not fit"
        elif model.scale is not None and _FLOAT.match(column.type) and not _FLOAT.match(model.type):
            yield "decimal", f"{says}, so values are not exact"
    if model.length is not None and (length := _LENGTH.match(column.type)) and model.length > int(length[1]):
        yield "length", f"allows {model.length} characters, {but}, so long values are cut or refused"
    # The type that the framework would create is right too: Django's has a zone even without USE_TZ.
    if model.aware is not None and _has_zone(column.type) not in (None, model.aware, _has_zone(model.type)):
        times = "times with a zone" if model.aware else "times without a zone"
        yield "time-zone", f"uses {times}, {but}, so they shift with the session's zone"
    # "no action" is also what a model says that says nothing.
    expects = model.on_delete not in (None, "no action")
    # An app that sees to the rows itself needs only that the database leaves them alone.
    sees_to_it = model.emulated and on_delete not in _DELETES
    wanted, actual = _effect(model.on_delete), _effect(on_delete)
    if expects and not sees_to_it and wanted != actual:
        yield "on-delete", f"expects that deleting from {model.references} {wanted}, but the database {actual}"


def _with_another(first: _Use, second: _Use, column: Column, on_delete: str | None) -> _Found:
    """It is called for both orders of a pair, and finds each disagreement in only one of them."""
    (a, _, one), (b, table, other) = first, second
    if one and one.version and table.writes and not (other and other.version):
        yield "version", f"{a}, uses it as a version counter, but {b}, does not, so updates can be lost"
    if not (one and other):
        return
    if one.precision and other.precision and (one.scale or 0, one.precision) > (other.scale or 0, other.precision):
        yield "decimal", f"{a}, expects {_decimal(one)}, but {b}, only {_decimal(other)}"
    if one.length and other.length and one.length > other.length:
        yield "length", f"{a}, allows {one.length} characters, but {b}, only {other.length}"
    if one.aware and other.aware is False and not _has_zone(column.type):
        yield "time-zone", f"{a}, uses times with a zone, but {b}, without, and the column keeps none"
    mine, theirs = _effect(one.on_delete), _effect(other.on_delete if other.emulated else on_delete)
    # Where the database refuses what the other app does not see to, that app gets an error.
    loud = not other.emulated and on_delete in _REFUSES
    our_turn = not other.emulated or other.on_delete == "no action" or mine < theirs
    if one.emulated and one.on_delete in (*_DELETES, "restrict") and mine != theirs and not loud and our_turn:
        yield "on-delete", f"deleting from {one.references} {mine} in {a}, but {theirs} in {b}"


def _decimal(model: MappedColumn) -> str:
    return f"decimal({model.precision},{model.scale or 0})"


def _effect(on_delete: str | None) -> str:
    return "refuses while they exist" if on_delete in _REFUSES else _DELETES.get(on_delete or "", "leaves orphans")


def _has_zone(type: str) -> bool | None:
    """None where the type's name does not say."""
    zone = re.search(r"(with|without) time zone", type.lower())
    return zone[1] == "with" if zone else None
