"""The runner beside other tools, on the same histories."""

import re
import statistics
import sys
from functools import partial

from tests.support.project import finish, start
from tests.support.proxy import Proxy

from .bench import report, timed
from .tools import STARTUPS, invocation, lay_out, procrastinate, synthetic

OURS = ("shell", "api", "our-django", "our-flask")
PYTHON_PEERS = ("django", "alembic", "yoyo", "dblift")
FLOORS = ("bare", "client")
EVERYONE = (*OURS, *FLOORS, "dbmate", *PYTHON_PEERS)


def _from_empty(bench, kind, path, tool):
    with bench.database(kind) as db:
        measured = bench.process(**invocation(tool, db, path))
        assert len(db.tables()) >= 4, f"{tool} built nothing"
        return measured


def _compare(bench, kind, title, history, tools):
    path = lay_out(bench.folder(), history)
    results = bench.interleave({tool: partial(_from_empty, bench, kind, path, tool) for tool in tools})
    notes = {tool: f"own CPU {each.cpu:.2f} s, {each.megabytes:.0f} MB" for tool, each in results.items()}
    seconds = {tool: each.seconds for tool, each in results.items()}
    report(f"{title} on an empty {kind} database, whole process", seconds, "shell", notes)


def fresh(bench, only):
    """Histories of 20 to 1,000 files, and a real one, on an empty database."""
    sizes = [("postgres", 20), ("postgres", 200), ("postgres", 1000), ("sqlite", 1000), ("mariadb", 300)]
    for kind, count in sizes:
        if only(kind, count):
            _compare(bench, kind, f"{count} files", synthetic(count), [tool for tool in EVERYONE if only(tool=tool)])
    if only("postgres", "real"):
        tools = [tool for tool in EVERYONE if tool != "yoyo"]  # yoyo cannot split these files
        _compare(bench, "postgres", "procrastinate's history", procrastinate(), tools)


def scale(bench, only):
    """Ten times the files."""
    tools = [tool for tool in ("shell", "client", "dbmate") if only(tool=tool)]
    for kind in ("postgres", "sqlite"):
        for count in (1000, 10_000):
            if only(kind, count):
                _compare(bench, kind, f"{count} files", synthetic(count), tools)


def startup(bench, only):
    """Nothing pending."""
    for count in (20, 200, 1000, 10_000):
        if not only("postgres", count):
            continue
        path, stack = lay_out(bench.folder(), synthetic(count) if count <= 1000 else [["SELECT 1"]] * count), bench
        tools = [
            tool for tool in EVERYONE if tool not in FLOORS and only(tool=tool) and (count <= 1000 or tool != "dblift")
        ]
        dbs = {tool: stack.enter_context(bench.database("postgres")) for tool in tools}
        for tool, db in dbs.items():
            bench.process(**invocation(tool, db, path))

        def added(name, dbs=dbs, path=path):
            db = dbs[name.partition("@")[0].replace("bare", "api")]
            return float(bench.process(**invocation(f"start {name}", db, path)).output.split()[-1])

        def whole(tool, dbs=dbs, path=path):
            return bench.process(**invocation(tool, dbs[tool], path)).seconds

        repeat = bench.repeat * (3 if count <= 1000 else 1)
        for framework in ("django", "flask"):
            names = [n for n in STARTUPS if n.endswith(f"@{framework}") and n.partition("@")[0] in (*dbs, "bare")]
            results = bench.interleave({name: partial(added, name) for name in names}, repeat)
            title = f"Nothing pending, {count} files: time added to a {framework} app"
            report(title, results, f"our-{framework}@{framework}")
        results = bench.interleave({tool: partial(whole, tool) for tool in tools if tool != "api"}, repeat)
        report(f"Nothing pending, {count} files: whole process", results, "shell")


def latency(bench, only):
    """Through a proxy that adds 2 ms to each round trip."""
    path = lay_out(bench.folder(), synthetic(200))
    for kind in filter(only, ("postgres", "mariadb")):

        def run(tool, kind=kind):
            with bench.database(kind) as db, Proxy(db.server.port, 0.002) as proxy:
                arguments = invocation(tool, db, path, proxy.port)
                seconds, trips = bench.process(**arguments).seconds, proxy.round_trips
                if tool != "client":
                    bench.process(**arguments)
                return seconds, trips, proxy.round_trips - trips

        tools = [tool for tool in ("shell", "client", "dbmate", *PYTHON_PEERS) if only(tool=tool)]
        results = bench.interleave({tool: partial(run, tool) for tool in tools})
        notes = {
            tool: f"{first} round trips; {idle or '-'} with nothing pending"
            for tool, (_, first, idle) in results.items()
        }
        report(f"200 files on {kind}, 2 ms away", {tool: each[0] for tool, each in results.items()}, "shell", notes)


_INSTANCE = """
import sys, psycopg
from sqlmigrate_runner import Migrator
migrator = Migrator(psycopg.connect(sys.argv[1]), sys.argv[2])
print(flush=True)
sys.stdin.readline()
migrator.migrate()
print(flush=True)
sys.stdin.readline()
"""


def crowd(bench, only):
    """64 instances starting together, with nothing pending."""
    path = lay_out(bench.folder(), synthetic(200))
    with bench.database("postgres") as db:
        bench.process(**invocation("shell", db, path))
        db.execute(f"ALTER DATABASE {db.name} SET log_min_duration_statement = 0")
        instances = [start([sys.executable, "-c", _INSTANCE, db.url, path / "sql"], stdin=-1) for _ in range(64)]

        def hear_from_all():
            for instance in instances:
                instance.stdout.readline()

        def set_off():
            for instance in instances:
                print(file=instance.stdin, flush=True)
            hear_from_all()

        hear_from_all()
        seconds = timed(set_off)
        for instance in instances:
            finish(instance).expect(0)
    # The lock is held within one statement, so the server's log tells for how long.
    log = (bench.servers["postgres"].home / "log").read_text()
    held = [float(ms) for ms in re.findall(r"duration: ([\d.]+) ms .*advisory_xact_lock_shared", log)]
    print(
        f"\n64 instances, 200 files: all through in {seconds:.2f} s; {log.count('pg_try_advisory_lock')} had to queue"
    )
    print(f"  lock held {len(held)} times: median {statistics.median(held):.2f} ms, longest {max(held):.2f} ms")
