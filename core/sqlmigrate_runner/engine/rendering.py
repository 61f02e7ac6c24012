"""Steps as SQL that the server's own client could run, with their secrets hidden."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..migrations.program import Program
from ..sql.effects import Effect
from ..sql.lexer import Statement
from ..sql.secrets import mask_rows
from ..sql.step import Step


def opening(program: Program) -> list[Step]:
    """What is sent ahead of the file's own steps: settings that must precede the transaction, and `session_sql`."""
    preamble = program.reader.preamble
    if not program.transactional:
        return list(preamble)
    return [*program.early, *(step for step in preamble if Effect.EARLY not in step.effects)]


def as_sql(steps: Iterable[Step]) -> Iterator[str]:
    for number, step in enumerate(steps):
        text, rows = _terminated(step.statement), step.statement.data
        yield f"\n{text}" if number else text
        if rows is not None:
            yield "\n"
            yield from mask_rows(step.statement.text, rows)
            yield "\\."


def _terminated(statement: Statement) -> str:
    """As the server's own client would need it."""
    text, syntax = statement.masked(), statement.syntax
    if syntax.batch_separator:
        return f"{text}\nGO"
    if any(mark in text.rpartition("\n")[2] for mark in ("--", "#", "//")):
        *_, last = syntax.tokens(statement.text, comments=True)
        if last.kind == "comment":
            text += "\n"
    if syntax.delimiter_command and ";" in text and any(token.text == ";" for token in syntax.tokens(statement.text)):
        return f"DELIMITER ;;\n{text};;\nDELIMITER ;"
    return f"{text};"
