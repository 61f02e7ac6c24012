"""SQLite's SQL, as its shell reads it."""

from ....sql.effects import COMMON, IF_EXISTS, Effect, Language
from ....sql.syntax import NAME, Syntax

SYNTAX = Syntax(
    name_quotes='"`[',
    compound=r"CREATE (?:TEMP |TEMPORARY )?TRIGGER\b",
    blocks=((r"^CREATE\b", r"^END$"),),
    joins_inserts=True,
    client_command=r"\.",
)

_SETTING = Effect.SESSION | Effect.REPLAY
_PRAGMA = r"PRAGMA (?:\w+\.)?"
# SQLite takes a string where it expects a name, and its dumps make use of that.
_TABLE = rf"{IF_EXISTS}({NAME}|'[^']+')"

LANGUAGE = Language(
    SYNTAX,
    (
        *COMMON,
        (
            rf"CREATE (?:TEMP(?:ORARY)? \w+ {IF_EXISTS}|\w+ {IF_EXISTS}temp\.)({NAME})",
            Effect.SESSION | Effect.TEMPORARY,
        ),
        (rf"CREATE (?:VIRTUAL )?TABLE ?{_TABLE}", Effect.SCHEMA | Effect.CREATES_TABLE),
        (rf"CREATE (?:UNIQUE )?INDEX\b.*? ON ({NAME})", Effect.SCHEMA | Effect.BUILDS),
        (rf"ALTER TABLE ?{_TABLE}", Effect.SCHEMA),
        (rf"DROP TABLE ?{_TABLE}", Effect.SCHEMA | Effect.DROPS_TABLE),
        (r"PRAGMA (?:main\.)?(?:auto_vacuum|page_size) ?[=(]", Effect.SCHEMA | Effect.OUTSIDE | Effect.LAYOUT),
        (r"PRAGMA (?:main\.)?encoding ?[=(]", _SETTING | Effect.LAYOUT),
        (
            rf"VACUUM\b|{_PRAGMA}(?:journal_mode ?[=(]|wal_checkpoint|(?:auto_vacuum|page_size) ?[=(])",
            Effect.SCHEMA | Effect.OUTSIDE,
        ),
        (rf"{_PRAGMA}(?:foreign_keys|synchronous|temp_store) ?[=(]", _SETTING | Effect.EARLY),
        (rf"{_PRAGMA}(?:user_version|application_id|optimize|incremental_vacuum)\b", Effect.SCHEMA),
        (r"DETACH\b", _SETTING | Effect.OUTSIDE),
        (r"PRAGMA\b|ATTACH\b", _SETTING),
        (r"SELECT\b|EXPLAIN\b", Effect.NOTHING),
        (r"(?:CREATE|DROP|ANALYZE|REINDEX)\b", Effect.SCHEMA),
    ),
    otherwise=Effect.DATA,
    variable=rf"^{_PRAGMA}(\w+) ?[=(]",
)
