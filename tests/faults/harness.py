"""Eight runners race on one database while things go wrong. Afterwards every promise is checked."""

import multiprocessing
import os
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import takewhile
from pathlib import Path
from random import Random

from sqlmigrate_runner import MigrationError, Migrator, Reporter
from sqlmigrate_runner.database.url import Url
from tests.support import databases, servers
from tests.support.project import Folder
from tests.support.proxy import Proxy

from .history import Counters, make_history
from .runner import backfill, race

KINDS = ("sqlite", "postgres", "pgbouncer", "mariadb", "mysql")
RUNNERS = 8
_FAULTS = {"kill": 6, "terminate": 2, "cut": 4, "end session": 4, "crash": 1}
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["tests.faults.runner", "sqlmigrate_runner.engine.run", "psycopg", "psycopg2", "pymysql", "MySQLdb"]
)


class Harness(ExitStack):
    """Has a durable server of its own, since it crashes it."""

    def __init__(self, kind, without_lock=False, faults=None):
        super().__init__()
        self.kind, self.pooled = kind.replace("pgbouncer", "postgres"), kind == "pgbouncer"
        self.without_lock, self.faults, self.tally = without_lock, faults or _FAULTS, Counter()
        # How many rounds had each of the things that only some have.
        self.features = Counter()

    def __enter__(self):
        super().__enter__()
        self.server = self.bouncer = None
        if self.kind != "sqlite":
            self.server = self.enter_context(servers.SERVERS[self.kind](durable=True))
        if self.pooled:
            self.bouncer = self.enter_context(servers.PgBouncer(self.server.url))
        return self

    def play(self, seed):
        """Raises AssertionError for a broken promise."""
        random = Random(seed)
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            on_server = databases.ON_SERVERS.get(self.kind)
            db = on_server(self.kind, self.server.url) if on_server else databases.SQLite(home)
            stack.callback(db.drop)
            myisam, self.autocommit_off = (db.family == "mysql" and random.random() < 0.4 for _ in range(2))
            files = make_history(random, db.family, self.pooled, myisam)
            if myisam:
                db.execute("CREATE TABLE myisam (n int) ENGINE = MyISAM")
            # The first size is filled by `migrate` itself, and the second is queued.
            if counters := random.choice([None, Counters(20), Counters(2500)]):
                counters.create(db)
                files.append(counters.file(len(files) + 1))
            features = {"myisam": myisam, "autocommit off": self.autocommit_off, "backfill": counters}
            self.features.update(name for name in features if features[name])
            folder = Folder(home / "sql").write({file.name: file.text for file in files})
            self._set_autocommit(db, racing=True)
            try:
                struck, journals = self._race(stack, random, db, folder, len(files) + bool(counters))
            finally:
                self._set_autocommit(db, racing=False)
            connection, quiet = stack.enter_context(closing(Url.parse(db.url).connect())), Reporter()
            quiet.notice = lambda message: None
            migrator = Migrator(connection, folder, lock_timeout=30, reporter=quiet)
            try:
                self._check(db, migrator, files, struck, journals)
                if counters:
                    allowed = {0, 1} if len(db.versions()) == len(files) else {0}
                    assert counters.counts(db) <= allowed, f"the backfill changed rows {counters.counts(db)} times"
                self._finish(db, migrator, files)
                if counters:
                    backfill(migrator)
                    assert counters.counts(db) == {1}, f"the backfill changed rows {counters.counts(db)} times"
            except AssertionError as error:
                error.add_note(f"seed {seed}, faults {struck}\n" + "\n".join(str(each)[-400:] for each in journals))
                raise

    def _set_autocommit(self, db, *, racing):
        # Only for the race, since the harness's own connections count on it.
        if self.autocommit_off:
            db.execute(f"SET GLOBAL autocommit = {int(not racing)}")

    def _race(self, stack, random, db, folder, count):
        # Who is at work, on which file, and whether to start.
        shared, url = _PROCESSES.RawArray("i", 3), db.url
        url, port = (
            (self.bouncer.url_for(url), self.bouncer.port) if self.pooled else (url, getattr(self.server, "port", 0))
        )
        proxies = [stack.enter_context(Proxy(port)) for _ in range(RUNNERS)] if port else []
        journals = [folder.path.parent / f"journal{index}" for index in range(RUNNERS)]
        runners = []
        for index, journal in enumerate(journals):
            journal.touch()
            own = proxies[index].url_for(url) if port else url
            own = own.replace("://", f"+{random.choice(db.drivers).lower()}://", 1)
            arguments = (index, own, str(folder), journal, shared, self.without_lock)
            runners.append(_PROCESSES.Process(target=race, args=arguments))
            runners[-1].start()
            stack.callback(runners[-1].kill)
        shared[2] = 1
        struck = []
        for moment in sorted(random.randrange(count + 1) for _ in range(random.randint(1, 4))):
            [fault] = random.choices(list(self.faults), list(self.faults.values()))
            bystander, delay = random.choice([None] * 24 + [*range(RUNNERS)]), random.expovariate(300)
            while shared[1] < moment and any(runner.is_alive() for runner in runners):
                time.sleep(0.001)
            time.sleep(delay)
            victim = shared[0] if bystander is None else bystander
            if runners[victim].is_alive():
                struck.append(self._strike(fault, victim, db, runners, proxies))
        for runner in runners:
            runner.join(90)
            assert not runner.is_alive(), f"a runner hangs after {struck}"
        self.tally.update(fault for fault, _ in struck)
        return struck, [journal.read_text().splitlines() for journal in journals]

    def _strike(self, fault, victim, db, runners, proxies):
        """Returns the fault and its victim, which is None where it may have hit any runner."""
        if fault == "crash" and self.server:
            self.server.crash()
            self.server.start()
            if "myisam" in db.tables():
                db.execute("REPAIR TABLE myisam")
            return fault, None
        if fault == "end session" and self.server:
            with suppress(Exception):  # the session may have ended by itself
                db.execute(_END_SESSION[db.family](db))
            return fault, None
        if fault == "cut" and proxies:
            proxies[victim].cut()
            return fault, victim
        with suppress(ProcessLookupError):
            os.kill(runners[victim].pid, signal.SIGTERM if fault == "terminate" else signal.SIGKILL)
        return "terminate" if fault == "terminate" else "kill", victim

    def _check(self, db, migrator, files, struck, journals):
        # Winning the lock shows that none is left, and that no dead runner's statement is still under way.
        with migrator.locked() as session, session.lock.in_hand():
            session.query("SELECT 1")
        states = {each.file: each.state for each in migrator.status().files}
        reported = Counter(line.split()[1] for journal in journals for line in journal if line.startswith("applied"))
        for file in files:
            state, counts = states[file.name], [mark.count(db) for mark in file.marks]
            assert reported[file.name] <= (state == "applied"), f"{file.name} is {state}, but was reported {reported}"
            allowed = {"applied": {1}, "pending": {0}, "partial": {0} if file.atomic else {0, 1}}[state]
            assert set(counts) <= allowed, f"{file.name} is {state}, but its statements ran {counts} times"
        self.tally["partial"] += "partial" in states.values()
        victims = {victim for _, victim in struck}
        for index, journal in enumerate(journals):
            ending = journal[-1] if journal else ""
            told_what_to_do = "partial" in states.values() and ending.startswith("failed") and "migrate --" in ending
            hit = index in victims or (None in victims and ending.startswith("lost"))
            assert not ending.startswith("crashed"), ending
            assert ending == "finished" or told_what_to_do or hit, f"runner {index} was not hit, but ended: {ending}"
            assert ending != "finished" or set(states.values()) == {"applied"}, f"runner {index} finished too early"

    def _finish(self, db, migrator, files):
        """Does what the errors say, as a user would."""
        options = {}
        for _ in range(8):
            try:
                migrator.migrate(**options)
                break
            except MigrationError as error:
                assert "migrate --resume" in str(error), f"a rerun failed without saying what to do: {error}"
                options = {"resume": True}
                [file] = [file for file in files if file.name == error.place.file]
                if "undo what stayed" in str(error):
                    # The transaction that was cut short ends at the next DDL.
                    for mark in takewhile(
                        lambda mark: mark.kind in ("row", "myisam"), file.marks[error.place.line - 2 :]
                    ):
                        db.execute(f"DELETE FROM myisam WHERE n = {mark.number}")
                    options["outcome"] = "not-applied"
                    self.tally["undone"] += 1
                elif "--outcome" in str(error):
                    done = file.marks[error.place.line - 2].count(db) if file.marks else 0
                    options["outcome"] = "applied" if done else "not-applied"
                    self.tally["unknown"] += 1
        assert db.versions() == [file.name.removesuffix(".sql") for file in files], (
            "following the advice did not finish"
        )
        assert {mark.count(db) for file in files for mark in file.marks} == {1}, "a statement did not run exactly once"


def _end_on_mysql(db):
    holder = db.value(f"SELECT IS_USED_LOCK('{db.name}.sqlmigrate_versions.migration')")
    return f"KILL {holder}"


_END_SESSION = {
    "postgres": lambda db: (
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    ),
    "mysql": _end_on_mysql,
}
