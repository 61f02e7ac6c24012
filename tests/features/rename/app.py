"""An application in a process of its own, which writes one column and reads each write back."""

import copy
import multiprocessing
import random

ROWS = 3000


class App:
    """Of the first rows it changes those whose key has its `parity`. It starts by reading only its own column."""

    def __init__(self, db, column, parity):
        context, db = multiprocessing.get_context("spawn"), copy.copy(db)
        db._lent = []
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, db, column, parity), daemon=True)
        self.process.start()
        theirs.close()

    def read(self, *names):
        """Returns once it has been through a whole round that reads by these names."""
        self._ask(names)

    def stop(self):
        """Returns what it wrote by key, and the number of its rounds."""
        return self._ask(())

    def _ask(self, names):
        self.pipe.send(names)
        assert self.pipe.poll(60), "the app is stuck"
        answer = self.pipe.recv()
        assert not isinstance(answer, Exception), answer
        return answer


def _serve(pipe, db, column, parity):
    try:
        answer = _work(pipe, db, column, parity)
    except Exception as error:
        answer = Exception(f"the app that writes {column} failed: {error!r}")
    pipe.send(answer)
    # The test may ask before it listens.
    while True:
        pipe.recv()


def _work(pipe, db, column, parity):
    cursor, choose, names, written = db.connect().cursor(), random.Random(parity), [column], {}
    add = f"INSERT INTO users (id, {column}) VALUES ({{0}}, '{{1}}')"
    change = f"UPDATE users SET {column} = '{{1}}' WHERE id = {{0}}"
    upsert = (
        f"{add} ON DUPLICATE KEY UPDATE {column} = VALUES({column})"
        if db.family == "mysql"
        else f"{add} ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column}"
    )

    def write(sql, key, value):
        cursor.execute(sql.format(key, value))
        written[key] = value
        cursor.execute(f"SELECT {', '.join(names)} FROM users WHERE id = {key}")
        rows = list(cursor.fetchall())
        assert rows == [(value,) * len(names)], (key, value, rows)

    rounds = 0
    while True:
        # Names change only between rounds: a write from before the triggers cannot be read by the new name.
        asked = pipe.poll(0.02)
        if asked and not (names := pipe.recv()):
            return written, rounds
        old, value = 2 * choose.randrange(ROWS // 2) + parity, f"{column}{rounds}@x"
        write(add, 2 * (ROWS + rounds) + parity, f"new.{value}")
        write(choose.choice([change, upsert]), old, value)
        write(change, old, value.upper())
        cursor.execute(f"UPDATE users SET visits = visits + 1 WHERE id = {choose.randrange(ROWS)}")
        rounds += 1
        if asked:
            pipe.send(None)
