"""The SQL of MySQL and MariaDB, as their clients read it."""

from ....sql.effects import COMMON, IF_EXISTS, Effect, Language
from ....sql.syntax import NAME, Syntax

_ANONYMOUS_BLOCK = r"(?:BEGIN NOT ATOMIC|IF|CASE|LOOP|WHILE|REPEAT|FOR)\b"

SYNTAX = Syntax(
    name_quotes="`",
    string_quotes="'\"",
    backslash_escapes=True,
    mysql_comments=True,
    delimiter_command=True,
    compound=r"(?:CREATE|ALTER) (?:OR REPLACE )?(?:DEFINER ?= ?\S+(?: ?@ ?\S+)? )?(?:AGGREGATE )?"
    rf"(?:PROCEDURE|FUNCTION|TRIGGER|EVENT|PACKAGE)\b|{_ANONYMOUS_BLOCK}",
    blocks=(
        (
            # BEGIN is not reserved, so a column may have that name.
            r"(?<![.,(@=] )(?<!SELECT )\bBEGIN\b(?! [-,)=<>.+]| (?:FROM|IS|AND|OR|DESC|ASC)\b|$)",
            r"(?:^|\bBEGIN |\bATOMIC )END\b(?! (?:IF|CASE|LOOP|WHILE|REPEAT|FOR)\b)",
        ),
        # The statement IF comes to a THEN of its own, which the function IF does not.
        (r"(?:^|\b(?:ROW|THEN|ELSE|BEGIN|DO|LOOP) )IF\b(?=(?:(?!\b(?:END|ELSE|WHEN)\b).)*? THEN\b)", r"^END IF\b"),
    ),
    client_command=r"\\|(?:source|system|connect|tee|notee|pager|prompt|charset|warnings|nowarning|quit|exit)\b(?!:)",
    ignored=r"/\*M?!999999\\-[^*]*\*/",
    escape_switch=r"SET\b(?!.*\bGLOBAL\b).*(?<![@\w])(?:@@)?sql_mode ?:?= ?(?:[^@]*NO_BACKSLASH_ESCAPES|CONCAT.*"
    r"NO_BACKSLASH_ESCAPES|(?P<on>(?!CONCAT)))",
)

_DDL = Effect.SCHEMA | Effect.AUTOCOMMITS
_CODE = Effect.SCHEMA | Effect.DATA | Effect.SESSION | Effect.OPAQUE
_AUTOCOMMIT = r"(?:SESSION |LOCAL |@@(?:SESSION\.|LOCAL\.)?)?autocommit ?:?= ?"
_ALTER = rf"ALTER (?:ONLINE |IGNORE )*TABLE {IF_EXISTS}({NAME})"

LANGUAGE = Language(
    SYNTAX,
    (
        (rf"{_ANONYMOUS_BLOCK}|CALL\b", _CODE | Effect.PIECEMEAL),
        *COMMON,
        (rf"CREATE (?:OR REPLACE )?TEMPORARY \w+ {IF_EXISTS}({NAME})", Effect.SESSION | Effect.TEMPORARY),
        (r"DROP TEMPORARY\b", Effect.SESSION),
        (rf"CREATE TABLE {IF_EXISTS}({NAME})", _DDL | Effect.CREATES_TABLE),
        (rf"CREATE OR REPLACE TABLE ({NAME})", _DDL | Effect.CREATES_TABLE | Effect.DROPS_TABLE),
        (rf"CREATE (?:\w+ ){{0,3}}INDEX\b.*? ON ({NAME})", _DDL | Effect.BUILDS),
        (rf"{_ALTER}.*\b(?:INDEX|KEY|UNIQUE|FULLTEXT|FORCE|ENGINE|MODIFY|CHANGE|CONVERT)\b", _DDL | Effect.BUILDS),
        (_ALTER, _DDL),
        (rf"DROP TABLES? {IF_EXISTS}(.+?)(?: CASCADE| RESTRICT)?$", _DDL | Effect.DROPS_TABLE),
        (rf"(?:DROP|CREATE OR REPLACE) (?:DATABASE|SCHEMA) {IF_EXISTS}({NAME})", _DDL | Effect.DROPS_DATABASE),
        (r"USE\b ?(.*)", Effect.USES_DATABASE),
        (rf"TRUNCATE (?:TABLE )?({NAME})", _DDL | Effect.DATA),
        (rf"LOCK TABLES? ?({NAME})|UNLOCK TABLES?\b", Effect.SESSION | Effect.REPLAY | Effect.AUTOCOMMITS),
        (r"XA\b|FLUSH\b.*\b(?:WITH READ LOCK|FOR EXPORT)$", Effect.FORBIDDEN),
        (rf"SET {_AUTOCOMMIT}[^,]*$", Effect.SETS_AUTOCOMMIT | Effect.IGNORED),
        (rf"SET\b.*[ ,]{_AUTOCOMMIT}'?(?:1|ON|TRUE|DEFAULT)\b", Effect.FORBIDDEN),
        (rf"SET\b.*[ ,]{_AUTOCOMMIT}", Effect.SETS_AUTOCOMMIT | Effect.SESSION),
        (
            r"SET (?:NAMES|CHARSET|CHARACTER SET|(?:SESSION |@@)?character_set_client)\b",
            Effect.SESSION | Effect.ENCODING,
        ),
        (r"SET\b.*\b(?:sql_log_bin|binlog_format) ?:?=", Effect.SESSION | Effect.AUTOCOMMITS),
        (r"SET (?:PASSWORD|DEFAULT ROLE)\b", _DDL),
        (r"SET STATEMENT\b|EXECUTE\b", _CODE),
        (r"SET\b", Effect.SESSION),
        (r"(?:PREPARE|(?:DEALLOCATE|DROP) PREPARE|SELECT|SHOW|DO|DESC|DESCRIBE|EXPLAIN|CHECKSUM)\b", Effect.SESSION),
        (r"(?:WITH|LOAD (?:DATA|XML))\b", Effect.DATA | Effect.SESSION),
        (r"(?:CREATE|ALTER|DROP|RENAME|GRANT|REVOKE|ANALYZE|OPTIMIZE|REPAIR|CHECK|FLUSH|INSTALL|UNINSTALL)\b", _DDL),
    ),
    otherwise=_CODE,
    variable=r"(?<![@\w`'])@`?([\w.$]{1,64})",
)
