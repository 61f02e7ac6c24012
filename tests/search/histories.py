"""Random histories of backfills and of files that depend on them, played under an app's writes.

Row `n` of each table starts out like row `n % PATTERNS`, so a large table must end as a multiple of a small one.
"""

import hashlib
import random
import threading
from collections import Counter
from urllib.parse import urlencode

from tests.features.backfill.support import commands, insert

PATTERNS = 10
# Rows that the app inserts or deletes have this pattern, and no ordinary file concerns them.
THE_APPS = -1
FACTOR = 3
_ORDER = "pattern int, user_id {key}, cents bigint, closed int, label varchar(40), hits int"
_ORDER_COLUMNS = "id, pattern, user_id, cents, closed, label, hits"
_SEEDED = "pattern >= 0"
_UNFILLED = f"UPDATE users SET tier = tier + 10 WHERE email IS NULL AND {_SEEDED}"


def _backfill(table, *statements):
    return f"-- sqlmigrate:backfill table={table}\n" + "".join(f"{each} AND {{batch}};\n" for each in statements)


def _trigger(family, name, event, table, statement):
    head = f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW"
    if family != "postgres":
        return f"{head} BEGIN {statement}; END;\n"
    function = f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$"
    return f"{function};\n{head} EXECUTE FUNCTION {name}();\n"


def _mirroring(family):
    keep = "REPLACE INTO mirror VALUES (NEW.id, NEW.pattern, NEW.hits)"
    copy = "INSERT INTO mirror SELECT id, pattern, hits FROM users WHERE {batch} ON CONFLICT DO NOTHING"
    if family == "postgres":
        keep = keep.replace("REPLACE", "INSERT") + " ON CONFLICT (id) DO UPDATE SET hits = excluded.hits"
    elif family == "mysql":
        copy = "INSERT IGNORE INTO mirror SELECT id, pattern, hits FROM users WHERE {batch}"
    uncopied = "SELECT count(*) FROM users LEFT JOIN mirror ON mirror.id = users.id WHERE mirror.id IS NULL"
    triggers = {"INSERT": keep, "UPDATE": keep, "DELETE": "DELETE FROM mirror WHERE id = OLD.id"}
    return [
        "".join(_trigger(family, f"mirror_{event}", event, "users", sql) for event, sql in triggers.items()),
        f"-- sqlmigrate:backfill table=users\n-- sqlmigrate:verify {uncopied}\n{copy}",
    ]


def _changes(family):
    """The files of each change, by name: first the backfills, and then the rest."""
    backfills = {
        "fill": [_backfill("users", "UPDATE users SET email = mail WHERE email IS NULL")],
        "lower": [_backfill("users", "UPDATE users SET mail = lower(mail) WHERE 1 = 1")],
        "multiply": [_backfill("orders", f"UPDATE orders SET cents = cents * {FACTOR} WHERE 1 = 1")],
        "label": [
            _backfill("orders", "UPDATE orders SET label = (SELECT email FROM users WHERE id = user_id) WHERE 1 = 1")
        ],
        "archive": [
            _backfill(
                "orders",
                f"INSERT INTO archive ({_ORDER_COLUMNS}) SELECT {_ORDER_COLUMNS} FROM orders WHERE closed = 1",
                "DELETE FROM orders WHERE closed = 1",
            )
        ],
        "mirror": _mirroring(family),
    }
    others = {
        "purge": [f"DELETE FROM users WHERE email IS NULL AND {_SEEDED}"],
        "rank": [_UNFILLED],
        "shout": [f"UPDATE users SET mail = upper(mail) WHERE {_SEEDED}"],
        "view": [f"INSERT INTO notes SELECT pattern, email FROM addresses WHERE {_SEEDED}"],
        "trigger": ["INSERT INTO requests VALUES (1)"],
        "tip": [f"UPDATE orders SET cents = cents + 1 WHERE {_SEEDED}"],
        "close": ["UPDATE orders SET closed = 1 WHERE pattern IN (2, 4)"],
        "snapshot": [f"CREATE TABLE snapshot AS SELECT pattern, cents, label FROM archive WHERE {_SEEDED}"],
        "column": ["ALTER TABLE orders ADD COLUMN extra int"],
        "index": ["CREATE INDEX by_email ON users (email)"],
    }
    if family != "sqlite":
        others["routine"] = ["CALL rank_unfilled()"]
    return backfills, others


