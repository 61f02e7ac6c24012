"""List, register or retire the applications and releases that use this database.

A registered release holds back any drop or rename of what it uses, until it is retired.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...features.apps.table import Apps, Release
from ...plural import count
from ...settings import Settings
from ..context import Context, Report
from ..wording import table

if TYPE_CHECKING:
    from ...database.session import Session


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=("list", "register", "retire"))
    parser.add_argument("name", nargs="?", metavar="NAME", help="the app to register or retire")
    parser.add_argument("--owner", action="store_true", help="with register: only this app may migrate")
    parser.add_argument("--replace", metavar="APP", help="with --owner: the owner so far")
    parser.add_argument(
        "--release",
        dest="releases",
        action="append",
        metavar="RELEASE",
        help="the release to register, or one to retire; repeatable with retire",
    )
    parser.add_argument(
        "--except",
        dest="keep",
        action="append",
        metavar="RELEASE",
        help="with retire: a release that stays; repeatable",
    )


def run(context: Context, args: Namespace) -> Report:
    if args.action == "list" and args.name is not None:
        raise UsageError("apps list takes no name")
    if args.action != "list" and args.name is None:
        raise UsageError(f"apps {args.action} needs the app's name")
    if (args.owner and args.action != "register") or (args.replace and not args.owner):
        raise UsageError("--owner goes with register, and --replace with --owner")
    if args.keep and (args.action != "retire" or args.releases):
        raise UsageError("--except goes with retire, and not with --release")
    if args.action == "list":
        return _list(context)
    app = Settings.parse({"app": args.name}).app or ""
    # Only the flag counts: the RELEASE setting names the code that runs this command.
    releases = _release_names(args.releases)
    if args.action == "retire":
        return _retire(context, app, releases, _release_names(args.keep))
    if len(releases) > 1:
        raise UsageError("apps register takes one --release", hint="register each release with a command of its own")
    if releases:
        context.settings = context.settings._replace(release=releases[0])
    return _register(context, args, app, releases[0] if releases else None)


def _release_names(given: list[str] | None) -> list[str]:
    return list(dict.fromkeys(Settings.parse({"release": name}).release or "" for name in given or ()))


def _list(context: Context) -> Report:
    from ...features.apps.holds import pending_holds

    with context.migrator() as migrator:
        with migrator.session() as session:
            releases = Apps(session).all()
            owner = Apps(session).owner()
        holds = []
        if context.settings.dir and not all(release.retired for release in releases):
            with migrator.history() as history:
                holds = pending_holds(history, releases)
    rows: list[tuple[object, ...]] = [("APP", "RELEASE", "STATE", "USES", "REGISTERED", "HOLDS BACK")]
    data = []
    for release in releases:
        own = [hold for hold in holds if hold.release is release]
        name = f"{release.app} (owner)" if release.app == owner else release.app
        uses = "everything" if release.footprint.everything else count(len(release.footprint.tables), "table")
        held_back = ", ".join(f"{hold.file} ({hold.target})" for hold in own)
        state = "retired" if release.retired else "active"
        rows.append((name, release.release, state, uses, release.registered_at, held_back))
        data.append({**_describe(release), "holds": [{"file": hold.file, "target": hold.target} for hold in own]})
    return Report({"owner": owner, "releases": data}, table(rows) if releases else ["No app is registered."])


def _describe(release: Release) -> dict[str, object]:
    footprint = release.footprint
    fields = release._asdict()
    del fields["variants"]
    tables = [
        {"schema": each.schema, "name": each.name, "columns": [column._asdict() for column in each.columns]}
        for each in footprint.tables
    ]
    return {**fields, "retired": release.retired, "everything": footprint.everything, "tables": tables}


def _register(context: Context, args: Namespace, app: str, release: str | None) -> Report:
    from ...features.apps import registry

    lines = []
    everything = False
    with context.migrator(create=True) as migrator, migrator.session() as session:
        apps = Apps(session)
        if args.owner:
            registry.check_owner(apps, app, args.replace)
        if own := _register_own(context, session, app):
            release = own
            lines.append(f"Registered {app}, release {release}, with the tables of its models.")
        elif release or not args.owner or all(each.app != app for each in apps.active()):
            release = registry.register_unknown(session, app, release)
            everything = True
            lines.append(f"Registered {app}, release {release}. It counts as using everything until it is retired.")
        if args.owner:
            registry.set_owner(session, app, args.replace)
            lines.append(f"{app} owns the schema: no other app may migrate it.")
        return Report({"app": app, "release": release, "everything": everything, "owner": apps.owner()}, lines)


def _register_own(context: Context, session: Session, app: str) -> str | None:
    """The release's name, if `app` is the one that runs this command and all of its models are known."""
    from ...hosting.enrolment import register_models

    host = context.host
    if not host.models or not host.connect or host.settings.app != app:
        return None
    return register_models(session, context.settings._replace(app=app), partial(host.connect, True), host.models())


def _retire(context: Context, app: str, releases: list[str], keep: list[str]) -> Report:
    from ...features.apps import registry

    with context.migrator() as migrator, migrator.session() as session:
        if releases:
            retired = registry.retire_named(session, app, releases)
        else:
            retired = registry.retire(session, app, None, keep)
    data = {"retired": [{"app": each.app, "release": each.release} for each in retired]}
    return Report(data, [f"Retired {each}." for each in retired] or ["Nothing to retire."])
