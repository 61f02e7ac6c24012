"""A file's session, as its attempt's row holds it.

A setting or a variable may be a secret, so the row has only a digest of each. A resume runs the statements that set
them again, and the digests tell whether that brought the same values back.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from itertools import islice
from typing import Any

from ..database.session_state import State
from ..errors import PartlyApplied
from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.step import WORK, Step
from .attempts import Attempt


def save_session(state: State, program: Program) -> Any:
    changed = _changed(state, state.read(program))
    values = state.save(program, changed)
    if not changed:
        return values
    salt = os.urandom(8).hex()
    return {"values": values, "salt": salt, "digests": {name: _digest(salt, changed[name]) for name in changed}}


def saved_session(attempt: Attempt) -> Any:
    return json.loads(attempt.saved_state or "{}").get("session")


def needs_replay(saved: Any) -> bool:
    return isinstance(saved, dict) and "digests" in saved


def load_session(state: State, program: Program, saved: Any) -> list[str]:
    """Call it after the replay. Returns the settings and variables that are not as they were."""
    if values := saved["values"] if needs_replay(saved) else saved:
        state.load(values)
    if not needs_replay(saved):
        return []
    now, digests = state.read(program), saved["digests"]
    differing = {name for name in digests if _digest(saved["salt"], now.get(name)) != digests[name]}
    needless = _changed(state, now).keys() - digests.keys()
    return sorted(filter(state.is_own, differing | needless))


def _changed(state: State, now: dict[str, str | None]) -> dict[str, str | None]:
    return {name: value for name, value in now.items() if value != state.base.get(name)}


def require_unneeded(state: State, name: str, program: Program, skip: int, prepared: list[Step]) -> None:
    """Raises if the rest of the file may need this setting or variable before it sets it anew."""
    if name.startswith("@"):
        named = _naming(name)
        sets = rf"(?:^SET |, ?){named}`? ?:?=|^SET {named}|\bINTO {named}"
        unseen = Effect.DATA if state.is_read_unseen(name) else Effect.NOTHING
        if any(_quotes(step, named) for step in islice(program.steps(), skip)):
            # That string may be run as SQL.
            unseen |= Effect.OPAQUE
    else:
        # SET may spell a setting in words, as in TIME ZONE and SESSION AUTHORIZATION.
        named = r"\b" + "[ _]?".join(map(re.escape, name.replace("_", ""))) + r"\b"
        sets, unseen = rf"^(?:SET|SELECT (?:\w+\.)?set_config)\b.*{named}", WORK
    # Setting it anew does not mend a statement that was prepared from it.
    stale = {_subject(step) for step in prepared if re.search(named, step.code, re.IGNORECASE)}
    is_lost = True
    for step in islice(program.steps(), skip, None):
        verb = step.code[:7].upper()
        if verb == "EXECUTE" and _subject(step) in stale:
            raise _refusal(name, step)
        if verb == "PREPARE":
            stale.discard(_subject(step))
        mentions = len(re.findall(named, step.statement.text, re.IGNORECASE)) if is_lost else 0
        if mentions == 1 and re.search(sets, step.code, re.IGNORECASE):
            is_lost = False
        elif is_lost and (mentions or step.effects & unseen):
            raise _refusal(name, step)
        if not (is_lost or stale):
            return


def without_lost(step: Step, lost: list[str]) -> Step:
    """A statement whose text is lost is prepared empty. It is never executed, but the file may still deallocate it."""
    if any(re.search(rf"(?i)^PREPARE \S+ FROM {_naming(name)}", step.code) for name in lost if name.startswith("@")):
        return step._replace(statement=step.statement._replace(text=f"PREPARE {_subject(step)} FROM 'DO 0'"))
    return step


def _naming(variable: str) -> str:
    return rf"(?<![@\w])@[`'\"]?{re.escape(variable[1:])}(?![\w$.])"


def _quotes(step: Step, named: str) -> bool:
    tokens = step.statement.syntax.tokens(step.code) if "@" in step.code else ()
    return any(token.kind == "string" and re.search(named, token.text, re.IGNORECASE) for token in tokens)


def _subject(step: Step) -> str:
    return "".join(step.code.lower().split(maxsplit=2)[1:2])


def _refusal(name: str, step: Step) -> PartlyApplied:
    return PartlyApplied(
        f"this statement may need {name} as the earlier attempt had it, and that value cannot be brought back",
        place=step.place(),
        details=["Values are not stored, since they may be secrets, and setting it again gave another"],
        hint="set it again just before this statement and resume, or use `migrate --from-top`",
    )


def _digest(salt: str, value: str | None) -> str:
    return hashlib.sha256(json.dumps([salt, value]).encode()).hexdigest()[:16]
