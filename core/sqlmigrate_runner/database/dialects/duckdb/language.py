"""DuckDB's SQL, as its shell reads it."""

from ....sql.effects import COMMON, IF_EXISTS, TABLE, Effect, Language
from ....sql.syntax import NAME, Syntax

SYNTAX = Syntax(dollar_quotes=True, nested_comments=True, client_command=r"\.")

_CREATE = Effect.SCHEMA | Effect.CREATES_TABLE

LANGUAGE = Language(
    SYNTAX,
    (
        *COMMON,
        (rf"CREATE (?:OR REPLACE )?TEMP(?:ORARY)? \w+ {IF_EXISTS}({NAME})", Effect.SESSION | Effect.TEMPORARY),
        (rf"CREATE OR REPLACE TABLE ({NAME})", _CREATE | Effect.DROPS_TABLE),
        (rf"CREATE TABLE {IF_EXISTS}({NAME})", _CREATE),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE}", Effect.SCHEMA),
        (rf"DROP TABLE {IF_EXISTS}(.+?)(?: CASCADE| RESTRICT)?$", Effect.SCHEMA | Effect.DROPS_TABLE),
        (rf"(?:TRUNCATE(?: TABLE)?|COPY) ({NAME})(?= ?\(| FROM\b|$)", Effect.DATA),
        (r"(?:FORCE )?CHECKPOINT\b", Effect.SCHEMA | Effect.OUTSIDE),
        (r"(?:SET|RESET|USE|PRAGMA|ATTACH|DETACH|INSTALL|LOAD|PREPARE|DEALLOCATE)\b", Effect.SESSION | Effect.REPLAY),
        (r"(?:SELECT|FROM|SHOW|DESCRIBE|SUMMARIZE)\b", Effect.NOTHING),
        (r"(?:CREATE|DROP|ALTER|COMMENT|ANALYZE|VACUUM)\b", Effect.SCHEMA),
    ),
    otherwise=Effect.SCHEMA | Effect.DATA | Effect.SESSION,
)
