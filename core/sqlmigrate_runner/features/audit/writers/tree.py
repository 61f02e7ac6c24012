"""Searches a source tree for everything that can change a schema."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import dirname, normpath

from ....errors import UsageError
from ....plural import count
from ...adopt.source import SourceFolder
from ...adopt.tools import recognise
from . import connections, signs, tables
from .files import File, is_script, read, walk
from .found import LOOSE_SQL, OURS, Evidence, TreeSurvey, Writer
from .kinds import KINDS, kind_of

_OUR_FILE = re.compile(r"^-- (?:imported from \{|sqlmigrate:)", re.MULTILINE)
_OUR_DIR = re.compile(
    r"""(?:\bSQLMIGRATE_RUNNER_DIR\b|["']DIR["']|^dir\b|\bMigrator\([^,\n]{0,80}+)["'\] ]{0,4}[:=,][^\n,}"']{0,120}+"""
    r"""["']([^"'\n]+)["'](?:\s*/\s*["']([^"'\n]+))?""",
    re.MULTILINE,
)
_LIQUIBASE = re.compile(r"\s*--\s*liquibase formatted sql", re.IGNORECASE)
_ROUNDHOUSE = frozenset("runfirstafterup runbeforeup runafterotheranytimescripts alterdatabase sprocs".split())
_UNDO = re.compile(r"(?:^|\.)(?:down|rollback|undo)\.sql$|^U[0-9][0-9._]*__")
# Enough of an SQL file to hold any tool's marks.
_HEAD = 4096


def survey(root: str | os.PathLike[str], folder: str | None = None) -> TreeSurvey:
    """`folder` is the runner's own migrations folder, if it is known. Paths in the result are relative to `root`."""
    root = os.fspath(root)
    if not os.path.isdir(root):
        raise UsageError(f"{root} is not a folder", hint="name the root of a source tree")
    unread: dict[str, str] = {}
    evidence: list[Evidence] = []
    addresses: list[tuple[str, connections.Address]] = []
    sql = _SqlFiles(root, folder)
    paths = sorted(walk(root, partial(_is_searched, root), unread))
    for path in paths:
        file = read(root, path, unread)
        if path.lower().endswith(".sql"):
            sql.add(file)
            continue
        evidence += signs.search(file)
        if not file.in_tests:
            addresses += ((f"{path}:{line}", address) for line, address in connections.search(file))
        if "sqlmigrate" in file.lower:
            sql.named += (normpath("/" + "/".join(filter(None, m.groups()))) for m in file.find(_OUR_DIR))
    evidence += list(sql.evidence(evidence))
    return TreeSurvey(_writers(evidence), connections.targets(addresses), unread, len(paths))


def _is_searched(root: str, path: str) -> bool:
    name = path.rpartition("/")[2]
    return kind_of(name) in KINDS or ("." not in name and is_script(root, path))


class _SqlFiles:
    """Whose an SQL file is depends on its neighbours, so they are judged once all are seen."""

    def __init__(self, root: str, folder: str | None) -> None:
        self.root = root
        self.own = Path(folder).resolve() if folder else None
        # The folders that the tree's settings name as ours.
        self.named: list[str] = []
        # By folder: the start of each file's text, and each file's evidence with whether it has DDL.
        self.heads: dict[str, dict[str, str]] = defaultdict(dict)
        self.found: dict[str, list[tuple[Evidence, bool]]] = defaultdict(list)

    def add(self, file: File) -> None:
        nested = file.name in ("up.sql", "down.sql", "migration.sql") or file.folder.endswith(("/repeatable", "/later"))
        folder = dirname(file.folder) if nested else file.folder
        self.heads[folder][file.path.removeprefix(folder).lstrip("/")] = file.text[:_HEAD]
        if _UNDO.search(file.name):
            return
        ddl = tables.ddl(file)
        line = file.line(ddl[0].start()) if ddl else 1
        found = Evidence(LOOSE_SQL, file.path, line, "SQL file with DDL", tables.in_ddl(ddl), None, file.in_tests)
        self.found[folder].append((found, bool(ddl)))

    def evidence(self, others: list[Evidence]) -> Iterator[Evidence]:
        # These tools run whatever SQL lies in their project.
        projects = {dirname(e.path): e.tool for e in others if e.tool in ("dacpac", "dbup") and e.path.endswith("proj")}
        projects |= {dirname(name): "roundhouse" for name in self.heads if name.lower().split("/")[-1] in _ROUNDHOUSE}
        for folder, files in self.found.items():
            tool = self._tool(folder, projects)
            for found, has_ddl in files:
                if tool:
                    yield replace(found, tool=tool, what=f"{signs.MIGRATION} in {folder or '.'}")
                elif has_ddl:
                    yield replace(found, tables=found.tables or None)

    def _tool(self, folder: str, projects: dict[str, str]) -> str | None:
        heads = self.heads[folder]
        path = os.path.join(self.root, folder)
        if Path(path).resolve() == self.own or f"/{folder}".endswith(tuple(self.named)):
            return OURS
        if any(map(_OUR_FILE.search, heads.values())):
            return OURS
        if any(map(_LIQUIBASE.match, heads.values())):
            return "liquibase"
        if (tool := recognise(SourceFolder(path, "utf-8", {}, heads))[0]) != "plain":
            return tool
        while folder and folder not in projects:
            folder = dirname(folder)
        return projects.get(folder)


def _writers(evidence: Iterable[Evidence]) -> list[Writer]:
    """The migrations of one folder become one piece of evidence."""
    groups: dict[tuple[str, str], list[Evidence]] = defaultdict(list)
    for item in evidence:
        if item.what == signs.MIGRATION:
            item = replace(item, what=f"{signs.MIGRATION} in {dirname(item.path) or '.'}")
        groups[item.tool, item.what if item.what.startswith(signs.MIGRATION) else item.place].append(item)
    by_tool: dict[str, list[Evidence]] = defaultdict(list)
    for (tool, key), items in groups.items():
        first = items[0]
        if key == first.what:
            names = frozenset[str]().union(*(item.tables or () for item in items))
            first = replace(first, what=count(len(items), "migration file"), tables=names or None)
        by_tool[tool].append(first)
    writers = [
        Writer(tool, tuple(sorted(items, key=lambda item: (item.in_tests, item.path, item.line))))
        for tool, items in by_tool.items()
    ]
    return sorted(writers, key=lambda writer: (writer.only_in_tests, writer.tool != OURS, writer.tool.lower()))
