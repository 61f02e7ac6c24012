"""PostgreSQL's SQL, as psql reads it."""

from ....sql.effects import COMMON, IF_EXISTS, TABLE, Effect, Language
from ....sql.syntax import NAME, Syntax

SYNTAX = Syntax(
    dollar_quotes=True,
    nested_comments=True,
    compound=r"CREATE (?:OR REPLACE )?(?:FUNCTION|PROCEDURE|RULE)\b",
    blocks=((r"\bBEGIN ATOMIC\b", r"^END\b|\bATOMIC END\b"),),
    inline_data=r"COPY\b[^']*\bFROM STDIN\b(?![^(]*\) ?TO\b)",
    client_command=r"\\",
    ignored=r"\\(?:un)?restrict [^\n]*+|\\set ON_ERROR_STOP (?:on|1|true)\b",
    escape_switch=r"(?:RE)?SET (?:SESSION |LOCAL )?standard_conforming_strings(?P<on> ?(?:=|TO) ?'?(?:off|false|0))?",
)

_CREATE = Effect.SCHEMA | Effect.CREATES_TABLE
_ALONE = Effect.SCHEMA | Effect.OUTSIDE
_ONLINE = _ALONE | Effect.PATIENT
_CODE = Effect.SCHEMA | Effect.DATA | Effect.SESSION

LANGUAGE = Language(
    SYNTAX,
    (
        (r"(?:PREPARE TRANSACTION|COMMIT PREPARED|ROLLBACK PREPARED|DISCARD ALL)\b", Effect.FORBIDDEN),
        *COMMON,
        (r"COPY\b.*\bTO STDOUT\b", Effect.FORBIDDEN),
        (
            rf"CREATE (?:\w+ ){{0,2}}(?:TEMP(?:ORARY)? \w+ {IF_EXISTS}|\w+ pg_temp\.)({NAME})",
            Effect.SESSION | Effect.TEMPORARY,
        ),
        (rf"CREATE (?:\w+ )?(?:TABLE|MATERIALIZED VIEW) {IF_EXISTS}({NAME}) AS\b", _CREATE | Effect.SESSION),
        (rf"CREATE (?:UNLOGGED )?TABLE {IF_EXISTS}({NAME})", _CREATE),
        (rf"CREATE (?:UNIQUE )?INDEX CONCURRENTLY\b.*? ON {TABLE}", _ONLINE),
        (r"DROP INDEX CONCURRENTLY\b|REINDEX\b.*\bCONCURRENTLY\b", _ONLINE),
        (rf"CREATE (?:UNIQUE )?INDEX\b.*? ON {TABLE}", Effect.SCHEMA | Effect.BUILDS),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE} DETACH PARTITION .* CONCURRENTLY$", _ONLINE),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE}.*\b(?:UNIQUE|KEY|EXCLUDE|TYPE|VALIDATE)\b", Effect.SCHEMA | Effect.BUILDS),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE}", Effect.SCHEMA),
        (rf"DROP TABLE {IF_EXISTS}(.+?)(?: CASCADE| RESTRICT)?$", Effect.SCHEMA | Effect.DROPS_TABLE),
        (rf"DROP SCHEMA {IF_EXISTS}(.+?) CASCADE$", Effect.SCHEMA | Effect.DROPS_TABLE | Effect.NAMESPACE),
        (rf"(?:CREATE|DROP|ALTER) SCHEMA {IF_EXISTS}({NAME})(?: RENAME TO {NAME})?$", Effect.SCHEMA | Effect.NAMESPACE),
        (rf"DROP DATABASE {IF_EXISTS}({NAME})", _ALONE | Effect.DROPS_DATABASE),
        (r"VACUUM\b(?!.*\bFULL\b)", _ONLINE),
        (r"VACUUM\b|CLUSTER(?: VERBOSE)?$|REINDEX (?:\(.*\) )?(?:SCHEMA|DATABASE|SYSTEM)\b|ALTER SYSTEM\b", _ALONE),
        (r"(?:CREATE|DROP) (?:DATABASE|TABLESPACE|SUBSCRIPTION)\b|ALTER DATABASE .* SET TABLESPACE\b", _ALONE),
        (r"REINDEX\b|CLUSTER\b|REFRESH\b", Effect.SCHEMA | Effect.BUILDS),
        (rf"COPY {TABLE}", Effect.DATA),
        (rf"TRUNCATE (?:TABLE )?{TABLE}", Effect.SCHEMA | Effect.DATA),
        (r"SET (?:SESSION |LOCAL )?(?:client_encoding|NAMES)\b", Effect.SESSION | Effect.ENCODING),
        (r"LISTEN\b", Effect.IGNORED),
        (r"SET (?:TRANSACTION|CONSTRAINTS)\b", Effect.NOTHING),
        (r"LOCK\b", Effect.SCHEMA),
        (r"(?:PREPARE|DEALLOCATE|LOAD)\b", Effect.SESSION | Effect.REPLAY),
        (r"(?:SET|RESET)\b", Effect.SESSION),
        (r"SELECT\b(?!.*\bINTO\b)|SHOW\b", Effect.SESSION),
        (r"CALL\b|DO\b.*\b(?:COMMIT(?: AND CHAIN)? ?;|CALL [\w.]+ ?\()", _CODE | Effect.PIECEMEAL),
        (r"(?:CREATE|DROP|ALTER) EXTENSION\b", Effect.SCHEMA | Effect.SESSION),
        (r"(?:CREATE|DROP|ALTER|COMMENT|GRANT|REVOKE|ANALYZE)\b", Effect.SCHEMA),
    ),
    otherwise=_CODE,
    variable=r"\b(?:SET (?:SESSION |LOCAL )?\"?|set_config ?\( ?'+)([a-z_]\w*(?:\.[a-z_]\w*)+)",
    # A new enum value is used, or a procedure or block commits.
    needs_commit=("55P04", "2D000"),
)
