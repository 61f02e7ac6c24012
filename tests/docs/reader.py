"""Follows a page of the manual as a reader would: writes the files that it shows, and types its commands.

- A block whose introduction ends with a path in backticks and a colon is that file. After "the end of", it is appended.
- In a `console` block, each line that begins with `$ ` is a command, and the lines below it are all of its output.
  A line `...` stands for any number of lines. A command must succeed unless the next one is `echo $?`.
- Other blocks, such as `sh` for a command that needs the network, are only shown.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import run

BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
INTRODUCTION = re.compile(r"(?P<append>the\s+end\s+of\s+)?`(?P<path>[\w./-]+\.(?:py|sql|sh|toml))`:\s*\Z")
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DURATION = re.compile(r"\b\d+(\.\d+)? ?m?s\b")
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
SHOW_EXIT_CODE = "echo $?"


@dataclass(frozen=True)
class File:
    path: str
    text: str
    append: bool


@dataclass(frozen=True)
class Command:
    line: str
    output: str


def steps(page):
    for block in BLOCK.finditer(page):
        body = block["body"]
        if block["language"] == "console":
            yield from (Command(line, output) for line, output in COMMAND.findall(body))
        elif introduction := INTRODUCTION.search(page, 0, block.start()):
            yield File(introduction["path"], body, append=bool(introduction["append"]))


def matches(shown, actual):
    pattern = ""
    for line in _without_times(shown).splitlines():
        pattern += r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n"
    return re.fullmatch(pattern, _without_times(actual)) is not None


def _without_times(output):
    return TIMESTAMP.sub("TIME", DURATION.sub("DURATION", output))


class Reader:
    """Someone at a terminal in `folder`, with this Python's virtual environment activated."""

    def __init__(self, folder):
        self.folder = folder
        self.exit_code = 0
        # Unbuffered, so that standard output and standard error interleave as they do on a terminal.
        self.env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"}

    def follow(self, page):
        for step in steps(page):
            if isinstance(step, File):
                self.write(step)
                continue
            assert self.exit_code == 0 or step.line == SHOW_EXIT_CODE, f"the command before `{step.line}` failed"
            actual = self.type(step.line)
            assert matches(step.output, actual), f"$ {step.line}\n{actual}\nbut the page shows:\n{step.output}"
        assert self.exit_code == 0, "the last command failed"

    def write(self, file):
        path = self.folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.read_text() + file.text if file.append else file.text)

    def type(self, line):
        """Returns the command's output."""
        if exported := re.fullmatch(r"export (\w+)=(\S+)", line):
            self.env[exported[1]] = exported[2]
        script = f"(exit {self.exit_code}); {line}"
        finished = run(["sh", "-c", script], self.env, cwd=self.folder, stderr=subprocess.STDOUT)
        self.exit_code = finished.returncode
        return finished.stdout
