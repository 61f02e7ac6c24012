"""Parses a source file that is not imported, to tell whether it defines models or only seems to."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable

_ABSTRACT = re.compile(r"^(?:    __abstract__|    class Meta\b.*:\n(?:        .*\n)*?        abstract) = True$", re.M)
_OBVIOUS_MODEL = re.compile(rb"\nclass \w+\([\w., ]*\b(?:db|models)\.Model\):|\n    __tablename__ = ['\"]")
_FIELDS = re.compile(r"\w(?:Field|Key)\(|class Meta\b")
# What a function needs in order to make a model, or to add to one.
_BUILDS_MODEL = re.compile(r"\bclass |\btype\(|Table\b|_to_class|_column\(|setattr|\.\w+ = .*Column\(|map_\w+ly\(")


def defines_models(text: bytes, shows_model: Callable[[bytes], object]) -> bool:
    """False if only comments, mixins, abstract classes, data classes or functions that build none look like models."""
    # Most files need no parsing, which would slow every start.
    if len(_OBVIOUS_MODEL.findall(text)) > text.count(b"abstract"):
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return True
    remover = _NonModelRemover(shows_model)
    rest = ast.unparse(remover.visit(tree))
    if shows_model(rest.encode()):
        return True
    # A class that inherits all of its columns shows none itself.
    return not remover.abstract_bases.isdisjoint(re.findall(r"\w+", rest))


class _NonModelRemover(ast.NodeTransformer):
    def __init__(self, shows_model: Callable[[bytes], object]) -> None:
        self.shows_model = shows_model
        self.abstract_bases: set[str] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        return node if _BUILDS_MODEL.search(ast.unparse(node)) else ast.Pass()

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        text = ast.unparse(node)
        if any(isinstance(each, ast.ClassDef) and self.shows_model(ast.unparse(each).encode()) for each in node.body):
            return node
        if not (node.bases or node.decorator_list or node.keywords) or _ABSTRACT.search(text):
            if self.shows_model(text.encode()):
                self.abstract_bases.add(node.name)
            return ast.Pass()
        body = "\n".join(map(ast.unparse, node.body))
        annotated = any(isinstance(each, ast.AnnAssign) and each.value is None for each in node.body)
        mapped = node.keywords or any(ast.unparse(base).rpartition(".")[2] == "Model" for base in node.bases)
        if annotated and not (mapped or self.shows_model(body.encode()) or _FIELDS.search(body)):
            return ast.Pass()
        return self.generic_visit(node)
