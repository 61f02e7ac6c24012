"""The guard's interface: replay what has run, then judge what is to come."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Protocol

from ..errors import FileError, Place
from ..schema.catalog import Catalog
from ..sql.lexer import Statement
from ..sql.parsing import Nodes, Unreadable, outer_words, parse
from ..sql.secrets import Secrets
from ..sql.syntax import NAME, Syntax
from . import dialects, live
from .breaking import end_transition
from .model import HISTORY, Schema, Site
from .reading import Reading
from .statements import read
from .suspects import suspects
from .verdict import Finding, Verdict
from .wording import RULES

_ROWS = re.compile(rf"INSERT\s+(?P<ignore>IGNORE\s+)?INTO\s+{NAME}\s*(?:\([^()'/#-]*\)\s*)?VALUES\b", re.IGNORECASE)
_FILLS_VARIABLE = re.compile(r"SET\s+@|PREPARE\b|SELECT\b.*?(?:\bINTO\s+@|:=)", re.IGNORECASE | re.DOTALL)
# How many statements that fill a variable are kept, in case an unreadable one runs what they hold.
_REMEMBERED = 20
_UNREPEATABLE = ("CREATE", "ALTER", "DROP", "RENAME", "INSERT")
_DDL = ("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE")
_REPEATS = (" IF EXISTS ", " IF NOT EXISTS ", " OR REPLACE ", " TEMPORARY ")


class StatementSource(Protocol):
    """Statements that run together, such as those of a file. Findings call them by `name`."""

    @property
    def name(self) -> str: ...

    def statements(self, syntax: Syntax, /) -> Iterable[Statement]:
        """From the first, each time that it is called."""

    def contains(self, word: str, /) -> bool:
        """False only if their text certainly lacks this lower-case word, in any case."""


class Guard:
    """Everything that one guard judges is one deployment, until `deployed` is called.

    `dialect` names a module of `guard.dialects`. With a `catalog`, start from that and replay nothing. `syntax` is
    for a session that does not read strings in the dialect's usual way.
    """

    def __init__(
        self,
        dialect: str,
        server_version: str | tuple[int, ...] | None = None,
        catalog: Catalog | None = None,
        edition: str = "standard",
        syntax: Syntax | None = None,
    ) -> None:
        self._rules = dialects.find(dialect)(server_version, edition)
        self._rules.syntax = syntax or self._rules.syntax
        self._schema = Schema(home=self._rules.default_schema)
        self._deployment = HISTORY + 1
        # The (table, column) pairs that the backfill files seen so far fill, if they have a `verify`.
        self.backfilled: set[tuple[str, str]] = set()
        if catalog is not None:
            live.load(Reading(self._rules, self._schema, "", HISTORY), catalog)

    def replay(self, source: StatementSource) -> None:
        """Takes in a file that has run already."""
        self._read(source, HISTORY, ())

    def judge(self, source: StatementSource, verified: Collection[tuple[str, str]] = ()) -> Verdict:
        """Judges a file, and takes it in.

        `verified` are the (table, column) pairs whose backfill is complete: NOT NULL or a unique index breaks nothing
        there, and is judged only for what it blocks.
        """
        verdict = self._read(source, self._deployment, verified)
        if not verdict.findings:
            return verdict
        statements = source.statements(self._rules.syntax)
        hide = Secrets(each for each in statements if each.syntax.batch_separator or not _ROWS.match(each.text)).hide_in
        findings = (replace(each, harm=hide(each.harm), safe=hide(each.safe)) for each in verdict.findings)
        return replace(verdict, findings=tuple(findings))

    def deployed(self) -> None:
        """From here on, running releases may use whatever has been created."""
        self._deployment += 1

    def tables(self) -> dict[str, tuple[str, ...]]:
        """The model's tables, with the columns that it knows of."""
        tables = (table for table in self._schema.tables.values() if not table.view)
        return {table.name: tuple(column.name for column in table.columns.values()) for table in tables}

    def _read(self, source: StatementSource, deployment: int, verified: Collection[tuple[str, str]]) -> Verdict:
        reading = Reading(self._rules, self._schema, source.name, deployment, verified)
        directives = _file_directives(source, self._rules.syntax)
        reading.backfill = "backfill" in directives
        atomic = self._rules.transactional_ddl and "no-transaction" not in directives
        in_transaction = atomic
        rerun = _RerunWatch(reading)
        for statement in source.statements(self._rules.syntax):
            allowed = _allowed(statement, source.name) if statement.directives and deployment != HISTORY else {}
            # Plain rows, the bulk of a dump, say nothing of the schema.
            if not self._rules.syntax.batch_separator and (rows := _ROWS.match(statement.text)):
                rerun.saw("INSERT", statement.line, allowed, repeatable=rows["ignore"] is not None)
                continue
            found = len(reading.findings)
            for nodes in self._statements(reading, statement, allowed):
                verb = nodes[0].up
                read(reading, nodes)
                if not self._rules.transactional_ddl:
                    rerun.saw(verb, reading.site.line, allowed, repeatable=_is_repeatable(nodes))
                elif not atomic and verb in ("BEGIN", "START", "COMMIT", "END"):
                    in_transaction = verb in ("BEGIN", "START")
                if not in_transaction:
                    end_transition(reading)
            _suspect(reading, statement, reading.findings[found:])
        end_transition(reading)
        return self._verdict(reading, verifies="verify" in directives)

    def _statements(self, reading: Reading, statement: Statement, allowed: dict[str, str]) -> Iterator[Nodes]:
        """The statement, or each one of a batch. Sets the reading's site to the one that it yields."""
        reading.site = Site(statement.line, allowed)
        reading.text = statement.text
        batch = self._rules.syntax.batch_separator is not None
        try:
            nodes = parse(statement.text, reading.syntax, single=not batch)
        except Unreadable as error:
            reading.report("unreadable", cause=str(error))
            return
        if nodes and nodes[0].up in ("SET", "RESET"):
            reading.syntax = reading.syntax.after(reading.syntax.code(statement.text))
        if not batch:
            if nodes:
                yield nodes
            return
        line = statement.line
        counted_to = 0
        previous_line = 0
        for member in self._rules.statements(nodes):
            line += statement.text.count("\n", counted_to, member[0].start)
            counted_to = member[0].start
            # A directive belongs to the first statement below it.
            own = tuple(directive for directive in statement.directives if previous_line < directive.line <= line)
            reading.site = Site(line, _allowed(statement._replace(directives=own), reading.file))
            previous_line = line
            yield member

    def _verdict(self, reading: Reading, *, verifies: bool) -> Verdict:
        for table in reading.temporary:
            self._schema.tables.pop(table.key, None)
        # A dump drops each table in case it exists, and then creates it.
        remade = {name for key, name in reading.dropped_in_case.items() if key in self._schema.tables}
        findings = (f for f in reading.findings if not (f.table in remade and f.rule in ("drop-table", "drop-view")))
        changes = [c for c in reading.changes if not (c.table in remade and c.kind == "drop" and not c.column)]
        if reading.backfill and verifies:
            self.backfilled |= {(c.table, c.column) for c in changes if c.kind == "fill" and c.column}
        return Verdict(
            reading.file,
            tuple(sorted(dict.fromkeys(findings), key=lambda finding: finding.line)),
            tuple(sorted(dict.fromkeys(changes), key=lambda change: change.line)),
        )


