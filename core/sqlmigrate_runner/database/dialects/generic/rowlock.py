"""The migration lock of a database that has no session lock: one row, in a table of the runner's.

A transaction holds it by updating the row, which is what FOR UPDATE does and every database has. A file that commits
as it goes writes a reservation into the row, and takes it out afterwards.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....errors import DatabaseError, LockError, clean_up_after, cleaning_up
from ...facts import StoredValues
from ...ledger import now, whoami
from ...lock import Lock
from ...session import Session

# Seconds to wait, unless lock_timeout is set, for a reservation whose owner may be dead.
PATIENCE = 60.0
_FREE = "null"
_CONTENTION = re.compile(
    r"\b(?:lock(?:ed|s)?|deadlock|conflict|busy|restart transaction|concurrent|serializ\w+)\b", re.IGNORECASE
)


def is_contention(error: DatabaseError) -> bool:
    by_code = (error.code or "").startswith(("40", "HYT"))
    return not error.connection_lost and (by_code or bool(_CONTENTION.search(error.message)))


class RowLock(Lock):
    session: Session

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.facts = StoredValues(session, session.homes.lock)
        self.row = f"{self.facts.table} WHERE name = 'lock'"
        self.reservation: str | None = None
        self._rival: tuple[str, float] | None = None

    def session_id(self) -> str | None:
        """What tells this session from every other that the database has had."""
        return None

    def live_sessions(self) -> set[str] | None:
        """The ids of all sessions, or None if they cannot be seen."""
        return None

    @contextmanager
    def for_run(self) -> Iterator[None]:
        self.wait(self._try_setting_up)
        yield

    def _try_setting_up(self) -> bool:
        def set_up() -> bool:
            self.facts.create()
            if self._content() is None:
                try:
                    self.session.query(f"INSERT INTO {self.facts.table} (name, content) VALUES ('lock', '{_FREE}')")
                except DatabaseError:
                    if self._content() is None:
                        raise
            return True

        return self._unless_contended(set_up)

    def try_begin(self) -> bool:
        def begin() -> bool:
            # Looking first keeps waiters off the row while its holder needs it.
            seen = self._content()
            if not self._is_free(seen):
                return False
            # Some databases lock nothing for an update that changes nothing.
            mark = seen if seen == self.reservation else str(int.from_bytes(os.urandom(6)))
            self.session.dialect.begin()
            sql = f"UPDATE {self.facts.table} SET content = ? WHERE name = 'lock' AND content = ?"
            self.session.query(sql, [mark, seen])
            return self._content() == mark

        return self._unless_contended(begin)

    @contextmanager
    def across_transactions(self, purpose: str) -> Iterator[None]:
        if self.reservation:
            yield
            return
        holder = {"by": whoami(), "at": now(), "session": self.session_id(), "id": os.urandom(8).hex()}
        reservation = json.dumps(holder)
        self.wait(lambda: self._try_writing(reservation))
        self.reservation = reservation
        with cleaning_up(self._release):
            yield

    def _release(self) -> None:
        # Not through `wait`: neither a signal nor lock_timeout may leave the reservation behind.
        while not self._try_writing(_FREE):
            if self._rival:
                raise LockError("another runner took the migration lock over", hint="see `status`")
            time.sleep(0.01)
        self.reservation = None

    def _try_writing(self, content: str) -> bool:
        def write() -> bool:
            self.session.send(f"UPDATE {self.facts.table} SET content = ? WHERE name = 'lock'", [content])
            self.session.commit()
            return True

        return self.try_begin() and self._unless_contended(write)

    def _unless_contended(self, attempt: Callable[[], bool]) -> bool:
        """After False or an error, no transaction is open."""
        try:
            if attempt():
                return True
        except BaseException as error:
            if not (isinstance(error, DatabaseError) and is_contention(error)):
                clean_up_after(error, self.session.rollback)
                raise
        self.session.rollback()
        return False

    def _content(self) -> str | None:
        content: str | None = self.session.value(f"SELECT content FROM {self.row}")
        return content

    def _is_free(self, content: str | None) -> bool:
        rival, self._rival = self._rival, None
        if content is None:
            raise LockError(f"the lock's row has gone from {self.facts.table}", hint="run again")
        if content == self.reservation or not content.startswith("{"):
            return True
        owner = json.loads(content)["session"]
        live = self.live_sessions() if owner else None
        if owner and (owner == self.session_id() or (live is not None and owner not in live)):
            return True
        self._rival = rival if rival and rival[0] == content else (content, time.monotonic())
        timeout = self.session.settings.lock_timeout
        patience = PATIENCE if timeout is None else timeout
        if live is None and time.monotonic() - self._rival[1] >= patience:
            raise LockError(
                f"the migration lock is reserved by {self.holder()}, and the database cannot tell if that still runs",
                hint=f"try again later. If that process is dead, free the lock with: DELETE FROM {self.row}",
            )
        return False

    def holder(self) -> str:
        return "{by} since {at}".format_map(json.loads(self._rival[0])) if self._rival else super().holder()
