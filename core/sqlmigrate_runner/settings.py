"""The one settings type, shared by the API, the shell, Django and Flask."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import UsageError

NAME_THE_FOLDER = (
    "pass --dir, or add \"DIR\" to SQLMIGRATE_RUNNER in Django's settings, or SQLMIGRATE_RUNNER_DIR to Flask's config"
)
# Each tool's usual table comes first.
OTHER_LEDGERS = {
    "flyway": ("flyway_schema_history", "schema_version", "dblift_schema_history"),
    "golang-migrate": ("schema_migrations",),
    "goose": ("goose_db_version",),
    "diesel": ("__diesel_schema_migrations",),
    "prisma": ("_prisma_migrations",),
    "sqlx": ("_sqlx_migrations",),
    "yoyo": ("_yoyo_migration",),
    "dbmate": ("schema_migrations",),
    "django": ("django_migrations",),
    "alembic": ("alembic_version",),
    "ef core": ("__efmigrationshistory",),
    "ef6": ("__migrationhistory",),
    "liquibase": ("databasechangelog",),
    "dbup": ("schemaversions",),
    "roundhouse": ("scriptsrun", "roundhouse_scriptsrun"),
}


class Settings(NamedTuple):
    """Build one with `Settings.parse`, which checks every value. `OPTIONS` says what each means."""

    dir: str | None = None
    table: str = "sqlmigrate_versions"
    encoding: str = "utf-8-sig"
    out_of_order: bool = False
    session_sql: str | None = None
    lock_timeout: float | None = None
    lock_name: str | None = None
    table_lock_wait: float = 0.2
    table_lock_limit: float = 600.0
    session_pooling: bool = False
    dialect: str | None = None
    edition: str = "standard"
    on_startup: str = "off"
    workers: tuple[str, ...] = ()
    test_order: str = "after"
    app: str | None = None
    release: str | None = None

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Settings:
        """Keys may be in any case, with `-` or `_`. None stands for the default."""
        parsed = {}
        for key, value in values.items():
            name = str(key).lower().replace("-", "_")
            if name not in OPTIONS:
                raise UsageError(f"unknown setting {key!r}", hint=f"use one of: {', '.join(OPTIONS)}")
            try:
                if value is not None:
                    parsed[name] = OPTIONS[name][0](value)
            except (ValueError, LookupError) as error:
                raise UsageError(f"bad value {value!r} for the setting {key}: {error}") from None
        return cls(**parsed)

    def folder(self) -> str:
        if self.dir is None:
            raise UsageError("no migrations folder is set", hint=NAME_THE_FOLDER)
        return self.dir


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected text")
    return value


def _label(value: object) -> str:
    label = _text(str(value) if type(value) is int else value).strip()
    if len(label) > 100 or not label.isprintable():
        raise ValueError("expected at most 100 printable characters")
    return label


def _path(value: object) -> str:
    return _text(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _table(value: object) -> str:
    parts = _text(value).split(".")
    if len(parts) > 2 or not all(part and part.isprintable() and not set(part) & set("\"'`[]?\\") for part in parts):
        raise ValueError("expected NAME or SCHEMA.NAME, without quotes")
    # Further tables add a suffix, and servers cut or refuse names over 63 bytes.
    if len(parts[-1].encode()) > 48:
        raise ValueError("the name may have at most 48 bytes")
    if any(parts[-1].lower() in tables for tables in OTHER_LEDGERS.values()):
        raise ValueError("that is another tool's ledger; keep a table of our own, and use `baseline --from-ledger`")
    return ".".join(parts)


def _encoding(value: object) -> str:
    name = codecs.lookup(_text(value)).name
    "".encode(name)  # refuses codecs that are not for text, such as base64
    return "utf-8-sig" if name == "utf-8" else name


def switch(value: object) -> bool:
    words = {"true": True, "1": True, "yes": True, "on": True, "false": False, "0": False, "no": False, "off": False}
    if str(value).lower() not in words:
        raise ValueError("expected true or false")
    return words[str(value).lower()]


def _seconds(value: object) -> float:
    seconds = float(str(value))
    if not 0 <= seconds <= 2_000_000:
        raise ValueError("expected seconds, from 0 to 2000000")
    return seconds


def _list(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else _text(value).split(",")
    return tuple(_text(item).strip() for item in items)


def _one_of(*choices: str) -> Callable[[object], str]:
    def choose(value: object) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"expected one of: {', '.join(choices)}")
        return str(value).lower()

    return choose


OPTIONS: dict[str, tuple[Callable[[object], Any], str]] = {
    "dir": (_path, "the folder of migration files"),
    "table": (_table, "the version table, as NAME or SCHEMA.NAME"),
    "encoding": (_encoding, "the encoding of the files"),
    "out_of_order": (switch, "apply a pending file that is older than the newest applied one"),
    "session_sql": (_text, "SQL that runs before every file"),
    "lock_timeout": (_seconds, "seconds to wait for the migration lock (default: no limit)"),
    "lock_name": (_label, "the name of the migration lock, to share it with another tool"),
    "table_lock_wait": (_seconds, "seconds that a statement waits for a table lock before it backs off (0: no limit)"),
    "table_lock_limit": (_seconds, "seconds for which a file is retried while its tables are locked"),
    "session_pooling": (switch, "the pooler in front of PostgreSQL keeps one server session for each client"),
    "dialect": (_label, "the kind of database, where there is no connection to tell or it tells wrong"),
    "edition": (_label, "the SQL Server edition that lint assumes"),
    "on_startup": (_one_of("off", "migrate", "check"), "what the start-up hook does: off, migrate or check"),
    "workers": (_list, "further commands or programs that run the start-up hook, separated by commas"),
    "test_order": (_one_of("after", "before"), "whether a test database gets the files after or before Django's own"),
    "app": (_label, "this application's name, under which its releases are registered"),
    "release": (_label, "this release's name (default: a hash of its models)"),
}
