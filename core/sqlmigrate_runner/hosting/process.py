"""What kind of process has loaded the app: a server, a worker, a test run or something else."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType

from ..settings import Settings

# Each is a program or a framework's command, followed by words that must all be among its arguments.
_WORKERS = (
    "celery worker",
    "celery beat",
    "rq worker",
    "rq worker-pool",
    "rqworker",
    "rqworker-pool",
    "dramatiq",
    "rundramatiq",
    "huey_consumer",
    "run_huey",
    "qcluster",
    "db_worker",
    "process_tasks",
    "procrastinate worker",
    "runworker",
)


def program_name() -> str:
    """`celery` for both the script and `python -m celery`."""
    folder, name = os.path.split(sys.argv[0] if sys.argv else "")
    return os.path.basename(folder) if name == "__main__.py" else os.path.splitext(name)[0]


def stack() -> Iterator[tuple[str, FrameType]]:
    """Each caller's module and frame. A framework tells nothing of why it is being loaded, so these have to."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame.f_globals.get("__name__", ""), frame
        frame = frame.f_back


def is_entry_point(module: str) -> bool:
    return module.rpartition(".")[2] in ("wsgi", "asgi")


def under_tests() -> bool:
    return "PYTEST_VERSION" in os.environ or program_name() in ("pytest", "py.test", "unittest", "python -m unittest")


def is_worker(settings: Settings, command: str | None = None) -> bool:
    """`command` is the framework's command that is running, if any."""
    arguments = set(sys.argv[1:])
    if arguments & {"--help", "-h", "--version"}:
        return False
    for worker in (*_WORKERS, *settings.workers):
        program, *words = worker.split()
        if program.removesuffix(".py") in (command, program_name()) and arguments.issuperset(words):
            return True
    return False
