"""SQLite's SQL, as its shell reads it."""

from ....scripts.effects import COMMON, IF_EXISTS, Does, Language
from ....scripts.syntax import NAME, Syntax

SYNTAX = Syntax(
    name_quotes='"`[',
    compound=r"CREATE (?:TEMP |TEMPORARY )?TRIGGER\b",
    blocks=((r"^CREATE\b", r"^END$"),),
    joins_inserts=True,
    client_command=r"\.",
)

_SETTING = Does.SESSION | Does.REPLAY
_PRAGMA = r"PRAGMA (?:\w+\.)?"
# SQLite takes a string where it expects a name, and its dumps make use of that.
_TABLE = rf"{IF_EXISTS}({NAME}|'[^']+')"

LANGUAGE = Language(
    SYNTAX,
    (
        *COMMON,
        (rf"CREATE (?:TEMP(?:ORARY)? \w+ {IF_EXISTS}|\w+ {IF_EXISTS}temp\.)({NAME})", Does.SESSION | Does.TEMPORARY),
        (rf"CREATE (?:VIRTUAL )?TABLE ?{_TABLE}", Does.SCHEMA | Does.CREATES_TABLE),
        (rf"CREATE (?:UNIQUE )?INDEX\b.*? ON ({NAME})", Does.SCHEMA | Does.BUILDS),
        (rf"ALTER TABLE ?{_TABLE}", Does.SCHEMA),
        (rf"DROP TABLE ?{_TABLE}", Does.SCHEMA | Does.DROPS_TABLE),
        (r"PRAGMA (?:main\.)?(?:auto_vacuum|page_size) ?[=(]", Does.SCHEMA | Does.OUTSIDE | Does.LAYOUT),
        (r"PRAGMA (?:main\.)?encoding ?[=(]", _SETTING | Does.LAYOUT),
        (
            rf"VACUUM\b|{_PRAGMA}(?:journal_mode ?[=(]|wal_checkpoint|(?:auto_vacuum|page_size) ?[=(])",
            Does.SCHEMA | Does.OUTSIDE,
        ),
        (rf"{_PRAGMA}(?:foreign_keys|synchronous|temp_store) ?[=(]", _SETTING | Does.EARLY),
        (rf"{_PRAGMA}(?:user_version|application_id|optimize|incremental_vacuum)\b", Does.SCHEMA),
        (r"DETACH\b", _SETTING | Does.OUTSIDE),
        (r"PRAGMA\b|ATTACH\b", _SETTING),
        (r"SELECT\b|EXPLAIN\b", Does.NOTHING),
        (r"(?:CREATE|DROP|ANALYZE|REINDEX)\b", Does.SCHEMA),
    ),
    otherwise=Does.DATA,
    variable=rf"^{_PRAGMA}(\w+) ?[=(]",
)
