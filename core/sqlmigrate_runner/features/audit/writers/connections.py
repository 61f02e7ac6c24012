"""Connection settings. Only a host, a port and a database's name are taken from them; credentials never are."""

from __future__ import annotations

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .files import File
from .found import Target
from .kinds import CONFIG, SCRIPTS

_LINE_READ = 1000
_PORTS = {"postgres": "5432", "mysql": "3306", "sqlserver": "1433"}
_VARIABLE = r"\$\{\w+(?::-?[\w.-]*)?\}|\$\w+|\{\w+\}"
_WORD = rf"(?:[\w.-]|{_VARIABLE})"
_ADDRESS = rf"(?P<host>{_WORD}*+|\[[0-9a-fA-F:]+\])(?::(?P<port>[0-9]+|{_VARIABLE}))?/(?P<name>{_WORD}++)"
_URL = re.compile(r"\b(postgres|postgis|mysql|mariadb|mssql|sqlserver|sqlite)[\w+]*://", re.IGNORECASE)
_AFTER_LOGIN = re.compile(rf".*@(?:tcp\()?{_ADDRESS.replace('?/', r'?[)]?/')}(?!.*@)")
_WITHOUT_LOGIN = re.compile(rf"{_ADDRESS}(?!.*@)")
# Options, a comment or the next variable.
_AFTER_URL = re.compile(r"[?&;\s]\w+=|\s#")
_JDBC = re.compile(rf"(?:[^;]*@)?(?P<host>(?:{_WORD}|\\)++)(?::(?P<port>[0-9]+))?(?=[;?]\w+=)")
_GO = re.compile(rf"@tcp\((?P<host>{_WORD}+)(?::(?P<port>[0-9]+))?\)/(?P<name>{_WORD}++)(?![^\s\"']*@tcp\()")
_SECRET_NAME = re.compile(r"(?:^|[_.])(?:pass(?:word|wd)?|pwd?|secret|token)s?(?:[_.]|$)", re.IGNORECASE)
_BARE_PASSWORD = re.compile(r"""\b(?:password|pwd)\s*=\s*+(?!\\?["'{]|&quot;)[^;]*""", re.IGNORECASE)
_NAME_KEY = re.compile(r"\b(?:database(?:name)?|initial catalog|dbname)[ \t]*=", re.IGNORECASE)
_PAIR = re.compile(
    r"\b(?P<key>server|data source|host|address|port|database(?:name)?|initial catalog|dbname|password|pwd)\s*=\s*"
    r"""(?P<value>\\?"(?:[^"]|"")*"|'(?:[^']|'')*'|\{(?:[^}]|\}\})*\}|&quot;.*?&quot;|(?:(?! \w+=)[^;])*)""",
    re.IGNORECASE,
)
_SERVER = re.compile(rf"(?:tcp:)?((?:{_WORD}|[\\()])+)(?:[,:]([0-9]+))?")
_SETTING = re.compile(
    r"""^[ \t-]*(?:export |ENV )?["']?(?P<prefix>[\w.]*?)[_.]?"""
    r"""(?P<key>host(?:name)?|server|port|db_?name|database_?name|database|(?<=postgres_)db)["']?"""
    rf"""[ \t]*[:=][ \t]*["']?(?P<value>(?:{_WORD}|/)++)["']?,?[ \t\r]*(?:#.*)?$""",
    re.IGNORECASE | re.MULTILINE,
)


class Address(NamedTuple):
    host: str
    port: str
    name: str


def search(file: File) -> Iterator[tuple[int, Address]]:
    """Each address, with its line."""
    if "://" in file.text:
        yield from _urls(file)
    for match in file.find(_GO, "@tcp("):
        yield file.line(match.start()), Address(match["host"], match["port"] or "", match["name"])
    if file.kind == "py" and "ENGINE" in file.text:
        yield from _django(file)
    yield from _connection_strings(file)
    if file.kind in CONFIG or file.kind in SCRIPTS or "settings" in file.path or "config" in file.name:
        yield from _settings(file)


