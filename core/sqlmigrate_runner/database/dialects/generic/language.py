"""Standard SQL. A statement that is not known to stay within its transaction is taken to commit."""

from ....sql.effects import COMMON, IF_EXISTS, Effect, Language
from ....sql.syntax import NAME, Syntax

SYNTAX = Syntax(compound=r"(?:CREATE|ALTER) (?:OR (?:REPLACE|ALTER) )?(?:SPECIFIC )?(?:PROCEDURE|FUNCTION|TRIGGER)\b")

DDL = Effect.SCHEMA | Effect.AUTOCOMMITS
SETTING = Effect.SESSION | Effect.REPLAY
CODE = DDL | Effect.DATA | Effect.SESSION | Effect.PIECEMEAL
RULES = (
    # A block of code, which must not be taken for the start of a transaction.
    (r"BEGIN (?!WORK\b|TRAN|ISOLATION\b|READ\b|IMMEDIATE\b|EXCLUSIVE\b|DEFERRED\b)", CODE),
    *COMMON,
    (rf"CREATE (?:OR REPLACE )(?:\w+ ){{0,3}}TABLE ({NAME})", DDL | Effect.CREATES_TABLE | Effect.DROPS_TABLE),
    (rf"CREATE (?:\w+ ){{0,3}}?TABLE {IF_EXISTS}({NAME})", DDL | Effect.CREATES_TABLE),
    (rf"ALTER TABLE {IF_EXISTS}({NAME})", DDL),
    (rf"DROP TABLE {IF_EXISTS}(.+?)(?: IF EXISTS)?(?: CASCADE| RESTRICT)?$", DDL | Effect.DROPS_TABLE),
    (rf"DROP DATABASE {IF_EXISTS}({NAME})", DDL | Effect.DROPS_DATABASE),
    (rf"TRUNCATE (?:TABLE )?({NAME})", DDL | Effect.DATA),
    (r"(?:CREATE|ALTER|DROP|RENAME|COMMENT|GRANT|REVOKE|ANALYZE)\b", DDL),
    (r"SHUTDOWN\b|DISCONNECT\b|CONNECT\b|USE\b|PREPARE COMMIT\b", Effect.FORBIDDEN),
    (r"SET AUTOCOMMIT\b", Effect.IGNORED),
    (r"SET\b", SETTING),
    (r"(?:SELECT|VALUES|SHOW|EXPLAIN)\b", Effect.SESSION),
    (r"WITH\b|UPSERT\b", Effect.DATA),
)

LANGUAGE = Language(SYNTAX, RULES, otherwise=CODE)
