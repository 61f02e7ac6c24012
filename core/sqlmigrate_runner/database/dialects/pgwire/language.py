"""PostgreSQL's syntax, with no trust in its transactional DDL."""

from ....sql.effects import Language
from ..generic.language import CODE, RULES, SETTING
from ..postgres.language import SYNTAX

LANGUAGE = Language(SYNTAX, ((r"RESET\b", SETTING), *RULES), otherwise=CODE)
