"""The checklist before two apps share a database."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...database.facts import StoredValues
from ...database.ledger import now, whoami
from ...database.session import Session
from ...engine.status import Status
from ...engine.workspace import Workspace
from ...errors import DatabaseError, Unsupported
from ...plural import count
from ...schema.catalog import Catalog
from ...settings import NAME_THE_FOLDER
from ..adopt import handover
from ..adopt.foreign import ForeignLedger, ledgers_in
from ..apps.table import Apps, Release
from ..drift import compare
from .dialects import privileges_of
from .writers import tree
from .writers.found import IN_CODE, LOOSE_SQL, OURS, Writer
from .writers.signs import CALLS

PASSED, UNKNOWN, FAILED = "passed", "unknown", "failed"
_RESTORE = "restore"
_SHOWN = 5


@dataclass(frozen=True)
class ChecklistItem:
    """`grants` are statements that are part of the fix."""

    name: str
    title: str
    state: str
    evidence: list[str]
    fix: list[str]
    grants: list[str]


class _Finding(NamedTuple):
    state: str
    evidence: str
    fix: str | None = None
    grants: Sequence[str] = ()


_NO_SOURCES = _Finding(UNKNOWN, "no source tree was searched", "name the source tree of every app: `doctor PATH...`")


def attest_restore(workspace: Workspace, note: str) -> None:
    with workspace.locked() as session:
        stored = StoredValues(session)
        with session.lock.in_hand():
            stored.create()
        with session.lock.transaction():
            stored.set(_RESTORE, {"at": now(), "by": whoami(), "note": note})


def examine(
    workspace: Workspace, status: Status | None, paths: Sequence[str], logins: Sequence[str] = ()
) -> list[ChecklistItem]:
    """Takes no lock and writes nothing.

    `status` is None without a folder. `logins` are those of apps that could not record their own.
    """
    sources = _SourceTrees.search(paths, workspace.settings.dir)
    with workspace.session() as session:
        history = compare.history_of(workspace, session)
        releases = Apps(session).active()
        try:
            drift, catalog = compare.find(history)
        except Unsupported:
            drift, catalog = None, None
        managed = _managed(drift, sources)
        writers = (*_writers(sources, managed), *_ledgers(session, catalog, sources, managed), _owner(session))
        return [
            _item("one-writer", "One schema writer, and the owner recorded", *writers),
            _item("up-to-date", "Nothing pending and no drift", *_pending(status), *_drift(drift)),
            _item("no-startup-migration", "No start-up migration in any app", *_startup(releases, sources)),
            _item("app-logins", "App logins without DDL rights", *_logins(session, releases, logins)),
            _item("tested-restore", "A tested restore", _restore(session)),
        ]


def _item(name: str, title: str, *findings: _Finding) -> ChecklistItem:
    """It has the worst state among its findings."""
    state = max((finding.state for finding in findings), key=(PASSED, UNKNOWN, FAILED).index)
    evidence = dict.fromkeys(finding.evidence for finding in findings)
    fixes = dict.fromkeys(finding.fix for finding in findings if finding.fix)
    grants = dict.fromkeys(statement for finding in findings for statement in finding.grants)
    return ChecklistItem(name, title, state, [*evidence], [*fixes], [*grants])


class _SourceTrees(NamedTuple):
    """`writers` holds a tool once for each tree that has it outside tests."""

    paths: Sequence[str]
    writers: list[Writer]
    gaps: list[_Finding]

    @classmethod
    def search(cls, paths: Sequence[str], folder: str | None) -> _SourceTrees:
        found = cls(paths, [], [] if paths else [_NO_SOURCES])
        for root in paths:
            survey = tree.survey(root, folder)
            for writer in survey.writers:
                live = [replace(e, path=_under(root, e.path)) for e in writer.evidence if not e.in_tests]
                if live:
                    found.writers.append(Writer(writer.tool, tuple(live)))
            if not survey.files:
                found.gaps.append(_NO_SOURCES._replace(evidence=f"{root} holds no source files"))
            for path, reason in survey.unread.items():
                gap = f"{_under(root, path)} was not searched in full: {reason}"
                found.gaps.append(_Finding(UNKNOWN, gap, "make it readable, or list it in .gitignore"))
        return found


def _under(root: str, path: str) -> str:
    return os.path.normpath(os.path.join(root, path))


def _some(entries: Sequence[object]) -> str:
    shown = ", ".join(map(str, entries[:_SHOWN]))
    return f"{shown} and {len(entries) - _SHOWN} more" if len(entries) > _SHOWN else shown


def _managed(drift: compare.Drift | None, sources: _SourceTrees) -> set[str]:
    """Bare names in lower case: those in the snapshot, and those in our own files, which may be pending."""
    ours = (name for writer in sources.writers if writer.tool == OURS for name in writer.tables or ())
    in_snapshot = drift.managed if drift else ()
    return {*ours, *(name.rpartition(".")[2].lower() for name in in_snapshot)}


def _writers(sources: _SourceTrees, managed: set[str]) -> Iterator[_Finding]:
    yield from sources.gaps
    others = [writer for writer in sources.writers if writer.tool != OURS]
    for writer in others:
        who = f"{writer.tool} ({_some([item.place for item in writer.evidence])})"
        remove = f"choose one tool for these tables, and remove the other: here, {writer.tool} or {OURS}"
        if shared := sorted(managed & (writer.tables or set())):
            # Nothing shows that loose files are ever run.
            state = UNKNOWN if writer.tool == LOOSE_SQL else FAILED
            yield _Finding(state, f"{who} also changes {_some(shared)}", remove)
        elif writer.tables and managed:
            yield _Finding(PASSED, f"{who} is no rival: it manages only {_some(sorted(writer.tables))}")
        else:
            fix = f"see what {writer.tool} changes, and remove it unless it keeps to other tables"
            yield _Finding(UNKNOWN, f"{who} can change the schema, and may or may not keep to other tables", fix)
    if sources.paths and not others:
        yield _Finding(PASSED, f"no other writer is in {_some(sources.paths)}")


def _ledgers(session: Session, catalog: Catalog | None, sources: _SourceTrees, managed: set[str]) -> Iterator[_Finding]:
    if catalog is None:
        yield _Finding(UNKNOWN, f"other tools' ledgers cannot be found on {session.dialect.name}", "look for them")
        return
    yield from (_Finding(FAILED, warning, "stop the other tool") for warning in handover.changes(session))
    handed_over = {ledger.table for ledger in handover.handed_over(session)}
    for ledger in ledgers_in(catalog):
        if ledger.table in handed_over:
            yield _Finding(PASSED, f"{ledger} was handed over")
        elif any(writer.tool == ledger.kind.tool for writer in sources.writers):
            yield _Finding(PASSED, f"the database has {ledger}")
        elif _keeps_to_djangos_own(session, ledger, managed):
            yield _Finding(PASSED, f"{ledger} is no rival: it lists only Django's own apps")
        else:
            fix = f"name the source tree that runs {ledger.kind.tool}, or drop {ledger.table.name} if nothing does"
            yield _Finding(UNKNOWN, f"the database has {ledger}, and no source shows what that tool manages", fix)


def _keeps_to_djangos_own(session: Session, ledger: ForeignLedger, managed: set[str]) -> bool:
    if ledger.kind.tool != "django" or any(name.startswith(("auth_", "django_")) for name in managed):
        return False
    try:
        return not handover.django_apps(session, ledger)
    except DatabaseError:
        return False


def _owner(session: Session) -> _Finding:
    if owner := Apps(session).owner():
        return _Finding(PASSED, f"the owner is {owner}")
    return _Finding(FAILED, "no owner is recorded", "decide which app migrates, and run `apps register NAME --owner`")


def _pending(status: Status | None) -> Iterator[_Finding]:
    if status is None:
        yield _Finding(UNKNOWN, "no migrations folder is set", NAME_THE_FOLDER)
        return
    if status.problems:
        listed = _some([f"{file.file} is {file.state}" for file in status.problems])
        yield _Finding(FAILED, listed, "see `status`, and put the files right")
    if status.pending:
        yield _Finding(FAILED, f"pending: {_some([file.file for file in status.pending])}", "run `migrate`")
    elif status.work_remains:
        remaining = [item["text"] for items in status.sections.values() for item in items if item.get("remains")]
        yield _Finding(FAILED, f"work remains: {_some(remaining)}", "finish what `status` lists")
    elif not status.problems:
        yield _Finding(PASSED, f"{count(len(status.files), 'file')} applied, and none pending")


def _drift(drift: compare.Drift | None) -> Iterator[_Finding]:
    if drift is None:
        yield _Finding(UNKNOWN, "drift is not supported on this database", "compare the schema with the files yourself")
    elif not drift.watched:
        yield _Finding(UNKNOWN, "there is no snapshot to compare with", "take one with `drift --accept`")
    elif drift.changes:
        yield from (_Finding(FAILED, f"drift: {change}", compare.ADVICE) for change in drift.changes[:_SHOWN])
    elif drift.uncertain:
        evidence = f"{count(len(drift.uncertain), 'change')} may or may not be the runner's own"
        yield _Finding(UNKNOWN, evidence, "check what `drift` lists, then run `drift --accept`")
    else:
        yield _Finding(PASSED, f"no drift in {count(len(drift.managed), 'managed table')}")


def _startup(releases: list[Release], sources: _SourceTrees) -> Iterator[_Finding]:
    yield from sources.gaps
    for release in releases:
        if release.on_startup == "migrate":
            fix = 'set ON_STARTUP to "check", migrate in a deploy step, and retire that release once it has gone'
            yield _Finding(FAILED, f"{release}, migrates at start-up", fix)
        elif release.on_startup:
            yield _Finding(PASSED, f"{release}, has ON_STARTUP set to {release.on_startup}")
    recorded = any(release.on_startup for release in releases)
    found = False
    for item in (item for writer in sources.writers for item in writer.evidence):
        what = f"{item.place}: {item.what} ({item.tool})"
        in_code = item.what in CALLS or item.tool == IN_CODE
        if item.at_startup:
            yield _Finding(FAILED, f"{what}, at start-up", "move it to a deploy step")
        elif item.at_startup is None and (in_code or (item.what.startswith("ON_STARTUP") and not recorded)):
            yield _Finding(UNKNOWN, f"{what}, perhaps at start-up", "move it to a deploy script, or remove it")
        else:
            continue
        found = True
    if sources.paths and not found:
        yield _Finding(PASSED, f"nothing in {_some(sources.paths)} changes the schema at start-up")


def _logins(session: Session, releases: list[Release], given: Sequence[str]) -> Iterator[_Finding]:
    try:
        privileges = privileges_of(session.dialect)
    except Unsupported:
        fix = "use a database with logins, or rely on `drift` to notice"
        yield _Finding(UNKNOWN, f"there are no logins to check on {session.dialect.name}", fix)
        return
    users: dict[str, list[str]] = {login: [] for login in given}
    # A release that a command registered has the login of whoever ran the command.
    for release in releases:
        if release.login and release.on_startup:
            users.setdefault(release.login, []).append(release.app)
    unknown = sorted({release.app for release in releases}.difference(*users.values()))
    if not users or len(unknown) > len(given):
        evidence = f"the login of {_some(unknown)} is not known" if unknown else "no app has recorded its login"
        yield _Finding(UNKNOWN, evidence, "start each app with APP set, or name its login with --login")
    roles = privileges.ddl_roles(session)
    for login, apps in users.items():
        who = f"{login} ({_some(sorted(set(apps)))})" if apps else login
        own_roles = [role for role in roles.roles if login in (role.name, role.name.rpartition("@")[0])]
        held = [reason for role in own_roles for reason in role.reasons]
        if held:
            fix = "give the apps a login with rights on rows only; an administrator can make these so with:"
            yield _Finding(FAILED, f"{who} may run DDL: {_some(held)}", fix, privileges.app_grants(session, login))
        elif roles.complete and not privileges.has_login(session, login):
            yield _Finding(UNKNOWN, f"the server has no login {who}", "check its spelling")
        elif roles.complete:
            yield _Finding(PASSED, f"{who} is not among the logins that may run DDL")
        else:
            yield _Finding(UNKNOWN, f"the rights of {who} cannot be seen in full", "run `doctor` as an administrator")


def _restore(session: Session) -> _Finding:
    if attested := StoredValues(session).get(_RESTORE):
        note = f": {attested['note']}" if attested["note"] else ""
        return _Finding(PASSED, f"attested at {attested['at']} by {attested['by']}{note}")
    fix = "restore a backup somewhere else, check it, then run `doctor --restore-tested NOTE`"
    return _Finding(UNKNOWN, "nobody has attested one", fix)
