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
    from ...features.audit.writers.found import Survey
    from ...features.audit.writers.server import Server


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default=".", metavar="PATH", help="the source tree (default: here)")


def run(context: Context, args: Namespace) -> Report:
    from ...features.audit.writers import server, tree

    found = tree.survey(args.path, context.settings.dir)
    for path, reason in found.unread.items():
        context.console.notice(f"{path} was not searched in full: {reason}")
    data, lines = _data(found), _tree_lines(found)
    if context.has_database:
        with context.migrator() as migrator, migrator.session() as session:
            live = server.survey(session)
        data["ledgers"] = [asdict(ledger) for ledger in live.ledgers]
        data["ddl_roles"] = live.roles and [role._asdict() for role in live.roles.roles]
        data["ddl_roles_complete"] = live.roles and live.roles.complete
        lines += _server_lines(live)
    return Report(data, lines)


def _data(found: Survey) -> dict[str, object]:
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


def _tree_lines(found: Survey) -> list[str]:
    when = {True: "at start-up", False: "never", None: ""}
    rows = [
        (item.tool, item.what, "in tests" if item.in_tests else when[item.at_startup], _few(item.tables), item.place)
        for writer in found.writers
        for item in writer.evidence
    ]
    lines = table([("WRITER", "WHAT", "WRITES", "TABLES", "WHERE"), *rows]) if rows else []
    writers = sum(not writer.only_in_tests for writer in found.writers)
    lines.append(f"{count(writers, 'writer')} outside tests, in {count(found.files, 'file')} searched.")
    settings = []
    for target in found.targets:
        first, *others = target.places
        settings.append((target.address, f"{len(target.places)} places" if others else "", first))
        settings += (("", "", place) for place in others)
    return lines + (["", *table([("DATABASE", "SHARED BY", "WHERE"), *settings])] if settings else [])


def _server_lines(live: Server) -> list[str]:
    ledgers = [
        (kept.tool, ".".join(filter(None, (kept.schema, kept.table))), "?" if kept.entries is None else kept.entries)
        for kept in live.ledgers
    ]
    lines = [
        "",
        *(table([("LEDGER OF", "TABLE", "ENTRIES"), *ledgers]) if ledgers else ["The database has no ledger."]),
    ]
    if live.roles is not None:
        roles = [(role.name, "yes" if role.can_login else "no", "; ".join(role.reasons)) for role in live.roles.roles]
        lines += ["", *table([("MAY RUN DDL", "LOGIN", "BECAUSE"), *roles])]
        if not live.roles.complete:
            lines.append("There may be more: this login cannot see the rights of others.")
    return lines


def _few(tables: Collection[str] | None) -> str:
    listed = ", ".join(sorted(tables or ()))
    return listed if len(listed) <= 40 else count(len(tables or ()), "table")
