"""H2's SQL."""

from ....sql.effects import Effect, Language
from ....sql.syntax import Syntax
from ..generic.language import CODE, DDL, RULES, SETTING


class _Syntax(Syntax):
    """`//` starts a comment too."""

    @property
    def line_comment_pattern(self) -> str:
        return r"(?:--|//)[^\n]*+"


SYNTAX = _Syntax(name_quotes='"`', dollar_quotes=True, nested_comments=True)

LANGUAGE = Language(
    SYNTAX,
    (
        (r"DROP ALL OBJECTS\b", Effect.FORBIDDEN),
        # Variables are saved with the progress, since the data that they came from moves on.
        (r"SET @", Effect.SESSION),
        (r"(?:SET (?:SCHEMA|SCHEMA_SEARCH_PATH|TIME ZONE|LOCK_TIMEOUT|QUERY_TIMEOUT|NON_KEYWORDS)|USE)\b", SETTING),
        # The others belong to the database, and commit.
        (r"SET (?!AUTOCOMMIT\b)", DDL),
        (
            r"CREATE (?:\w+ )?LOCAL TEMP(?:ORARY)? TABLE (?:IF NOT EXISTS )?([^ (]+)",
            DDL | Effect.SESSION | Effect.TEMPORARY,
        ),
        *RULES,
    ),
    otherwise=CODE,
)
