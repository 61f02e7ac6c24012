"""Compares the schema before a transition with the one after it, which is all that a running application can see."""

from __future__ import annotations

from dataclasses import replace

from ..schema.catalog import CHECK, FOREIGN_KEY, PRIMARY_KEY
from .definitions import is_volatile
from .model import HISTORY, INDEX, Column, Constraint, Key, SchemaObject, Site, Table
from .queries import reads
from .reading import Reading, Transition


def end_transition(reading: Reading) -> None:
    transition = reading.transition
    if reading.deployment != HISTORY:
        existed = {old.id for old in transition.tables.values() if old}
        for key, old in transition.tables.items():
            new = reading.schema.tables.get(key)
            if old:
                _compare_table(reading, old, new)
            elif new and new.id not in existed:
                reading.note("create", new, None, _site(reading, "create", new.id))
        for name, item in transition.objects.items():
            if item and not reading.is_new(item):
                _compare_object(reading, name, item)
    reading.transition = Transition()


def _site(reading: Reading, aspect: str, *ids: object) -> Site:
    """The statement that last did this to the first of the ids, or else created it; and so on for the others."""
    keys = ((what, id) for id in ids for what in (aspect, "create"))
    return next(filter(None, map(reading.transition.sites.get, keys)), reading.site)


def _compare_object(reading: Reading, key: tuple[str, Key], old: SchemaObject) -> None:
    new = reading.schema.objects.get(key)
    site = _site(reading, "drop", key)
    if new:
        reading.schema.objects[key] = replace(new, created_in=old.created_in)
        if lost := [value for value in old.values if value not in new.values]:
            reading.report("change-enum", site=site, name=old.name, values=", ".join(map(repr, lost)))
    elif not old.internal and ("unused", key) not in reading.transition.sites:
        reading.report("drop-object", site=site, kind=key[0], name=old.name)


def _compare_table(reading: Reading, old: Table, new: Table | None) -> None:
    # The same table as it now is, which may have another name or be gone.
    moved = reading.transition.touched[old.id]
    if new is None and reading.schema.holds(moved):
        site = _site(reading, "rename", old.id)
        reading.note("rename", old, None, site, to=moved.name, rule="rename-table")
        reading.report("rename-table", old, site=site, to=moved.name)
        _break_views(reading, old, None, site, renamed=True)
        new = moved
    if new is None:
        rule = "drop-view" if old.view else "drop-table"
        site = _site(reading, "drop", old.id)
        reading.note("drop", old, None, site, rule=rule)
        reading.report(rule, old, site=site)
        _break_views(reading, old, None, site)
    elif old.key not in reading.dropped_in_case or old.id == new.id:
        _Comparison(reading, old, new).run()
        if new.view and not old.view and reading.schema.holds(moved):
            # Old writers reach the renamed table through the view that has its name.
            _Comparison(reading, old, moved, names=False).run()


def _break_views(reading: Reading, table: Table, column: str | None, site: Site, *, renamed: bool = False) -> None:
    """A server that keeps no track of what views need leaves them in place, to fail when they are read."""
    if reading.rules.cascades or (renamed and reading.rules.views_follow_renames):
        return
    views = list(reading.schema.views.values())
    # Grows on the way, since a broken view breaks those that read it.
    broken = [(table, column)]
    for gone, name in broken:
        for view in [view for view in views if view is not gone and reads(reading, view, gone, name)]:
            views.remove(view)
            broken.append((view, None))
            reading.note("drop", view, None, site, rule="drop-view")
            reading.report("drop-view/broken", view, site=site, name=".".join(filter(None, (gone.name, name))))


