"""MySQL's syntax, with the standard rules."""

from ....sql.effects import Language
from ..generic.language import CODE, RULES
from ..mysql.language import SYNTAX

LANGUAGE = Language(SYNTAX, RULES, otherwise=CODE)
