"""A dry run: what would be applied, through the same checks and gates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..database.attempts import Attempts
from ..errors import mask_passwords
from .gates import open_gates, tell_warnings
from .history import History
from .reading import reader_for
from .recovery import find_start, step_at

# Characters enough for a password and the words before it.
_OVERLAP = 1000


def preview(history: History) -> Iterator[tuple[str, str]]:
    scripts = history.due()
    reader, gates = reader_for(history.session), open_gates(history, dry_run=True)
    attempts = Attempts(history.session).read()
    tell_warnings(gates)
    for gate in gates if scripts else ():
        gate.before_run(scripts)
    for script in scripts:
        program = reader.read(script)
        for gate in gates:
            gate.before_file(program)
        note = ""
        if skip := find_start(program, attempts.get(script.key), history.request).skip:
            first = step_at(program, skip)
            note = f"-- Resumes at {first.place() if first else 'its end'}\n"
        # Even without a note, so that an empty file is named too.
        yield script.name, note
        yield from ((script.name, piece) for piece in _masked(script.chunks()))
        for gate in gates:
            gate.after_file(program)


def _masked(chunks: Iterable[str]) -> Iterator[str]:
    """A password may lie across two chunks. Masking keeps the length, so each is masked with the end of the last."""
    before = ""
    for chunk in chunks:
        text = before + chunk
        yield mask_passwords(text)[len(before) :]
        before = text[-_OVERLAP:]
