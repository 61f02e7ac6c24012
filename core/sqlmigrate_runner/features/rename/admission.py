"""What a run does for a rename before the rename's first file is applied."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...errors import Place, Unsupported
from ...sql.syntax import name_parts
from ..apps.table import Apps
from .dialects import rename_class
from .phases import EXPAND, Heading, stem_of
from .progress import filled_in
from .writer import copy_mark

if TYPE_CHECKING:
    from ...engine.history import History
    from ...migrations.migration import Migration


def _expansions(migrations: Iterable[Migration]) -> Iterator[tuple[Migration, Heading]]:
    for migration in migrations:
        heading = Heading.within(migration.name, migration.chunks())
        if heading and heading.step == EXPAND:
            yield migration, heading


def require_support(history: History, migrations: Iterable[Migration]) -> None:
    """Raises Unsupported if one of these files begins a rename that could not be finished on this server."""
    dialect = history.session.dialect
    for migration, heading in _expansions(migrations):
        table = ".".join(map(dialect.quote, name_parts(heading.column)[:-1]))
        if obstacles := list(rename_class(dialect).server_obstacles(history.session, table)):
            raise Unsupported(
                f"{heading.column} cannot be renamed safely on this server, so no file has run",
                place=Place(migration.name),
                details=obstacles,
                hint="change these first; if an earlier file does that, apply it with `migrate --to VERSION`",
            )


def announce(history: History, due: Iterable[Migration] = ()) -> None:
    """With the lock in hand, lists the unfinished renames that an app's login could not otherwise see.

    MySQL hides triggers from it, and not every expand file marks its new column.
    """
    session = history.session
    if session.dialect.family != "mysql":
        return
    apps = Apps(session)
    filled = filled_in(history)
    coming = {migration.key for migration in due}
    listed = apps.renames() if apps.exists() else set()
    stems = {stem for stem in listed if not filled.get(stem)}
    for migration, heading in _expansions(history.folder.versioned.values()):
        *_, table, old = name_parts(heading.column)
        stem = stem_of(table, old, name_parts(heading.new)[0])
        unfinished = migration.key in coming or filled.get(stem) is False
        if unfinished and copy_mark(old) not in "".join(migration.chunks()):
            stems.add(stem)
    if stems != listed:
        apps.create()
        with session.lock.atomically():
            apps.set_renames(stems)
