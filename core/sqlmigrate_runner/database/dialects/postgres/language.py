"""PostgreSQL's SQL, as psql reads it."""

from ....scripts.effects import COMMON, IF_EXISTS, TABLE, Does, Language
from ....scripts.syntax import NAME, Syntax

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

_CREATE = Does.SCHEMA | Does.CREATES_TABLE
_ALONE = Does.SCHEMA | Does.OUTSIDE
_ONLINE = _ALONE | Does.PATIENT
_CODE = Does.SCHEMA | Does.DATA | Does.SESSION

LANGUAGE = Language(
    SYNTAX,
    (
        (r"(?:PREPARE TRANSACTION|COMMIT PREPARED|ROLLBACK PREPARED|DISCARD ALL)\b", Does.FORBIDDEN),
        *COMMON,
        (r"COPY\b.*\bTO STDOUT\b", Does.FORBIDDEN),
        (
            rf"CREATE (?:\w+ ){{0,2}}(?:TEMP(?:ORARY)? \w+ {IF_EXISTS}|\w+ pg_temp\.)({NAME})",
            Does.SESSION | Does.TEMPORARY,
        ),
        (rf"CREATE (?:\w+ )?(?:TABLE|MATERIALIZED VIEW) {IF_EXISTS}({NAME}) AS\b", _CREATE | Does.SESSION),
        (rf"CREATE (?:UNLOGGED )?TABLE {IF_EXISTS}({NAME})", _CREATE),
        (rf"CREATE (?:UNIQUE )?INDEX CONCURRENTLY\b.*? ON {TABLE}", _ONLINE),
        (r"DROP INDEX CONCURRENTLY\b|REINDEX\b.*\bCONCURRENTLY\b", _ONLINE),
        (rf"CREATE (?:UNIQUE )?INDEX\b.*? ON {TABLE}", Does.SCHEMA | Does.BUILDS),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE} DETACH PARTITION .* CONCURRENTLY$", _ONLINE),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE}.*\b(?:UNIQUE|KEY|EXCLUDE|TYPE|VALIDATE)\b", Does.SCHEMA | Does.BUILDS),
        (rf"ALTER TABLE {IF_EXISTS}{TABLE}", Does.SCHEMA),
        (rf"DROP TABLE {IF_EXISTS}(.+?)(?: CASCADE| RESTRICT)?$", Does.SCHEMA | Does.DROPS_TABLE),
        (rf"DROP SCHEMA {IF_EXISTS}(.+?) CASCADE$", Does.SCHEMA | Does.DROPS_TABLE | Does.NAMESPACE),
        (rf"(?:CREATE|DROP|ALTER) SCHEMA {IF_EXISTS}({NAME})(?: RENAME TO {NAME})?$", Does.SCHEMA | Does.NAMESPACE),
        (rf"DROP DATABASE {IF_EXISTS}({NAME})", _ALONE | Does.DROPS_DATABASE),
        (r"VACUUM\b(?!.*\bFULL\b)", _ONLINE),
        (r"VACUUM\b|CLUSTER(?: VERBOSE)?$|REINDEX (?:\(.*\) )?(?:SCHEMA|DATABASE|SYSTEM)\b|ALTER SYSTEM\b", _ALONE),
        (r"(?:CREATE|DROP) (?:DATABASE|TABLESPACE|SUBSCRIPTION)\b|ALTER DATABASE .* SET TABLESPACE\b", _ALONE),
        (r"REINDEX\b|CLUSTER\b|REFRESH\b", Does.SCHEMA | Does.BUILDS),
        (rf"COPY {TABLE}", Does.DATA),
        (rf"TRUNCATE (?:TABLE )?{TABLE}", Does.SCHEMA | Does.DATA),
        (r"SET (?:SESSION |LOCAL )?(?:client_encoding|NAMES)\b", Does.SESSION | Does.ENCODING),
        (r"LISTEN\b", Does.IGNORED),
        (r"SET (?:TRANSACTION|CONSTRAINTS)\b", Does.NOTHING),
        (r"LOCK\b", Does.SCHEMA),
        (r"(?:PREPARE|DEALLOCATE|LOAD)\b", Does.SESSION | Does.REPLAY),
        (r"(?:SET|RESET)\b", Does.SESSION),
        (r"SELECT\b(?!.*\bINTO\b)|SHOW\b", Does.SESSION),
        (r"CALL\b|DO\b.*\b(?:COMMIT(?: AND CHAIN)? ?;|CALL [\w.]+ ?\()", _CODE | Does.PIECEMEAL),
        (r"(?:CREATE|DROP|ALTER) EXTENSION\b", Does.SCHEMA | Does.SESSION),
        (r"(?:CREATE|DROP|ALTER|COMMENT|GRANT|REVOKE|ANALYZE)\b", Does.SCHEMA),
    ),
    otherwise=_CODE,
    variable=r"\b(?:SET (?:SESSION |LOCAL )?\"?|set_config ?\( ?'+)([a-z_]\w*(?:\.[a-z_]\w*)+)",
    # A new enum value is used, or a procedure or block commits.
    needs_commit=("55P04", "2D000"),
)
