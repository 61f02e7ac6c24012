"""What a run does for a rename before the rename's first file is applied."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...database.apps import Apps
from ...errors import Place, Unsupported
from ...scripts.syntax import name_parts
from .phases import EXPAND, Heading, stem_of
from .progress import filled_in

if TYPE_CHECKING:
    from ...scripts.folder import Script
    from ..history import History


def _expansions(scripts: Iterable[Script]) -> Iterator[tuple[Script, Heading]]:
    for script in scripts:
        heading = Heading.of(script.path, script.encoding)
        if heading and heading.step == EXPAND:
            yield script, heading


def require_support(history: History, scripts: Iterable[Script]) -> None:
    """Raises Unsupported if one of these files begins a rename that could not be finished on this server."""
    dialect = history.session.dialect
    for script, heading in _expansions(scripts):
        table = ".".join(map(dialect.quote, name_parts(heading.column)[:-1]))
        if obstacles := list(dialect.part("rename").RENAME.server_obstacles(history.session, table)):
            raise Unsupported(
                f"{heading.column} cannot be renamed safely on this server, so no file has run",
                place=Place(script.name),
                details=obstacles,
                hint="change these first; if an earlier file does that, apply it with `migrate --to VERSION`",
            )


def announce(history: History, due: Iterable[Script] = ()) -> None:
    """Under the lock, lists the unfinished renames that an app's login could not otherwise see.

    MySQL hides triggers from it, and not every expand file marks its new column.
    """
    session = history.session
    if session.dialect.name not in ("mysql", "mariadb"):
        return
    from ...database.renames import copy_mark

    apps, filled, coming = Apps(session), filled_in(history), {script.key for script in due}
    listed = apps.renames() if apps.exists() else set()
    stems = {stem for stem in listed if not filled.get(stem)}
    for script, heading in _expansions(history.folder.versioned.values()):
        *_, table, old = name_parts(heading.column)
        stem = stem_of(table, old, name_parts(heading.new)[0])
        if (script.key in coming or filled.get(stem) is False) and copy_mark(old) not in "".join(script.chunks()):
            stems.add(stem)
    if stems != listed:
        with session.lock.briefly():
            apps.create()
        with session.lock.transaction():
            apps.set_renames(stems)
