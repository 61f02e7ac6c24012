"""What a MySQL URL asks of either driver."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from ...errors import DatabaseError, UsageError
from ...settings import switch

if TYPE_CHECKING:
    from .address import Address

_NUMBERS = ("connect_timeout", "read_timeout", "write_timeout", "client_flag")
_TEXTS = ("unix_socket", "charset", "init_command", "read_default_file", "read_default_group")
_TLS_FILES = ("ca", "capath", "cert", "key", "cipher")
_TLS_SWITCHES = ("ssl_verify_cert", "ssl_verify_identity", "ssl_check_hostname")
# The protocol's flag for TLS, and the clients' error for a handshake that failed.
CLIENT_SSL, _TLS_ERROR = 2048, 2026


class TlsMode(IntEnum):
    """From the weakest to the strictest."""

    DISABLED = 1
    PREFERRED = 2
    REQUIRED = 3
    VERIFY_CA = 4
    VERIFY_IDENTITY = 5


class Request(NamedTuple):
    """`arguments` are those of either driver's `connect`. Without a `mode`, the driver's own default holds."""

    arguments: dict[str, Any]
    files: dict[str, str]
    mode: TlsMode | None


class NoTls(DatabaseError):
    def __init__(self) -> None:
        hint = "turn TLS on in the server, or take the ssl options out of the URL"
        super().__init__("cannot connect: the URL asks for TLS, and the connection would have none", hint=hint)


def connect(url: Address, open_connection: Callable[[Request], Any]) -> Any:
    """`open_connection` raises NoTls where the mode needs TLS and gets none. It need not know PREFERRED."""
    request = read_request(url)
    if request.mode is not TlsMode.PREFERRED:
        return open_connection(request)
    # Left to themselves, some drivers never try TLS in this mode.
    try:
        return open_connection(request._replace(mode=TlsMode.REQUIRED))
    except Exception as error:
        if not isinstance(error, NoTls) and error.args[:1] != (_TLS_ERROR,):
            raise
    return open_connection(request)


def read_request(url: Address) -> Request:
    place = "unix_socket" if (url.host or "").startswith("/") else "host"
    given = {place: url.host, "port": url.port, "user": url.user, "password": url.password}
    arguments = {"charset": "utf8mb4", "database": url.database, **{k: v for k, v in given.items() if v}}
    files, switches, modes = {}, {}, []
    for key, value in url.options.items():
        name = key.lower().replace("-", "_").replace("sslmode", "ssl_mode")
        if name in _NUMBERS:
            arguments[name] = int(value)
        elif name in _TEXTS or name == "socket":
            arguments["unix_socket" if name == "socket" else name] = value
        elif name == "local_infile":
            arguments[name] = switch(value)
        elif name.removeprefix("ssl_") in _TLS_FILES:
            files[name.removeprefix("ssl_")] = value
        elif name == "ssl_mode" and value.upper() in TlsMode.__members__:
            modes.append(TlsMode[value.upper()])
        elif name in _TLS_SWITCHES:
            switches[name] = switch(value)
        else:
            known = [*_NUMBERS, *_TEXTS, "local_infile", *(f"ssl_{file}" for file in _TLS_FILES)]
            hint = f"use {', '.join(known)}, or ssl_mode={'|'.join(TlsMode.__members__)}"
            raise UsageError("the URL has an option, or an ssl_mode, that is not known", hint=hint)
    return Request(arguments, files, _strictest(modes, switches, files))


def _strictest(modes: list[TlsMode], switches: Mapping[str, bool], files: Mapping[str, str]) -> TlsMode | None:
    asked = list(modes)
    host_checks = [on for name, on in switches.items() if name != "ssl_verify_cert"]
    if any(host_checks):
        asked.append(TlsMode.VERIFY_IDENTITY)
    # To waive the host's name alone is to ask for the rest.
    if switches.get("ssl_verify_cert") or (host_checks and not modes):
        asked.append(TlsMode.VERIFY_CA)
    if "ca" in files or "capath" in files:
        asked.append(TlsMode.VERIFY_CA if asked else TlsMode.VERIFY_IDENTITY)
    if files:
        asked.append(TlsMode.REQUIRED)
    return max(asked, default=None)
