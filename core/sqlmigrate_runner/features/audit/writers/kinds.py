"""Which files are searched. A file's kind is its extension, or the name of a file that goes by its name."""

from __future__ import annotations

import re

_BY_NAME = "dockerfile containerfile procfile makefile justfile jenkinsfile entrypoint".split()
PYTHON = frozenset({"py"})
DOTNET = frozenset("cs vb fs asax".split())
JVM = frozenset("java kt scala groovy".split())
CODE = PYTHON | DOTNET | JVM | frozenset("go rs js mjs cjs jsx ts tsx rb php pl ex exs c cpp".split())
PROJECTS = frozenset("csproj vbproj fsproj sqlproj props config xml gradle kts".split())
CONFIG = frozenset("env envrc toml ini cfg conf properties json yaml yml config xml tf tfvars".split())
SCRIPTS = frozenset("sh bash ps1 bat cmd yaml yml json toml nix mk service".split() + _BY_NAME)
KINDS = CODE | PROJECTS | CONFIG | SCRIPTS | {"sql"}
_NAMED = re.compile(rf"(\.env|\.envrc|{'|'.join(_BY_NAME)})(?:$|[-._])")


def kind_of(name: str) -> str:
    name = name.lower()
    extension = name.removesuffix(".example").removesuffix(".sample").removesuffix(".dist").rpartition(".")[2]
    # EntryPoint.cs is code, but Dockerfile.php builds an image for PHP.
    if extension in KINDS and (extension == "sql" or not name.startswith(("dockerfile.", "containerfile.", ".env."))):
        return extension
    named = _NAMED.match(name)
    return named[1].lstrip(".") if named else extension
