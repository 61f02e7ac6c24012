"""What other tools' ledgers held when we took over, so that a later entry is noticed."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ...database.facts import StoredValues
from ...database.session import Session
from ...errors import DatabaseError
from .foreign import ForeignLedger
from .ledgers import rank

_STORED_AS = "handover"
# These keep migrating their own tables, whatever the dump held.
_DJANGOS_OWN = frozenset("admin auth contenttypes flatpages redirects sessions sites".split())


def remember(session: Session, ledgers: Iterable[ForeignLedger], tables: Collection[str], *, source: bool) -> None:
    """Within a transaction under the lock. `tables` are those taken over; a `source` said which files were applied."""
    stored = StoredValues(session)
    known = {(entry["schema"], entry["table"]): entry for entry in stored.get(_STORED_AS) or ()}
    for ledger in ledgers:
        apps = None
        if ledger.kind.tool == "django":
            others = django_apps(session, ledger)
            apps = sorted(app for app in others if any(table.startswith(f"{app}_") for table in tables))
            if not apps:
                continue
        schema, name = ledger.table.schema, ledger.table.name
        entry = known.setdefault((schema, name), {})
        entry.update(tool=ledger.kind.tool, schema=schema, table=name, apps=apps, **_state(session, ledger, apps))
        if source:
            entry["source"] = True
    stored.set(_STORED_AS, list(known.values()) or None)


def django_apps(session: Session, ledger: ForeignLedger) -> set[str]:
    """The apps in Django's ledger, other than its own."""
    return {key.partition(".")[0] for key in ledger.read(session).applied} - _DJANGOS_OWN


def handed_over(session: Session) -> dict[ForeignLedger, dict[str, Any]]:
    """Each ledger that is still there, with what was remembered of it."""
    if not (remembered := StoredValues(session).get(_STORED_AS)):
        return {}
    catalog = session.catalog([then["table"] for then in remembered])
    found = {}
    for then in remembered:
        # A database that was restored under another name has its tables in another schema on MySQL.
        table = catalog.table(then["table"], then["schema"]) or catalog.table(then["table"])
        if ledger := ForeignLedger.of(table, then["tool"]):
            found[ledger] = then
    return found


def sources(session: Session) -> list[ForeignLedger]:
    """The ledgers that list our files."""
    return [ledger for ledger, then in handed_over(session).items() if then.get("source")]


def changes(session: Session) -> Iterator[str]:
    """A warning for each ledger that has changed. One that has been dropped is fine."""
    for ledger, then in handed_over(session).items():
        try:
            now = _state(session, ledger, then["apps"])
        except DatabaseError as error:
            yield f"cannot tell whether {ledger} has changed since the handover: {error.message}"
            continue
        if now["digest"] != then["digest"]:
            yield (
                f"TWO TOOLS ARE CHANGING THIS SCHEMA: {ledger} has changed since the handover, from {then['summary']} "
                f"to {now['summary']}. Stop {ledger.kind.tool}, put its changes into files, and `baseline` those."
            )


def _state(session: Session, ledger: ForeignLedger, apps: list[str] | None) -> dict[str, str]:
    entries = ledger.read(session)
    keys = sorted(key for key in entries.applied if apps is None or key.partition(".")[0] in apps)
    contents = keys, sorted(entries.failed), sorted((entries.repeatable or {}).items())
    newest = f" (up to {max(keys, key=rank)})" if keys else ""
    return {
        "digest": hashlib.sha256(repr(contents).encode()).hexdigest(),
        "summary": f"{len(keys)} {'entry' if len(keys) == 1 else 'entries'}{newest}",
    }
