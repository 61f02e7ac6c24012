"""The tables that a file changes, as far as its text tells."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ....sql.objects import Kind, objects_in
from ....sql.syntax import Syntax, name_parts
from .files import File

_NAME = r"""(?:\\?["`\[]?[\w$#{}%@]+\\?["`\]]?\.){0,2}\\?["`\[]?[\w$#{}%@]+\\?["`\]]?"""
_IF = r"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?(?:ONLY\s+)?"
_END = r"""(?=\s*(?:[;,"'`]|$|CASCADE\b))"""
_JOINED = r"""["']\s*(?:\+|\.|&|\|\|)"""
# Finds DDL in source code of any language, where the parser cannot tell a statement from prose about creating a table.
_DDL = re.compile(
    rf"\b(?:CREATE\s+(?:UNLOGGED\s+|VIRTUAL\s+|OR\s+REPLACE\s+)?TABLE\s+{_IF}"
    rf"(?:{_NAME}\s*(?:\(|AS\s+\(?(?:SELECT|WITH|TABLE)\b|LIKE\b|USING\b|PARTITION\b)|{_JOINED})"
    rf"|ALTER\s+TABLE\s+{_IF}(?:{_NAME}[\s\"'+]+"
    rf"(?:ADD|DROP|ALTER|RENAME|MODIFY|CHANGE|SET|WITH|OWNER|ENABLE|DISABLE|ATTACH|DETACH|VALIDATE|CONVERT)\b|{_JOINED})"
    rf"|DROP\s+TABLE\s+{_IF}(?:{_NAME}{_END}|{_JOINED})"
    rf"|CREATE\s+(?:\w+\s+){{0,2}}INDEX\s+(?:CONCURRENTLY\s+)?{_IF}(?:{_NAME}\s+)?ON\s+{_IF}{_NAME}\s*(?:\(|USING\b)"
    r"|CREATE\s+(?:OR\s+(?:REPLACE|ALTER)\s+)?(?:MATERIALIZED\s+)?"
    rf"(?:VIEW|FUNCTION|PROCEDURE|TRIGGER|TYPE|SEQUENCE|SCHEMA|EXTENSION)\s+{_IF}{_NAME}"
    r"\s*(?:[(;]|(?:AS|BEFORE|AFTER|INSTEAD|START)\b)"
    rf"|DROP\s+(?:MATERIALIZED\s+)?(?:VIEW|INDEX|FUNCTION|TRIGGER|TYPE|SCHEMA)\s+{_IF}{_NAME}\s*(?:[(;]|CASCADE\b))",
    re.IGNORECASE | re.MULTILINE,
)
_ANY_DIALECT = Syntax(name_quotes='"`[')
_CALLS = {
    "alembic": r"""\b(?:(?:create|drop|rename|batch_alter)_table|(?:add|drop|alter)_column)\(\s*["']([^"'\n]+)""",
    "ef core": r'(?:Table\(\s*name|\btable):\s*"([^"\n]+)',
    "ef6": r'\b(?:(?:Create|Drop|Rename)Table|(?:Add|Drop|Alter)Column)\(\s*(?:name:\s*)?"([^"\n]+)',
    "liquibase": r"""\b(?:new|base)?[tT]ableName"?\s*[=:]\s*["']?([\w.$]+)""",
}
_DJANGO_APPS = {
    "admin": "django_admin_log",
    "auth": "auth_user auth_group auth_permission auth_user_groups auth_group_permissions auth_user_user_permissions",
    "contenttypes": "django_content_type",
    "flatpages": "django_flatpage django_flatpage_sites",
    "redirects": "django_redirect",
    "sessions": "django_session",
    "sites": "django_site",
}


def ddl(file: File) -> list[re.Match[str]]:
    return list(file.find(_DDL, "create", "alter", "drop"))


def in_ddl(matches: Iterable[re.Match[str]]) -> frozenset[str]:
    names = []
    for match in matches:
        # A backslash escapes a quote within the source code's own string.
        subject = objects_in(match[0].replace("\\", ""), _ANY_DIALECT, is_template=True).subject
        if subject and subject.kind is Kind.TABLE:
            names.append(subject.name.text)
        elif subject and subject.kind is Kind.INDEX and subject.on:
            names.append(subject.on.text)
    return _plain(names)


def of(tool: str, file: File) -> frozenset[str]:
    names = re.findall(_CALLS[tool], file.text) if tool in _CALLS else []
    if tool == "django":
        names = list(_django(file))
    return _plain(names) | in_ddl(ddl(file))


def _django(file: File) -> Iterable[str]:
    for match in file.find(re.compile(r"""["']django\.contrib\.(\w+)["']""")):
        yield from _DJANGO_APPS.get(match[1], "").split()
    app = file.folder.rpartition("/")[0].rpartition("/")[2]
    for operation in re.split(r"\bmigrations\.(?=[A-Z])", file.text):
        options = dict(
            reversed(re.findall(r"""\b(name|new_name|db_table|table)["']?\s*[=:]\s*["'](.+?)["']""", operation))
        )
        unmanaged = re.search(r"""["'](?:managed["']:\s*False|proxy["']:\s*True)""", operation)
        if operation.startswith(("CreateModel", "RenameModel", "AlterModelTable(")) and not unmanaged:
            model = options.get("new_name") or options.get("name") or "".join(re.findall(r"\(\s*.(\w+)", operation)[:1])
            yield options.get("db_table") or options.get("table") or f"{app}_{model}"


def _plain(names: Iterable[str]) -> frozenset[str]:
    """A name that is put together at run time is left out."""
    parts = (name_parts(name.replace("\\", "")) for name in names if not re.search(r"[${}%#@]", name))
    return frozenset(name[-1].lower() for name in parts if name)
