"""How far a file got that cannot be rolled back. Its row goes when the file is recorded."""

from __future__ import annotations

from typing import NamedTuple

from ..database.ledger import now
from ..database.own_table import OwnTable
from ..plural import count

_COLUMNS = """
    version {key} NOT NULL PRIMARY KEY,
    run_id varchar(16) NOT NULL,
    done {number} NOT NULL,
    doubtful {number} NOT NULL,
    furthest {number} NOT NULL,
    next_line {number} NOT NULL,
    digest varchar(64) NOT NULL,
    changed_data {number} NOT NULL,
    saved_state {text},
    updated_at varchar(32) NOT NULL
"""
# As `doubtful`: every write up to the next commit, since a table without transactions may have kept any of them.
ALL_WRITES = 2


class Attempt(NamedTuple):
    # Tells this attempt's row from an earlier one's.
    run_id: str
    # Statements that have committed, counted from the top.
    done: int = 0
    # 1 if the outcome of the next statement is unknown, or ALL_WRITES.
    doubtful: int = 0
    # The most statements that an earlier attempt committed.
    furthest: int = 0
    next_line: int = 1
    # Of the text of the statements that are done.
    digest: str = ""
    # Whether this or an earlier attempt may have committed a change to rows.
    changed_data: int = 0
    # What it takes to bring the session back, as JSON. It holds no value from the file's text.
    saved_state: str | None = None

    def __str__(self) -> str:
        if self.doubtful == ALL_WRITES:
            rest = f"writes from line {self.next_line} on may have stayed in a table without transactions"
        elif self.doubtful:
            rest = f"the outcome of the one at line {self.next_line} is unknown"
        else:
            rest = f"it stopped before line {self.next_line}"
        return f"{count(self.done, 'statement')} committed, and {rest}"


_NAMES = Attempt._fields


def _stored(attempt: Attempt) -> Attempt:
    """Release 0.1.0 takes ALL_WRITES for one statement in doubt. A digest that it cannot match makes it refuse."""
    if attempt.doubtful == ALL_WRITES:
        return attempt._replace(digest=attempt.digest.upper() or "-")
    return attempt


def _loaded(attempt: Attempt) -> Attempt:
    return attempt._replace(digest=attempt.digest.lower().removeprefix("-"))


class Attempts(OwnTable):
    suffix, columns = "_attempts", _COLUMNS

    def read(self) -> dict[str, Attempt]:
        if not self.exists():
            return {}
        rows = self.session.query(f"SELECT version, {', '.join(_NAMES)} FROM {self.table}")
        return {key: _loaded(Attempt(*values)) for key, *values in rows}

    def insert(self, key: str, attempt: Attempt) -> None:
        sql = f"INSERT INTO {self.table} ({', '.join(_NAMES)}, updated_at, version) VALUES ({'?, ' * len(_NAMES)}?, ?)"
        self.session.send(sql, [*_stored(attempt), now(), key], origin=attempt)

    def update(self, key: str, attempt: Attempt) -> None:
        sql = f"UPDATE {self.table} SET {' = ?, '.join(_NAMES)} = ?, updated_at = ? WHERE version = ?"
        self.session.send(sql, [*_stored(attempt), now(), key], origin=attempt)

    def delete(self, key: str) -> None:
        self.session.send(f"DELETE FROM {self.table} WHERE version = ?", [key])
