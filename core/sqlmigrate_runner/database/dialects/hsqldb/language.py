"""HSQLDB's SQL."""

from dataclasses import replace

from ....sql.effects import Language
from ..generic import language as standard

SYNTAX = replace(standard.SYNTAX, blocks=((r"\bBEGIN ATOMIC\b", r"^END\b(?! (?:IF|CASE|LOOP|WHILE|REPEAT|FOR)\b)"),))

LANGUAGE = Language(
    SYNTAX,
    ((r"SET (?:DATABASE|FILES|TABLE|PASSWORD)\b|CHECKPOINT\b", standard.DDL), *standard.RULES),
    otherwise=standard.CODE,
)