class History:
    def __init__(self, seed, family):
        choose = random.Random(seed)
        backfills, others = _changes(family)
        self.seed, self.text_keys = seed, choose.random() < 0.5
        self.isolation = choose.choice(["READ COMMITTED", "REPEATABLE READ"])
        self.names = choose.sample(sorted(backfills), choose.randint(2, 4)) + choose.sample(sorted(others), 3)
        choose.shuffle(self.names)
        self.files = []
        # How many files there are up to the one that multiplies.
        self.multiplied_at = None
        for name in self.names:
            self.files += (backfills | others)[name]
            if name == "multiply":
                self.multiplied_at = len(self.files)

    def __str__(self):
        return f"seed {self.seed}, {'text' if self.text_keys else 'number'} keys, {self.isolation}: {self.names}"

    def key(self, number):
        """Even numbers are the first rows', which leaves gaps for the app."""
        return f"'{hashlib.sha256(str(number).encode()).hexdigest()[:16]}'" if self.text_keys else str(number)

    def build(self, db, rows):
        key = "varchar(16)" if self.text_keys else "int"
        primary = f"id {key} NOT NULL PRIMARY KEY"
        db.execute(
            f"CREATE TABLE users ({primary}, pattern int, mail varchar(40), email varchar(40), tier int, hits int)",
            *(f"CREATE TABLE {name} ({primary}, {_ORDER.format(key=key)})" for name in ("orders", "archive")),
            f"CREATE TABLE mirror ({primary}, pattern int, hits int)",
            "CREATE TABLE notes (pattern int, email varchar(40))",
            "CREATE TABLE requests (id int)",
            "CREATE VIEW addresses AS SELECT pattern, email FROM users",
            _trigger(db.family, "on_request", "INSERT", "requests", _UNFILLED),
        )
        if db.family != "sqlite":
            body = f"LANGUAGE sql AS $$ {_UNFILLED} $$" if db.family == "postgres" else _UNFILLED
            db.execute(f"CREATE PROCEDURE rank_unfilled() {body}")
        seeded = [(self.key(2 * n), n % PATTERNS) for n in range(rows)]
        insert(db, "users", (f"{id}, {p}, nullif('Mail{p}', 'Mail0'), NULL, 0, 0" for id, p in seeded))
        insert(db, "users", (f"{self.key(2 * n + 1)}, {THE_APPS}, 'x', 'x', 0, 0" for n in range(rows)))
        insert(db, "orders", (f"{id}, {p}, {id}, {p + 1}, {p % 2}, NULL, 0" for id, p in seeded))


