"""What each rule is called and what it says. A dialect's `safe_ways` take the place of the advice here.

A key `rule/case` words one case of a rule.
"""

from __future__ import annotations

from .verdict import ADVICE, BLOCKING, BREAKING, UNREADABLE

RULES = {
    **dict.fromkeys(
        "drop-table drop-view drop-column drop-object rename-table rename-column truncate-table narrow-type widen-type "
        "change-type change-enum required-column set-not-null drop-default change-primary-key add-unique "
        "add-constraint".split(),
        BREAKING,
    ),
    **dict.fromkeys("blocking-index blocking-validation table-rewrite unbatched-change add-and-fill".split(), BLOCKING),
    "unreadable": UNREADABLE,
    "not-rerunnable": ADVICE,
}

HARMS = {
    "drop-table": "dropping {table} fails every query of a running release that still uses it",
    "drop-view": "dropping the view {table} fails every query of a running release that still reads it",
    "drop-view/broken": "the view {table} reads {name}, and fails once that is gone",
    "drop-column": "dropping {table}.{column} fails every query of a running release that still names it",
    "drop-column/emptied": "{table}.{column} is made anew without its values, so they are lost",
    "drop-object": "the {kind} {name} goes away under that name, which fails a running release that still uses it",
    "rename-table": "renaming {table} to {to} fails every query of a running release that uses the old name",
    "rename-column": "renaming {table}.{column} to {to} fails every query of a running release that uses the old name",
    "truncate-table": "every row of {table} is lost to the releases that are running",
    "truncate-table/partition": "the rows of {name} vanish from {table} for the releases that are running",
    "narrow-type": "{table}.{column} narrows from {old} to {new}, so values that running releases write may not fit",
    "widen-type": "{table}.{column} widens from {old} to {new}, so it can hold values that an old reader cannot",
    "change-type": "{table}.{column} changes from {old} to {new}, while running releases read and write the old type",
    "change-type/always": "{table}.{column} stops accepting values, which running releases may still write",
    "change-enum": "{name} loses {values}, which running releases may still write or look for",
    "required-column": "{table}.{column} is required and has no default, so every INSERT of a running release fails",
    "set-not-null": "{table}.{column} stops accepting NULL, which running releases may still write",
    "drop-default": "{table}.{column} is required and loses its default, so an INSERT that leaves it out fails",
    "change-primary-key": "the primary key of {table} changes, while running releases find rows by the old one",
    "add-unique": "{table} ({columns}) becomes unique, so a running release that writes a duplicate fails",
    "add-constraint": "running releases may write rows to {table} that the new {definition} refuses",
    "add-constraint/domain": "running releases may write values that the domain {name} now refuses",
    "blocking-index": "writes to {table} wait until the index is built",
    "blocking-validation": "writes to {table} wait while every row is checked against {definition}",
    "blocking-validation/not null": "{table} is locked while every row is checked for a NULL in {column}",
    "blocking-validation/locked": "{table} is still locked by an earlier statement while {name} checks every row",
    "table-rewrite": "writes to {table} wait while all of it is rewritten, because {cause}",
    "table-rewrite/copied": "{table} is replaced by a copy: writes during the copying either wait, or are lost",
    "unbatched-change": "this {verb} may change all of {table} in one transaction, and writers wait for its rows",
    "add-and-fill": "{table}.{column} is added and filled in one step: the table stays locked, and rows that running "
    "releases write afterwards stay empty",
    "unreadable": "this statement cannot be analysed: {cause}",
    "not-rerunnable": "if a later statement fails, this one stays applied, and the file cannot be run from the top",
}

_RETIRE = "deploy code that no longer uses {}, retire the releases that do, and drop it in a later deployment"
_NEW_COLUMN = "add a column of the new type beside {column}, write both, backfill it, switch reads, then drop {column}"
_BACKFILL = "a later file that begins `-- sqlmigrate:backfill table={table}` and has `{{batch}}` in its WHERE"
_REQUIRE = "give that file a `-- sqlmigrate:verify` that counts the NULLs, and then require the column"
_WAIVE = "then waive this with `-- sqlmigrate:allow {rule} REASON`"
_QUIET = f"choose a time when {{table}} can be locked, {_WAIVE}"

SAFE_WAYS = {
    "drop-table": _RETIRE.format("{table}"),
    "drop-view": "use CREATE OR REPLACE VIEW {table} to change it; or " + _RETIRE.format("it"),
    "drop-view/broken": "first replace {table} with a view that does without {name}",
    "drop-column": _RETIRE.format("{table}.{column}"),
    "drop-column/emptied": "copy the values of {column} before the old column or table goes",
    "drop-object": f"deploy code that no longer uses {{name}}, {_WAIVE}",
    "rename-table": "keep the old name working until no release uses it: CREATE VIEW {table} AS SELECT * FROM {to}, "
    "in the same transaction",
    "rename-column": "run `sqlmigrate-runner new --rename {table}.{column}:{to}`, which keeps both names in step",
    "truncate-table": f"make sure that no release needs the rows of {{table}}, {_WAIVE}",
    "narrow-type": _NEW_COLUMN,
    "widen-type": f"deploy every reader of {{table}}.{{column}} with a type that holds {{new}}, {_WAIVE}",
    "change-type": _NEW_COLUMN,
    "change-type/always": "make {column} GENERATED BY DEFAULT",
    "change-enum": "add new values beside {values}, move code and rows over, and remove the old in a later deployment",
    "required-column": f"give {{column}} a default; or add it as nullable, fill it in {_BACKFILL}, {_REQUIRE}",
    "set-not-null": f"deploy code that always writes {{column}}, fill it in {_BACKFILL}, {_REQUIRE}",
    "drop-default": f"keep the default until every release writes {{column}} itself, {_WAIVE}",
    "change-primary-key": f"add a unique index for the new key of {{table}}, move every release over to it, {_WAIVE}",
    "add-unique": f"deploy code that writes no duplicate of ({{columns}}), remove the duplicates there are, {_WAIVE}",
    "add-constraint": f"deploy code that already keeps to it, {_WAIVE}",
    "blocking-index": _QUIET,
    "blocking-validation": _QUIET,
    "blocking-validation/locked": "move ALTER TABLE {table} VALIDATE CONSTRAINT {name} to a file of its own",
    "table-rewrite": _QUIET,
    "table-rewrite/type": _NEW_COLUMN,
    "table-rewrite/default": f"add {{column}} as nullable, then set its default, and fill old rows in {_BACKFILL}",
    "table-rewrite/domain": "give {column} the domain's base type, and add the check as NOT VALID",
    "table-rewrite/generated": f"add {{column}} as a plain column that a trigger sets, and fill it in {_BACKFILL}",
    "table-rewrite/copied": f"change {{table}} in place with ALTER TABLE; or stop its writers, {_WAIVE}",
    "unbatched-change": f"move it to {_BACKFILL}",
    "add-and-fill": f"only add {{column}} here, and fill it in {_BACKFILL}",
    "unreadable": f"write it as plain statements; or check it yourself, {_WAIVE}",
    "not-rerunnable": "give each change a file of its own, or finish a failed run with `migrate --resume`",
}
