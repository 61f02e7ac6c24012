"""Servers, clocks and tables for the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support import databases, servers

BIN = Path(sys.executable).parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
# The child's own peak, which a direct child of this large process would not report.
_PEAK = (
    "import os, sys, time; start = time.perf_counter(); pid = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ);"
    "_, status, usage = os.wait4(pid, 0); seconds = time.perf_counter() - start;"
    "open(sys.argv[1], 'w').write(f'{seconds} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}');"
    "sys.exit(status != 0)"
)


class Measured(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: str


class Bench(ExitStack):
    """Durable servers of its own, on disk, started when first needed."""

    def __init__(self, repeat):
        super().__init__()
        self.repeat, self.servers = repeat, {}
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sqlmigrate-bench-")))

    def folder(self):
        path = self.home / uuid.uuid4().hex[:8]
        path.mkdir()
        return path

    @contextmanager
    def database(self, kind):
        if kind != "sqlite" and kind not in self.servers:
            self.servers[kind] = self.enter_context(servers.SERVERS[kind](durable=True))
        on_server = databases.ON_SERVERS.get(kind)
        db = on_server(kind, self.servers[kind].url) if on_server else databases.SQLite(self.folder())
        # It is never dropped: after many files are deleted, ext4 is slow to create more for a while.
        yield db
        os.sync()
        if kind == "postgres":
            db.execute("CHECKPOINT")

    def process(self, command, *, cwd=None, env=None, stdin=os.devnull, check=True):
        figures = self.home / "figures"
        with open(stdin, "rb") as source:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _PEAK, figures, *command],
                cwd=cwd or self.home,
                env={**ENVIRONMENT, **(env or {})},
                stdin=source,
                capture_output=True,
                text=True,
            )
        assert not (check and done.returncode) and "Traceback" not in done.stderr, (done.stdout + done.stderr)[-3000:]
        seconds, cpu, kilobytes = map(float, figures.read_text().split())
        return Measured(seconds, cpu, kilobytes / 1024, done.stdout)

    def interleave(self, contenders, repeat=None):
        """Calls each in turn, several times over, and returns the median of each one's results."""
        results = {name: [] for name in contenders}
        for _ in range(repeat or self.repeat):
            for name, contender in contenders.items():
                results[name].append(contender())
        return {name: statistics.median_low(values) for name, values in results.items()}


def report(title, seconds, base, notes=None):
    """`seconds` by contender, each also as a multiple of `base`."""
    print(f"\n{title}")
    for name, value in seconds.items():
        shown = f"{value * 1000:8.1f} ms" if value < 1 else f"{value:8.2f} s "
        print(f"  {name:<18}{shown}  {value / seconds[base]:6.2f} x {base}  {(notes or {}).get(name, '')}".rstrip())
    sys.stdout.flush()


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