class App(threading.Thread):
    """Writes without a pause, and remembers what has committed."""

    def __init__(self, db, history, rows):
        super().__init__()
        self.db, self.history, self.rows = db, history, rows
        self.stop, self.choose = threading.Event(), random.Random(history.seed)
        self.hits = {"users": Counter(), "orders": Counter()}
        # For each inserted order, whether the change that multiplies had been recorded by then.
        self.inserted = {}
        self.deleted = set()

    def run(self):
        self.cursor = self.db.connect().cursor()
        while not self.stop.wait(0.002 if self.db.kind == "sqlite" else 0):
            self.choose.choice([self._hit, self._hit, self._insert, self._remove])(self.choose.randrange(self.rows))

    def _write(self, sql):
        try:
            self.cursor.execute(sql)
        except Exception as error:
            print(f"the app's write failed: {error!r}")
            return False
        return self.cursor.rowcount == 1

    def _hit(self, n):
        table, id = self.choose.choice(["users", "orders"]), self.history.key(2 * n)
        self.hits[table][id.strip("'")] += self._write(f"UPDATE {table} SET hits = hits + 1 WHERE id = {id}")

    def _insert(self, n):
        id = self.history.key(2 * n + 1)
        if id.strip("'") in self.inserted:
            return
        self.cursor.execute("SELECT count(*) FROM sqlmigrate_versions")
        recorded = self.cursor.fetchall()[0][0] - 1
        if self._write(f"INSERT INTO orders (id, pattern, cents, closed, hits) VALUES ({id}, {THE_APPS}, 1, 1, 0)"):
            self.inserted[id.strip("'")] = recorded >= (self.history.multiplied_at or 0)

    def _remove(self, n):
        id = self.history.key(2 * n + 1)
        if self._write(f"DELETE FROM users WHERE id = {id}"):
            self.deleted.add(id.strip("'"))

    def losses(self):
        """What is wrong with its committed writes."""

        def read(sql):
            return [(str(id), *rest) for id, *rest in self.db.rows(sql)]

        users = dict(read("SELECT id, hits FROM users"))
        orders = read("SELECT id, hits, cents FROM orders UNION ALL SELECT id, hits, cents FROM archive")
        cents = {id: value for id, _, value in orders}
        found = {
            "updates of users lost": [id for id, hits in users.items() if hits != self.hits["users"][id]],
            "updates of orders lost": [id for id, hits, _ in orders if hits != self.hits["orders"][id]],
            "inserted orders lost": self.inserted.keys() - cents.keys(),
            "later orders multiplied": [id for id, late in self.inserted.items() if late and cents.get(id, 1) != 1],
            "deleted users back": self.deleted & users.keys(),
        }
        if "mirror" in self.history.names:
            found["rows of the mirror wrong"] = set(read("SELECT id, hits FROM mirror")) ^ users.items()
        return [f"{len(ids)} {what}" for what, ids in found.items() if ids]


def play(history, db, folder, rows):
    """Follows the runner's advice to the end. Returns the app's losses, and the share of each kind of row."""
    history.build(db, rows)
    options = {
        "postgres": {"options": "-c default_transaction_isolation=" + history.isolation.replace(" ", r"\ ")},
        "mysql": {"init_command": f"SET SESSION TRANSACTION ISOLATION LEVEL {history.isolation}"},
    }
    do = commands(f"{db.url}?{urlencode(options.get(db.family, {}))}", folder)
    folder.numbered("SELECT 1")
    do("migrate").expect(0)
    folder.numbered("SELECT 1", *history.files)
    app = App(db, history, rows)
    app.start()
    try:
        _follow_advice(do, len(history.files))
    finally:
        app.stop.set()
        app.join()
    return app.losses(), _shares(db, rows)


def _follow_advice(do, files):
    for _ in range(10 * files):
        done = do("migrate")
        if done.returncode == 0:
            done = do("status", "--check")
        if done.returncode == 0:
            return
        if "`backfill run`" in done.output and done.returncode == 3:
            do("backfill", "run").expect(0)
        else:
            assert "run again" in done.output, done.output
    raise AssertionError(f"the advice leads nowhere: {done.output}")


def _shares(db, rows):
    columns = {
        "users": "mail, email, tier",
        "orders": "cents, closed, label",
        "archive": "cents, closed, label",
        "mirror": "0",
        "notes": "email",
        "snapshot": "cents, label",
    }
    shares = {}
    for table in columns.keys() & db.tables():
        found = Counter(db.rows(f"SELECT pattern, {columns[table]} FROM {table} WHERE {_SEEDED}"))
        shares |= {(table, *row): count * PATTERNS / rows for row, count in found.items()}
    return shares