def targets(found: Iterable[tuple[str, Address]]) -> list[Target]:
    """Those that most settings share come first."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for place, (host, port, name) in found:
        host = "localhost" if host.lower() in ("", "127.0.0.1", "[::1]", ".", "(local)") else host
        host = host if "$" in host else host.lower()
        port = f":{port}" if port and port not in _PORTS.values() else ""
        places[f"sqlite:{name}" if host == "sqlite:" else f"{host}{port}/{name}"][place] = None
    most_shared_first = sorted(places, key=lambda address: (-len(places[address]), address))
    return [Target(address, tuple(places[address])) for address in most_shared_first]


def _rest_of_line(file: File, offset: int) -> str:
    return file.text[offset : offset + _LINE_READ].partition("\n")[0]


def _urls(file: File) -> Iterator[tuple[int, Address]]:
    for match in file.find(_URL, "postg", "mysql", "mariadb", "mssql", "sqlserver", "sqlite"):
        rest = _URL.split(_rest_of_line(file, match.end()))[0]
        if match[1].lower() == "sqlite":
            if path := re.match(r"/((?:[\w./-])+)", rest):
                yield file.line(match.start()), Address("sqlite:", "", path[1])
            continue
        if quote := re.search(r"""(["'`])(?:jdbc:)?$""", file.before(match.start())):
            rest = rest.partition(quote[1])[0]
        if address := _address_in(rest):
            yield file.line(match.start()), address


def _address_in(url: str) -> Address | None:
    """From what follows `://`. Where part of a password could be taken for the address, there is none."""
    head = _AFTER_URL.split(url, maxsplit=1)[0]
    tail = url[len(head) :]
    jdbc = _JDBC.match(url)
    if jdbc and jdbc.end() == len(head):
        name = _pairs(tail.replace("&", ";")).name
        if name:
            return Address(jdbc["host"].replace("\\\\", "\\"), jdbc["port"] or "", name)
    cut_within_password = ":" in head and re.search(rf"@(?:tcp\()?{_WORD}*+[:/)]", tail)
    if cut_within_password or len(head) > _LINE_READ // 2:
        return None
    # A password may hold any character, so the host is what follows the last @.
    found = _AFTER_LOGIN.match(head) or _WITHOUT_LOGIN.match(head)
    return Address(found["host"], found["port"] or "", found["name"]) if found else None


def _connection_strings(file: File) -> Iterator[tuple[int, Address]]:
    """ADO.NET and ODBC strings, and libpq's `host=... dbname=...`."""
    last_line = 0
    for match in file.find(_NAME_KEY, "database", "initial catalog", "dbname"):
        line = file.line(match.start())
        if line == last_line:
            continue
        last_line = line
        host, port, name = _pairs(file.before(match.start()) + _rest_of_line(file, match.start()))
        if name and (server := _SERVER.match(host)):
            yield line, Address(server[1].replace("\\\\", "\\"), server[2] or port, name)


def _pairs(text: str) -> Address:
    """With empty parts where no key gives them."""
    if re.search(r";[\w ]+=", text):
        # Between semicolons, a password may hold spaces without quotes.
        text = _BARE_PASSWORD.sub("", text)
    pairs = {pair["key"].lower(): pair["value"].strip("\\\"' ") for pair in _PAIR.finditer(text)}

    def first(pattern: str, *keys: str) -> str:
        """What the pattern matches at the start of the first of these keys' values."""
        value = next((pairs[key] for key in keys if key in pairs), "")
        match = re.match(pattern, value)
        return match[0] if match else ""

    host = first(".*", "server", "data source", "host", "address")
    name = first(f"{_WORD}*", "initial catalog", "database", "databasename", "dbname")
    return Address(host, first("[0-9]*", "port"), name)


def _settings(file: File) -> Iterator[tuple[int, Address]]:
    """One key to a line, as in .env, YAML and JSON. A database's host is the nearest one with a like prefix."""
    if not any(word in file.lower for word in ("database", "dbname", "db_name", "postgres_db")):
        return
    starts = sorted({at - len(file.before(at)) for at in file.offsets("host", "server", "port", "db", "database")})
    matches = filter(None, (_SETTING.match(file.text, at) for at in starts))
    keys = {file.line(match.start()): match for match in matches if not _is_secret(file, match)}

    def beside(line: int, *names: str) -> str:
        own = keys[line]["prefix"].lower()
        for near in sorted(range(line - 8, line + 9), key=lambda number: abs(number - line + 0.5)):
            if near in keys and keys[near]["key"].lower() in names:
                prefix = keys[near]["prefix"].lower()
                named = keys[line]["key"].lower().startswith(("db_", "database_"))
                if prefix.removesuffix("db").removesuffix("database").strip("_.") == own and (prefix or not named):
                    return keys[near]["value"]
                if prefix == own and not keys[line]["key"].isupper():
                    return keys[near]["value"]
        return ""

    for line, match in keys.items():
        if match["key"].lower().startswith("d"):
            host = beside(line, "host", "hostname", "server")
            port = beside(line, "port")
            if host or (match["key"].isupper() and match["value"].lower() not in ("true", "false", "none")):
                yield line, Address(host or "?", port, match["value"])


def _is_secret(file: File, setting: re.Match[str]) -> bool:
    """As in PASSWORD_DATABASE, or `database:` indented below `passwords:`."""
    indent = len(setting[0]) - len(setting[0].lstrip())
    above = reversed(file.text[max(0, setting.start() - _LINE_READ) : setting.start()].splitlines())
    parent = next((line.strip("\"':{ \t") for line in above if line[:indent].strip()), "")
    return bool(_SECRET_NAME.search(setting["prefix"]) or _SECRET_NAME.search(parent))


def _django(file: File) -> Iterator[tuple[int, Address]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.text)
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            values = {k.value: v for k, v in zip(node.keys, node.values, strict=True) if isinstance(k, ast.Constant)}
            if "ENGINE" in values and "NAME" in values:
                engine, host, port, name = (_value(values.get(key)) for key in ("ENGINE", "HOST", "PORT", "NAME"))
                if "@" not in host + name and "=" not in host + name:
                    yield values["NAME"].lineno, Address("sqlite:" if "sqlite" in engine else host, port, name)


def _value(node: ast.expr | None) -> str:
    """A constant, the default of a look-up such as os.getenv, or else the variable's name."""
    match node:
        case None:
            return ""
        case ast.Constant(value=value):
            return str(value or "")
        case ast.BinOp(right=last) | ast.Call(args=[_, *_, last]) | ast.Call(keywords=[ast.keyword("default", last)]):
            return _value(last)
        case ast.Call(args=[ast.Constant(value=name)]) | ast.Subscript(slice=ast.Constant(value=name)):
            return f"${name!s}"
    return "?"
