"""The pragmas that count only before a database's first table. The runner's own tables are there before any file."""

from __future__ import annotations

import re

from ....errors import FileError
from ....sql.effects import Effect
from ....sql.step import Step
from ...session import Session


def take_effect(session: Session, step: Step) -> None:
    """Straight after such a pragma, gives it the effect that it would have had without the runner's tables."""
    tables = session.query("SELECT tbl_name FROM sqlite_master WHERE substr(tbl_name, 1, 7) <> 'sqlite_'")
    if not all(session.owns(None, name) for (name,) in tables):
        return
    if Effect.OUTSIDE in step.effects:
        session.query("VACUUM")
        return
    actual = session.value("PRAGMA encoding")
    wanted = re.sub(r"\W", "", step.code.lower()).partition("encoding")[2]
    if not actual.lower().replace("-", "").startswith(wanted):
        raise FileError(
            f"the database file is in {actual} already, so this pragma would do nothing",
            place=step.place(),
            hint="take it out, or create the database file in that encoding before the first run",
        )
