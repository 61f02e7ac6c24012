"""What a search finds. No source line is ever kept, so none can give away a password."""

from __future__ import annotations

from dataclasses import dataclass

OURS = "sqlmigrate-runner"
# The writers that are no tool.
IN_CODE, LOOSE_SQL = "DDL in code", "SQL files"


@dataclass(frozen=True)
class Evidence:
    """`tables` (in lower case, without a schema) and `at_startup` are None where the source does not tell."""

    tool: str
    path: str
    line: int
    what: str
    tables: frozenset[str] | None = None
    at_startup: bool | None = None
    in_tests: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Writer:
    """One tool. What only tests do stays in `evidence`, but counts for neither `tables` nor `at_startup`."""

    tool: str
    evidence: tuple[Evidence, ...]

    @property
    def only_in_tests(self) -> bool:
        return all(item.in_tests for item in self.evidence)

    @property
    def tables(self) -> frozenset[str] | None:
        known = [item.tables for item in self.evidence if item.tables is not None and not item.in_tests]
        return frozenset[str]().union(*known) if known else None

    @property
    def at_startup(self) -> bool | None:
        told = [item.at_startup for item in self.evidence if item.at_startup is not None and not item.in_tests]
        return any(told) if told else None


@dataclass(frozen=True)
class Target:
    """A database that settings point at, and the `path:line` of each."""

    address: str
    places: tuple[str, ...]


@dataclass(frozen=True)
class TreeSurvey:
    """`unread` gives the reason for each file or folder that could not be searched in full."""

    writers: list[Writer]
    targets: list[Target]
    unread: dict[str, str]
    files: int
