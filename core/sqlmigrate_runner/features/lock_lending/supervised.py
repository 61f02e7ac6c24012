"""Runs a command that, with its children, can be stopped at once and does not outlive this process."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ...errors import MigrationError

_GRACE = 2.0
_PASSED_ON = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "TSTP")
# Leads the command's process group, and kills it when its input ends, which it does however this process ends.
_KEEPER = f"trap '' {' '.join(_PASSED_ON)} TTIN TTOU; echo; read line; kill -s KILL 0"


class Process:
    """Where there are no process groups, only the command itself can be stopped."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.child = child

    def wait(self, seconds: float) -> int | None:
        """The exit code as a shell gives it, or None while the command runs."""
        try:
            code = self.child.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        return 128 - code if code < 0 else code

    def stop(self) -> None:
        self.child.kill()


class _Group(Process):
    def __init__(self, child: subprocess.Popen[bytes], leader: int) -> None:
        super().__init__(child)
        self.leader = leader
        self.terminal: int | None = None

    def send(self, number: int, _frame: object = None) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader, number)

    def wait(self, seconds: float) -> int | None:
        pid, status = os.waitpid(self.child.pid, os.WNOHANG | os.WUNTRACED)
        if not pid:
            time.sleep(seconds)
        elif os.WIFSTOPPED(status):
            self._stopped(os.WSTOPSIG(status))
        else:
            self.child.returncode = os.waitstatus_to_exitcode(status)
            return super().wait(0)
        return None

    def stop(self) -> None:
        """Gives the command a moment to clean up. The `_KEEPER` shell then kills whatever is left."""
        self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)
        super().wait(_GRACE)

    def _stopped(self, number: int) -> None:
        """Does a shell's job: lends the terminal to a command that asks for it, and suspends along with it."""
        if number == signal.SIGSTOP or (number != signal.SIGTSTP and self._lend_terminal()):
            return
        self.reclaim_terminal()
        os.kill(os.getpid(), signal.SIGSTOP)
        self.send(signal.SIGCONT)

    def _lend_terminal(self) -> bool:
        terminal = os.open("/dev/tty", os.O_RDWR)
        if os.tcgetpgrp(terminal) != os.getpgrp():
            os.close(terminal)
            return False
        self.terminal = terminal
        os.tcsetpgrp(terminal, self.leader)
        self.send(signal.SIGCONT)
        return True

    def reclaim_terminal(self) -> None:
        if self.terminal is not None:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
            with suppress(OSError):
                os.tcsetpgrp(self.terminal, os.getpgrp())
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(self.terminal)
            self.terminal = None


@contextmanager
def supervised(command: Sequence[str], stdout: int | None = None) -> Iterator[Process]:
    """Signals are passed on. Whatever of the command still runs at the end of the block is killed."""
    with ExitStack() as stack:
        if os.name != "posix":
            process = Process(stack.enter_context(_start(command, stdout, None)))
            stack.callback(process.stop)
            yield process
            return
        pipe = subprocess.PIPE
        keeper = subprocess.Popen(["/bin/sh", "-c", _KEEPER], stdin=pipe, stdout=pipe, process_group=0, env={})
        with keeper:
            # Its first line says that it now ignores the signals.
            assert keeper.stdout
            keeper.stdout.readline()
            group = _Group(_start(command, stdout, keeper.pid), keeper.pid)
            stack.callback(group.child.wait)
            stack.callback(group.child.kill)
            stack.callback(group.reclaim_terminal)
            if threading.current_thread() is threading.main_thread():
                _pass_signals_on(group, stack)
            yield group


def _pass_signals_on(group: _Group, stack: ExitStack) -> None:
    """Until the stack is closed. A signal that this process ignores stays ignored."""
    for name in _PASSED_ON:
        number = signal.Signals[f"SIG{name}"]
        if signal.getsignal(number) not in (signal.SIG_IGN, None):
            previous = signal.signal(number, group.send)
            stack.callback(signal.signal, number, previous)


def _start(command: Sequence[str], stdout: int | None, group: int | None) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, stdout=stdout, process_group=group)
    except OSError as error:
        hint = "name a program and its arguments; for a line of shell, use `sh -c`"
        failure = MigrationError(f"cannot run {command[0]}: {error.strerror}", hint=hint)
        failure.exit_code = 127 if isinstance(error, FileNotFoundError) else 126
        raise failure from None
