"""List everything in a source tree that can change the schema."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from dataclasses import asdict
from typing import TYPE_CHECKING

from ...plural import count
from ..context import Context, Report
from ..wording import table

if TYPE_CHECKING:
    from ...features.audit.writers.found import Evidence, TreeSurvey
    from ...features.audit.writers.server import ServerSurvey


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default=".", metavar="PATH", help="the source tree (default: here)")


def run(context: Context, args: Namespace) -> Report:
    from ...features.audit.writers import server, tree

    found = tree.survey(args.path, context.settings.dir)
    for path, reason in found.unread.items():
        context.console.notice(f"{path} was not searched in full: {reason}")
    data = _data(found)
    lines = _tree_lines(found)
    if context.has_database:
        with context.migrator() as migrator, migrator.session() as session:
            live = server.survey(session)
        data["ledgers"] = [asdict(ledger) for ledger in live.ledgers]
        data["ddl_roles"] = live.roles and [role._asdict() for role in live.roles.roles]
        data["ddl_roles_complete"] = live.roles and live.roles.complete
        lines += _server_lines(live)
    return Report(data, lines)


def _data(found: TreeSurvey) -> dict[str, object]:
    writers = [
        {
            "tool": writer.tool,
            "tables": writer.tables and sorted(writer.tables),
            "at_startup": writer.at_startup,
            "only_in_tests": writer.only_in_tests,
            "evidence": [vars(item) | {"tables": sorted(item.tables or ()) or None} for item in writer.evidence],
        }
        for writer in found.writers
    ]
    return {"writers": writers, "databases": [asdict(target) for target in found.targets], "unread": found.unread}


def _tree_lines(found: TreeSurvey) -> list[str]:
    rows = [
        (item.tool, item.what, _when(item), _few(item.tables), item.place)
        for writer in found.writers
        for item in writer.evidence
    ]
    lines = table([("WRITER", "WHAT", "WRITES", "TABLES", "WHERE"), *rows]) if rows else []
    writers = sum(1 for writer in found.writers if not writer.only_in_tests)
    lines.append(f"{count(writers, 'writer')} outside tests, in {count(found.files, 'file')} searched.")
    databases = []
    for target in found.targets:
        first, *others = target.places
        databases.append((target.address, f"{len(target.places)} places" if others else "", first))
        databases += (("", "", place) for place in others)
    if databases:
        lines += ["", *table([("DATABASE", "SHARED BY", "WHERE"), *databases])]
    return lines


def _when(item: Evidence) -> str:
    if item.in_tests:
        return "in tests"
    if item.at_startup is None:
        return ""
    return "at start-up" if item.at_startup else "never"


def _server_lines(live: ServerSurvey) -> list[str]:
    ledgers = [
        (
            ledger.tool,
            ".".join(filter(None, (ledger.schema, ledger.table))),
            "?" if ledger.entries is None else ledger.entries,
        )
        for ledger in live.ledgers
    ]
    lines = [""]
    if ledgers:
        lines += table([("LEDGER OF", "TABLE", "ENTRIES"), *ledgers])
    else:
        lines.append("The database has no ledger.")
    if live.roles is not None:
        roles = [(role.name, "yes" if role.can_login else "no", "; ".join(role.reasons)) for role in live.roles.roles]
        lines += ["", *table([("MAY RUN DDL", "LOGIN", "BECAUSE"), *roles])]
        if not live.roles.complete:
            lines.append("There may be more: this login cannot see the rights of others.")
    return lines


def _few(tables: Collection[str] | None) -> str:
    """Their names if those fit in a column, else their number."""
    listed = ", ".join(sorted(tables or ()))
    return listed if len(listed) <= 40 else count(len(tables or ()), "table")