class _Comparison:
    """One table before and after. `new` may be another table or a view that has taken the name.

    Without `names`, applications do not see what the columns are called.
    """

    def __init__(self, reading: Reading, old: Table, new: Table, *, names: bool = True) -> None:
        self.reading, self.old, self.new, self.names = reading, old, new, names
        self.replaced = old.id != new.id
        self.emptied = self.replaced and not old.view and old.id not in new.sources
        # For each column that lives on, from its new id to its old one.
        self.old_ids: dict[int, int] = {}

    def run(self) -> None:
        reading, old, new = self.reading, self.old, self.new
        if self.replaced:
            self._replacement()
        if self.replaced or new.view:
            new.created_in = min(new.created_in, old.created_in)
        for key, column in old.columns.items():
            self._follow(key, column)
        for column in new.columns.values():
            if column.id not in self.old_ids and (old.complete or not self.replaced):
                site = self._site("null", column)
                reading.note("create", new, column, self._site("create", column))
                if column.required and not new.view:
                    reading.report("required-column", old, [column.name], site)
        if not new.view:
            self._constraints()

    def _replacement(self) -> None:
        reading, old = self.reading, self.old
        site = reading.transition.sites.get(("drop", old.id)) or _site(reading, "rename", old.id)
        if self.emptied:
            reading.note("truncate", old, None, site)
            reading.report("truncate-table", old, site=site)
        elif not (old.view or self.new.view):
            if not (old.complete or reading.is_new(old)):
                cause = f"the columns that {old.name} had before are not known"
                reading.report("unreadable", site=_site(reading, "drop", old.id), cause=cause)
            if not reading.rules.rebuilds_tables:
                reading.report("table-rewrite/copied", old, site=site)

    def _site(self, aspect: str, column: Column) -> Site:
        return _site(self.reading, aspect, column.id, self.new.id)

    def _follow(self, key: str, before: Column) -> None:
        reading, old, new = self.reading, self.old, self.new
        namesake = new.columns.get(key)
        if namesake is before:
            self.old_ids[before.id] = before.id
            return
        after = namesake if namesake and self._continues(before, namesake) else self._successor(before)
        gone = reading.transition.sites.get(("drop", before.id)) or _site(reading, "drop", old.id, new.id)
        if not after and not self.names:
            return
        if not after:
            if new.complete or not (self.replaced or new.view):
                reading.note("drop", old, before, gone, rule="drop-column")
                self._report("drop-column/emptied" if namesake else "drop-column", before, gone)
                if not namesake:
                    _break_views(reading, old, before.name, gone)
            elif not reading.is_new(old):
                reading.report("unreadable", site=gone, cause=f"the columns that {old.name} now has are not known")
            if namesake:
                self.old_ids[namesake.id] = before.id
            return
        if after is not namesake and self.names:
            site = reading.transition.sites.get(("rename", before.id), gone)
            reading.note("rename", old, before, site, to=after.name, rule="rename-column")
            self._report("rename-column", before, site, to=reading.rules.quote(after.name))
            _break_views(reading, old, before.name, site, renamed=not self.replaced)
        self.old_ids[after.id] = before.id
        new.columns[reading.rules.key(after.name)] = replace(after, created_in=before.created_in)
        if not new.view:
            self._type(before, after)
            self._nulls(before, after)

    def _continues(self, before: Column, after: Column) -> bool:
        """Whether a column of the same name has the old one's values, or had none to keep."""
        if self.old.view or self.new.view or self.emptied or after.generated is not None:
            return True
        return before.id == after.id or before.id in after.sources or self.old.id in after.sources

    def _successor(self, before: Column) -> Column | None:
        for key, column in self.new.columns.items():
            copied = self.replaced and not self.new.view and key not in self.old.columns
            if column.id == before.id or (copied and before.id in column.sources and column.id not in self.old_ids):
                return column
        return None

    def _report(self, case: str, column: Column, site: Site, **facts: str) -> None:
        if not self.reading.is_new(column):
            self.reading.report(case, self.old, [column.name], site, **facts)

    def _type(self, before: Column, after: Column) -> None:
        if before.id == after.id and ("type", after.id) not in self.reading.transition.sites:
            return
        site = self._site("type", after)
        if before.type and after.type and (before.type, before.charset) != (after.type, after.charset):
            self.reading.note("retype", self.old, before, site)
            if rule := self.reading.rules.type_harm(before, after):
                lost = ", ".join(repr(value) for value in before.type.values if value not in after.type.values)
                old, new = before.type.text, after.type.text
                if before.type == after.type:
                    old = before.charset or "its character set"
                    new = after.charset or "the table's"
                self._report(rule, before, site, old=old, new=new, name=f"{self.old.name}.{before.name}", values=lost)
        if before.generated is None and after.generated is not None and before.type:
            self._report("change-type", before, site, old="a plain column", new="a generated one")

    def _nulls(self, before: Column, after: Column) -> None:
        reading = self.reading
        if before.nullable and not after.nullable:
            site = self._site("null", after)
            reading.note("constrain", self.new, replace(after, created_in=before.created_in), site)
            if self.old.proves_not_null(before) or reading.is_verified(self.new, after.name):
                return
            if not reading.is_new(before):
                reading.report("set-not-null", self.old, [after.name], site)
            elif after.required:
                reading.report("required-column", self.old, [after.name], site)
        elif after.required and not before.required:
            reading.report("drop-default", self.old, [after.name], self._site("default", after))

    def _constraints(self) -> None:
        reading, old, new = self.reading, self.old, self.new
        key, new_key = old.primary_key, new.primary_key
        new_key_columns = new_key.moved(self.old_ids).columns if new_key else ()
        rekeyed = key and set(key.columns) != set(new_key_columns)
        if key and rekeyed:
            site = _site(reading, "key", new_key.id if new_key else None, new.id)
            reading.report("change-primary-key", old, old.names(key.columns), site)
        known = {constraint.id for constraint in old.constraints}
        columns = {column.id: column for column in new.columns.values()}
        for constraint in new.constraints:
            if constraint.id in known or constraint.kind == INDEX or self._is_implied(constraint.moved(self.old_ids)):
                continue
            site = _site(reading, "create", constraint.id)
            covered = [columns[id] for id in constraint.columns if id in columns]
            for column in covered:
                reading.note("constrain", new, column, site)
            if not (rekeyed and constraint.kind == PRIMARY_KEY) and self._can_be_violated(constraint, covered):
                rule = "add-unique" if constraint.unique else "add-constraint"
                reading.report(rule, old, [column.name for column in covered], site, definition=constraint.text)

    def _is_implied(self, new: Constraint) -> bool:
        """Whether the table demanded as much before."""
        for old in self.old.constraints:
            if old.unique and new.unique and old.valid and not (old.lenient and not new.lenient):
                plain = not old.shape and new.shape[:1] in ((), ("WHERE",))
                if old.columns and set(old.columns) <= set(new.columns) and (plain or old.shape == new.shape):
                    return True
            elif not new.unique and (old.kind, old.columns, old.shape) == (new.kind, new.columns, new.shape):
                return True
        required = {column.id for column in self.old.columns.values() if not column.nullable}
        return _only_not_null(new) and new.not_null <= required

    def _can_be_violated(self, constraint: Constraint, covered: list[Column]) -> bool:
        """By a writer that knows nothing of this deployment's columns."""
        reading = self.reading
        verified = [reading.is_verified(self.new, column.name) for column in covered]
        if (constraint.unique and any(verified)) or (_only_not_null(constraint) and all(verified)):
            return False
        added = [column for column in covered if reading.is_new(column) and column.generated is None]
        left_null = [column for column in added if not column.filled]
        if constraint.kind == CHECK:
            # Defaults alone are safe: the old rows have them too, and must pass the check.
            defaults_only = bool(covered) and len(added) == len(covered) and not left_null
            return not defaults_only and not any(column.id in constraint.excused for column in left_null)
        if constraint.kind == FOREIGN_KEY:
            return not left_null and len(added) < len(covered)
        # A default that is computed, such as a sequence or a UUID, is there to be unique.
        computed = any(is_volatile(reading, self.new, column) for column in added)
        return not (computed or (left_null and constraint.lenient))


def _only_not_null(constraint: Constraint) -> bool:
    plain = all(isinstance(part, int) or part in ("IS", "NOT", "NULL", "AND") for part in constraint.shape)
    return constraint.kind == CHECK and plain and bool(constraint.not_null)