def _file_directives(source: StatementSource, syntax: Syntax) -> set[str]:
    """Those that hold for the whole file may stand anywhere. Only a file that may have one is lexed for them."""
    if not (source.contains("no-transaction") or source.contains("backfill")):
        return set()
    return {directive.name for statement in source.statements(syntax) for directive in statement.directives}


def _suspect(reading: Reading, statement: Statement, findings: list[Finding]) -> None:
    """A waiver for what cannot be read must not let a drop past those who use what it names."""
    if line := next((finding.line for finding in findings if finding.rule == "unreadable"), None):
        text = ";".join((*reading.indirect_sql, statement.text))
        for table, column in suspects(reading.schema, text, statement.syntax):
            reading.note("suspect", table, column, Site(line))
        reading.indirect_sql.clear()
    elif _FILLS_VARIABLE.match(statement.text):
        reading.indirect_sql.append(statement.text)
    else:
        reading.indirect_sql = list(filter(_FILLS_VARIABLE.match, reading.indirect_sql))[-_REMEMBERED:]


def _allowed(statement: Statement, file: str) -> dict[str, str]:
    allowed = {}
    for name, argument, line in statement.directives:
        if name == "allow":
            rule, reason = argument.split(None, 1)
            if rule.lower() not in RULES:
                close = get_close_matches(rule.lower(), RULES, 1)
                hint = f"did you mean {close[0]}?" if close else f"use one of: {', '.join(RULES)}"
                raise FileError(f"allow names the unknown rule {rule!r}", place=Place(file, line), hint=hint)
            allowed[rule.lower()] = reason
    return allowed


def _is_repeatable(nodes: Nodes) -> bool:
    said = outer_words(nodes[:40])
    if nodes[0].up == "ALTER" and not any(verb in said for verb in (" ADD ", " DROP ", " RENAME ", " CHANGE ")):
        return True
    return nodes[0].up not in _UNREPEATABLE or any(phrase in said for phrase in _REPEATS)


class _RerunWatch:
    """Where DDL commits: finds the first statement that would be left behind by a failure, and fail a second run."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.done = reading.rules.transactional_ddl
        # The first statement that cannot run twice, and whether it commits by itself.
        self.committed = False
        self.first: Site | None = None

    def saw(self, verb: str, line: int, allowed: dict[str, str], *, repeatable: bool) -> None:
        if self.done or verb not in (*_DDL, "INSERT", "UPDATE", "DELETE", "CALL"):
            return
        if self.first and (self.committed or verb in _DDL):
            self.reading.report("not-rerunnable", site=self.first)
            self.done = True
        elif not self.first and not repeatable:
            self.first = Site(line, allowed)
            self.committed = verb in _DDL
