"""Database URLs, as SQLAlchemy and Django users spell them. No message here repeats a URL."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, unquote

from ..errors import DatabaseError, MigrationError, UsageError
from .drivers.address import Address
from .plugins import dialect_class, driver_class

# `host:5432/name?user=a@b` has no login. `app:123/x?a=b@host/name` has, since a host and a name follow the @.
_PORT = r":[0-9]++(?:(?=.*[?&](?:user|password)=)|(?!.*@[^&=@/]*/))"
_NO_LOGIN = rf"(?:\[[^]/]+\]|[^:/?@]*)(?:{_PORT})?/[^?@]*\?[\w-]+="
# A password may hold any character. It ends at the last @ that is not within the value of an option.
_URL = re.compile(
    r"(?P<scheme>[\w.-]+)(?:\+(?P<driver>\w+))?://"
    rf"(?:(?!{_NO_LOGIN})(?P<user>[^:/?]*)(?::(?P<password>(?s:.*?)))?@)?"
    r"(?:\[(?P<ipv6>[^]/]+)\]|(?P<host>[^:/?@]*))(?::(?P<port>[0-9]*))?"
    r"(?:/(?P<database>(?(user)[^?@]*|[^?]*)))?(?:\?(?P<options>[^=@]*(?:=.*)?))?"
)
_DRIVER_NAMES = {"mysqldb": "MySQLdb", "pysqlite": "sqlite3"}
_TLS_OPTION = r"(?i:ssl|tls|encrypt|certificate|channel_binding|gssenc|require)"


class Url(Address):
    @classmethod
    def parse(cls, text: str, *, create: bool = True) -> Url:
        match = _URL.fullmatch(text.strip()) if len(text) <= 10_000 else None
        if not match:
            hint = "write it as postgresql://user:password@host:5432/name, mysql://... or sqlite:///app.db"
            raise UsageError("the database URL cannot be read", hint=hint)
        user, password, host, database = (
            match[n] and unquote(match[n]) for n in ("user", "password", "host", "database")
        )
        port = int(match["port"]) if match["port"] else None
        options = _options(match["options"] or "", database or "")
        scheme = match["scheme"].lower()
        return cls(scheme, match["driver"], user, password, match["ipv6"] or host, port, database, options, create)

    def connect(self) -> Any:
        dialect = dialect_class(self.scheme)
        if dialect.in_a_file and self.host:
            hint = f"write {self.scheme}:///relative/path or {self.scheme}:////absolute/path"
            raise UsageError("a database file has no host", hint=hint)
        # A driver that the app uses but we cannot, such as asyncpg, gives way to one that we can.
        named = _DRIVER_NAMES.get(self.driver or "", self.driver)
        candidates = sorted(dialect.drivers, key=lambda name: name != named)
        package = next((name for name in candidates if find_spec(name)), None)
        driver = package and driver_class(package)
        if not driver:
            raise UsageError(f"no driver for {self.scheme} is installed", hint=f"install {dialect.requirement}")
        try:
            return driver.connect(self)
        except MigrationError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())
            for secret in filter(None, (self.password, self.options.get("password"), self.options.get("sslpassword"))):
                reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
            raise DatabaseError(f"cannot connect: {reason}", hint="check the URL, and that the server is up") from None


def _options(query: str, database: str) -> dict[str, str]:
    """Refuses each spelling in which an option that asks for TLS would be lost."""
    pairs = parse_qsl(query, keep_blank_values=True)
    seen: dict[str, str] = {}
    for name, value in pairs:
        if not re.search(_TLS_OPTION, name):
            continue
        # To libpq, an empty file name or password means none. And its requiressl is an old way to set sslmode.
        key = re.sub(r"[-_ ]", "", name.lower()).replace("requiressl", "sslmode")
        if not value.strip() and key not in ("sslcert", "sslkey", "sslpassword"):
            raise UsageError("a TLS option of the URL is empty", hint="check the variable that was to fill it")
        if seen.setdefault(key, value) != value:
            raise UsageError("the URL gives a TLS option twice, with different values", hint="keep the one you mean")
    values = [value for name, value in pairs if name.lower() != "odbc_connect"]
    if any(re.search(rf"[?&;][\w-]{{0,20}}{_TLS_OPTION}[\w-]{{0,20}}=", text) for text in (database, *values)):
        hint = "put ? before the first option, and & before each of the others"
        raise UsageError("a TLS option of the URL has run into what stands before it", hint=hint)
    return {name: value for name, value in pairs if value}
