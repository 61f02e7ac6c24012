"""Transact-SQL, as sqlcmd reads it. What the lexer calls a statement is a whole batch here.

A file's BEGIN TRANSACTION and COMMIT go to the server, where they nest within the runner's.
"""

from __future__ import annotations

import re

from ....sql.effects import IF_EXISTS, Effect, Language, Meaning
from ....sql.syntax import NAME, Syntax

SYNTAX = Syntax(
    name_quotes='["',
    nested_comments=True,
    batch_separator=r"[ \t]*GO(?:[ \t]+1)?[ \t]*;?[ \t]*(?:--[^\n]*)?",
    client_command=r":[a-z]|!!|GO[ \t]+[0-9]",
)

_WORK = Effect.SCHEMA | Effect.DATA
_CODE = _WORK | Effect.SESSION
_OUTSIDE = (
    r"(?:CREATE|ALTER|DROP) (?:DATABASE(?! (?:AUDIT|ENCRYPTION|SCOPED CREDENTIAL)\b)|FULLTEXT (?:CATALOG|INDEX))|"
    r"(?:BACKUP|RESTORE) (?:DATABASE|LOG)|RECONFIGURE"
)
# What a statement within a batch does, by how it begins. These words are reserved, so no bare name can be one.
_RULES = (
    (r"(?:GRANT|DENY|REVOKE)\b[^;]{0,500}?\b(?:TO|FROM)", Effect.SCHEMA),
    (r"(?:ON|FOR) (?:UPDATE|DELETE)\b(?: SET)?|FOR SELECT|USE (?:HINT|PLAN)|WITH ROLLBACK", None),
    (r"SET (?:PARSEONLY|FMTONLY|SHOWPLAN_\w+|IMPLICIT_TRANSACTIONS|ANSI_DEFAULTS) ON", Effect.FORBIDDEN),
    (
        r"(?:EXEC|EXECUTE) AS\b[^;]{0,200}?\bWITH (?:NO REVERT|COOKIE)|BEGIN DISTRIBUTED|SHUTDOWN|SETUSER",
        Effect.FORBIDDEN,
    ),
    (rf"USE\b ?({NAME})", Effect.USES_DATABASE),
    (rf"DROP DATABASE {IF_EXISTS}({NAME})", Effect.SCHEMA | Effect.OUTSIDE | Effect.DROPS_DATABASE),
    (_OUTSIDE, Effect.SCHEMA | Effect.OUTSIDE),
    (rf"(?:CREATE TABLE|DROP TABLE {IF_EXISTS}) ?\[?#", Effect.SESSION),
    (rf"CREATE TABLE ?({NAME})", Effect.SCHEMA | Effect.CREATES_TABLE),
    (rf"DROP TABLE\b ?{IF_EXISTS}({NAME}(?: ?, ?{NAME})*)", Effect.SCHEMA | Effect.DROPS_TABLE),
    (rf"ALTER TABLE ?({NAME})", Effect.SCHEMA),
    (r"(?:DROP|ALTER) (?:COLUMN|CONSTRAINT)", None),
    (r"CREATE|ALTER|DROP|UPDATE STATISTICS", Effect.SCHEMA),
    (rf"(?:INSERT|UPDATE|DELETE|MERGE|TRUNCATE TABLE)\b(?: INTO\b| FROM\b)? ?({NAME})?", Effect.DATA),
    (r"INTO|EXEC|EXECUTE|DBCC", _CODE),
    (rf"SET (?!@|{NAME} ?[-+*/]?=|\()", Effect.SESSION),
    (r"BEGIN TRAN(?:SACTION)?|COMMIT|SAVE TRAN(?:SACTION)?", Effect.SESSION),
    (r"ROLLBACK", Effect.ROLLBACK),
)
_MODULE = re.compile(r"(?:CREATE(?: OR ALTER)?|ALTER) (?:PROC|PROCEDURE|FUNCTION|TRIGGER|VIEW)\b", re.IGNORECASE)
_FOR_SQLCMD = re.compile(r"^[ \t]*(?::[a-z]|!!|GO[ \t]+[0-9])|\$\(\w+\)", re.IGNORECASE | re.MULTILINE)
_OPENS = re.compile(
    r"(?:SET|USE|CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|MERGE|TRUNCATE|SELECT|IF|BEGIN|COMMIT|PRINT|GRANT|DENY|REVOKE|"
    r"BACKUP|RESTORE|RECONFIGURE|ROLLBACK|DECLARE|WITH)\b|[;(]",
    re.IGNORECASE,
)
_QUOTED = re.compile(rf"({SYNTAX.name_pattern})|{SYNTAX.string_pattern}|--[^\n]*|/\*")


