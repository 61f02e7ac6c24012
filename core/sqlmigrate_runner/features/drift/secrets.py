"""What of a definition is neither stored nor shown."""

from __future__ import annotations

import re
from typing import TypeVar

from ...schema.catalog import FOREIGN_KEY, PRIMARY_KEY, UNIQUE, Constraint
from ...schema.parts import Kind, Part, Value, definition_of
from ...sql.secrets import mask_sql
from ...sql.syntax import Syntax

T = TypeVar("T")
# Text without one of these holds no literal and no comment. Passing it over saves 0.1 s on 1,000 tables.
_MAY_HIDE = re.compile(r"""['"$#]|--|/\*|0x|[0-9]{4}""")


def may_hold_secret(value: Value, clauses: tuple[str, ...]) -> bool:
    if isinstance(value, Constraint) and value.kind in (PRIMARY_KEY, UNIQUE, FOREIGN_KEY):
        return False
    return _MAY_HIDE.search(" ".join(clauses)) is not None


def masked_clauses(part: Part, value: Value, syntax: Syntax) -> tuple[str, ...]:
    """With a star for each character of a secret. An enum's values and a sequence's name are none."""
    clauses = definition_of(value).clauses
    if part.kind is Kind.TYPE or not may_hold_secret(value, clauses):
        return clauses
    if part.kind is not Kind.COLUMN:
        return (_masked(part, clauses[0], syntax),)
    type_name, collation, not_null, default, rest = clauses
    if not default.startswith("DEFAULT nextval("):
        default = _masked(part, default, syntax)
    return type_name, collation, not_null, default, _masked(part, rest, syntax)


def with_masked_names(parts: dict[Part, T], syntax: Syntax) -> dict[Part, T]:
    """On SQLite, a check that has no name goes by its own text."""
    masked: dict[Part, T] = {}
    for part, value in parts.items():
        if part.kind is Kind.CONSTRAINT and part.name.startswith("CHECK ("):
            part = part._replace(name=mask_sql(part.name, syntax))
            while part in masked:
                part = part._replace(name=f"{part.name} again")
        masked[part] = value
    return masked


def _masked(part: Part, text: str, syntax: Syntax) -> str:
    """The part's own name may be all that says that a literal is a secret."""
    heading = "".join(letter if letter.isalnum() or letter == "_" else " " for letter in f"{part} ")
    return mask_sql(heading + text, syntax)[len(heading) :]
