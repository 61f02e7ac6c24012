"""goose: 00001_x.sql with `+goose` annotations, and 00002_y.go, in the order of the numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..source import SourceFolder, SourceHistory, SourceStep, missing_placeholders, only_comments

_NAME = re.compile(r"([0-9]+)_(.*?)\.(sql|(?<!_test\.)go)", re.IGNORECASE)
_ANNOTATION = re.compile(r"^[ \t]*--[ \t]*\+goose\b(.*)\n?", re.IGNORECASE | re.MULTILINE)
_VARIABLE = re.compile(r"\$\$|\\\$|\$([A-Za-z]\w*)|\$\{([A-Za-z]\w*)(?:(:?-|:?\?|:)([^{}\n]*))?\}")
_KNOWN = ("up", "down", "statementbegin", "statementend", "no transaction", "envsub on", "envsub off")


def recognises(source: SourceFolder) -> bool:
    return source.mentions(_ANNOTATION, ".sql") or source.mentions(re.compile(r"goose\.Add\w*Migration"), ".go")


def read(source: SourceFolder) -> SourceHistory:
    history = SourceHistory()
    for match in filter(None, map(_NAME.fullmatch, source.top(".sql", ".go"))):
        step = SourceStep(match[0], str(int(match[1])), (match[1],), match[2])
        if match[3].lower() == "go":
            history.steps.append(replace(step, obstacle="a step written in Go"))
        else:
            history.steps.append(_with_text(step, source.text(step.path), source.placeholders))
    history.steps.sort(key=lambda step: step.numbers)
    return history


def _with_text(step: SourceStep, text: str, values: Mapping[str, str]) -> SourceStep:
    preface, *rest = _ANNOTATION.split(text)
    annotations = [" ".join(words.lower().split()) for words in rest[::2]]
    if unknown := [annotation for annotation in annotations if annotation not in _KNOWN]:
        return replace(step, obstacle=f"it has the unknown annotation {unknown[0]!r}")
    if [annotation for annotation in annotations if annotation in ("up", "down")] not in (["up"], ["up", "down"]):
        return replace(step, obstacle="it needs one `-- +goose Up`, before any Down, so goose refuses it too")
    if not only_comments(preface):
        return replace(step, obstacle="it has SQL before its first annotation, so goose refuses it too")
    pieces = [preface]
    substitutes = False
    missing: set[str] = set()
    for annotation, piece in zip(annotations, rest[1::2], strict=True):
        if annotation == "down":
            break
        if annotation.startswith("envsub"):
            substitutes = annotation == "envsub on"
        # The annotation itself ends a statement, so the semicolon may be absent.
        if annotation == "statementend" and not re.fullmatch(r"(?:(?!--).)*;", pieces[-1].rstrip().split("\n")[-1]):
            pieces.append(";\n")
        pieces.append(_substitute(piece, values, missing) if substitutes else piece)
    return replace(
        step,
        text="".join(pieces),
        no_transaction="no transaction" in annotations,
        obstacle=missing_placeholders(missing),
    )


def _substitute(text: str, values: Mapping[str, str], missing: set[str]) -> str:
    """The importer's environment is not the deployment's, so even a variable with a default needs a value."""

    def value(match: re.Match[str]) -> str:
        bare_name, braced_name, operator, operand = match.groups()
        name = bare_name or braced_name
        if name is None:
            return "$"
        if operator == ":":  # a slice, whose result is asked for as a whole
            name = match[0][2:-1]
        if name not in values:
            missing.add(name)
            return match[0]
        return operand if operator == ":-" and not values[name] else values[name]

    return _VARIABLE.sub(value, text)