class TransactSQL(Language):
    def __init__(self) -> None:
        super().__init__(SYNTAX, (), _CODE)
        rules = "|".join(rf"(?P<rule{n}>{pattern})" for n, (pattern, _) in enumerate(_RULES))
        ending = r"(?:(?<=\W)|(?!\w))"
        self._scan = re.compile(
            rf"{SYNTAX.name_pattern}|(?P<catch>(?:BEGIN|END) CATCH\b)|(?:{rules}){ending}|[@#\w]+", re.IGNORECASE
        )

    def effect(self, text: str) -> Meaning:
        code, bare = SYNTAX.code(text), without_strings(text)
        if not code:
            return Meaning(Effect.NOTHING, None, code)
        if _FOR_SQLCMD.search(re.sub(SYNTAX.name_pattern, lambda name: name[0].replace("\n", " "), bare)):
            return Meaning(Effect.FORBIDDEN, None, code)
        if _MODULE.match(code):
            return Meaning(Effect.SCHEMA, None, code)
        bare = " ".join(bare.split())
        found = self._statements(bare)
        effects = Effect.NOTHING if _OPENS.match(bare) else _CODE  # A batch may start with a procedure's name.
        for each, _ in found:
            effects |= each
        work = [each for each, _ in found if each & _WORK]
        if Effect.USES_DATABASE in effects:
            # Alone, it is checked and left out. Within a batch it cannot be, and this target has it refused.
            return Meaning(Effect.USES_DATABASE, bare[3:].strip(" ;"), code)
        if Effect.ROLLBACK in effects:
            # In a transactional file this refuses it, whatever else the batch does.
            effects |= Effect.SESSION
        if any(Effect.OUTSIDE not in each for each in work):
            # The server refuses such a mix in a transaction, so atomicity is never lost silently.
            effects &= ~Effect.OUTSIDE
        if len(work) > 1 or _CODE in effects:
            effects |= Effect.PIECEMEAL
        if effects and not effects & _WORK and not re.search(r"(?i)\b(?:TRAN\w*|COMMIT|ROLLBACK)\b", bare):
            effects |= Effect.REPLAY
        # A batch has one target: all that it drops, or else the first table that it creates, or else that it names.
        named = [(each, name) for each, name in found if name]
        for dropping in (Effect.DROPS_DATABASE, Effect.DROPS_TABLE):
            if dropping in effects:
                names = ", ".join(name for each, name in named if dropping in each)
                return Meaning(effects & ~Effect.CREATES_TABLE, names, code)
        named = [(each, name) for each, name in named if Effect.CREATES_TABLE in each] or named
        return Meaning(effects, named[0][1] if named else None, code)

    def _statements(self, bare: str) -> list[tuple[Effect, str | None]]:
        found, catching = [], 0
        saves = re.search(r"(?i)\bSAVE TRAN", bare)
        for match in self._scan.finditer(bare):
            if match.lastgroup == "catch":
                catching += 1 if match[0][0] in "Bb" else -1
            elif match.lastgroup and (effects := _RULES[int(match.lastgroup[4:])][1]) is not None:
                # A ROLLBACK that handles an error, or may go to a savepoint, is judged by what it leaves.
                effects = Effect.SESSION if effects is Effect.ROLLBACK and (catching or saves) else effects
                found.append((effects, next(filter(None, match.groups()[match.lastindex :]), None)))
        return found


def without_strings(text: str) -> str:
    """The text with its strings emptied and its comments taken out."""
    pieces: list[str] = []
    position = 0
    while match := _QUOTED.search(text, position):
        pieces += text[position : match.start()], match[1] or ("''" if match[0][0] == "'" else " ")
        position = SYNTAX.closing(text, "/*", match.end()) if match[0] == "/*" else match.end()
        if position < 0:
            return "".join(pieces)
    return "".join([*pieces, text[position:]])


LANGUAGE = TransactSQL()
