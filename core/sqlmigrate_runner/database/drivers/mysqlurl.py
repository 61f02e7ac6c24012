"""What a MySQL URL asks of either driver."""

from __future__ import annotations

from typing import Any

from ...errors import UsageError
from ...settings import switch

_NUMBERS = ("connect_timeout", "read_timeout", "write_timeout", "client_flag")
_TEXTS = ("unix_socket", "charset", "init_command", "read_default_file", "read_default_group")
_TLS_FILES = ("ca", "capath", "cert", "key", "cipher")
_TLS_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


def connect_arguments(url: Any) -> tuple[dict[str, Any], dict[str, Any], str | None]:
    """The arguments of `connect`, the TLS files and the TLS mode."""
    place = "unix_socket" if (url.host or "").startswith("/") else "host"
    given = {place: url.host, "port": url.port, "user": url.user, "password": url.password}
    arguments = {"charset": "utf8mb4", "database": url.database, **{k: v for k, v in given.items() if v}}
    files, mode = {}, None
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
        elif name == "ssl_mode" and value.upper() in _TLS_MODES:
            mode = value.upper()
        elif name in ("ssl_verify_identity", "ssl_check_hostname"):
            mode = "VERIFY_IDENTITY" if switch(value) else mode or "VERIFY_CA"
        elif name == "ssl_verify_cert":
            mode = mode or ("VERIFY_CA" if switch(value) else None)
        else:
            known = [*_NUMBERS, *_TEXTS, "local_infile", *(f"ssl_{file}" for file in _TLS_FILES)]
            hint = f"use {', '.join(known)}, or ssl_mode={'|'.join(_TLS_MODES)}"
            raise UsageError("the URL has an option, or an ssl_mode, that is not known", hint=hint)
    return arguments, files, mode or ("VERIFY_IDENTITY" if "ca" in files else "REQUIRED" if files else None)
