"""What a database is like: its names, its types, and which changes block. `Rules` adds its own statements to this."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import inf

from ..errors import UsageError
from ..schema.catalog import PRIMARY_KEY
from ..sql.parsing import Node, Nodes, separated, spell
from ..sql.syntax import Syntax, unquote
from .model import Column, Constraint, Table
from .types import Type, harm

_RESERVED = frozenset("user order group table column select from where default check to end desc limit all".split())
# Words before a bracket that call nothing, and functions that give every row the same value.
_STABLE = """
    and or not in any all some exists values as when then else case select from where on using over filter array row
    cast coalesce nullif greatest least interval varying precision lower upper concat trim replace substring substr
    length abs round floor ceil mod md5 left right lpad rpad repeat now current_timestamp current_date current_time
    localtimestamp localtime date extract convert format json_object json_array
"""


def type_entries(family: str, name: str, size: float, spellings: str = "") -> dict[str, Type]:
    """For `Traits.types`: a type under its name, and under other spellings separated by commas."""
    return dict.fromkeys(filter(None, [name, *spellings.split(", ")]), Type(family, name, size))


class Traits:
    """The defaults describe a cautious standard database. Methods that take words get them from `parsing.words`."""

    syntax = Syntax()
    default_schema = ""
    temporary_schemas: tuple[str, ...] = ()
    # The version that is assumed where none is given.
    assumed_version: tuple[int, ...] = ()
    transactional_ddl = True
    # DROP ... CASCADE takes views with it; DROP SCHEMA needs no CASCADE to take tables with it.
    cascades = False
    drops_full_schemas = False
    renames_any_relation = False
    # Whether a view goes on working when what it reads is renamed.
    views_follow_renames = False
    # Whether a table has to be made anew for most changes, with other writers kept out meanwhile.
    rebuilds_tables = False
    declare_sections = False
    defaults_read_columns = False
    nulls_are_distinct = True
    # A default is a constraint, and is dropped by its name.
    named_defaults = False
    primary_key_name: str | None = None
    # Words that begin an index within CREATE TABLE or ALTER TABLE.
    index_words: tuple[str, ...] = ()
    harmless_statements: frozenset[str] = frozenset()
    harmless_actions: tuple[str, ...] = ()
    rewriting_actions: tuple[str, ...] = ()
    stable_functions = frozenset(_STABLE.split())
    # Built-in functions that change neither the schema nor rows.
    functions = stable_functions | {"count", "min", "max", "sum", "avg", "version"}
    safe_ways: Mapping[str, str] = {}
    types: Mapping[str, Type] = {
        **type_entries("integer", "smallint", 16),
        **type_entries("integer", "integer", 32, "int"),
        **type_entries("integer", "bigint", 64),
        **type_entries("float", "real", 32),
        **type_entries("float", "double precision", 64, "float, double"),
        **type_entries("decimal", "numeric", inf, "decimal, dec"),
        **type_entries("text", "char", 1, "character"),
        **type_entries("text", "varchar", inf, "character varying, char varying"),
        **type_entries("other", "boolean", inf, "bool"),
    }

    def __init__(self, version: str | tuple[int, ...] | None = None, edition: str = "standard") -> None:
        if isinstance(version, str):
            match = re.match(r"\s*([0-9]{1,6}(?:\.[0-9]{1,6})*)", version)
            if not match:
                raise UsageError(f"{version!r} is not a server version", hint="give its number, such as 16 or 10.11")
            version = tuple(map(int, match[1].split(".")))
        # Padded, so that 8 does not compare as older than (8, 0).
        self.version = (*(version or self.assumed_version), 0, 0)
        self.edition = edition
        self._types_read: dict[str, Type] = {}

    def stored(self, name: Node) -> str:
        """A name as the server stores it."""
        return name.text if name.kind == "word" else unquote(name.text)

    def key(self, name: str) -> str:
        """A stored name as the server compares it."""
        return name.lower()

    def quote(self, name: str) -> str:
        if re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _RESERVED:
            return name
        opener = self.syntax.name_quotes[0]
        closer = "]" if opener == "[" else opener
        return opener + name.replace(closer, closer * 2) + closer

    def type(self, nodes: Nodes) -> Type:
        text = spell(nodes)
        if text not in self._types_read:
            self._types_read[text] = self._read_type(nodes)
        return self._types_read[text]

    def _read_type(self, nodes: Nodes) -> Type:
        said = [self.key(self.stored(node)) if node.is_name else node.up for node in nodes]
        while "." in said:
            del said[0]
        name = " ".join(word for word in said if word not in ("(", "[", "array", "unsigned", "signed", "zerofill"))
        given = [node for bracket in nodes if bracket.up == "(" for node in bracket.items if node.up != ","]
        numbers = [
            inf if node.up == "MAX" else int(node.text) for node in given if node.text.isdecimal() or node.up == "MAX"
        ]
        base = self.types.get(name) or Type("other", name)
        size = numbers[0] if numbers and base.family not in ("integer", "float") else base.size
        return Type(
            base.family,
            base.name,
            size,
            scale=int(numbers[1]) if len(numbers) > 1 and base.family == "decimal" else 0,
            unsigned=base.unsigned or "unsigned" in said or "zerofill" in said,
            array="[" in said or "array" in said,
            values=tuple(node.value for node in given if node.kind == "string"),
            text=spell(nodes),
        )

    def charset(self, collation: str) -> str | None:
        """The character set that a collation or character set of this name implies, where columns have their own."""
        return None

    def constraint_name(self, table: Table, constraint: Constraint) -> str:
        """What the server calls a constraint or an index that was given no name."""
        if constraint.kind == PRIMARY_KEY and self.primary_key_name:
            return self.primary_key_name
        return f"{constraint.kind} {constraint.id}"

    def numbers_itself(self, column: Column, primary_key: Constraint) -> bool:
        return False

    def clusters(self, kind: str, said: str) -> bool:
        """Whether dropping such a constraint rebuilds the table."""
        return False

    def statements(self, nodes: Nodes) -> list[list[Node]]:
        """The statements of a block or a batch."""
        return separated(nodes, ";")

    def actions(self, nodes: Nodes) -> list[list[Node]]:
        """The actions of an ALTER TABLE."""
        return separated(nodes)

    def routine_source(self, nodes: Nodes) -> str | None:
        """The body of a function, from what follows its parameters; None if it is in another language."""
        return None

    def type_harm(self, old: Column, new: Column) -> str | None:
        return harm(old.type, new.type) if old.type and new.type else None

    def promises_online(self, options: str) -> bool:
        """Whether the statement tells the server to fail where it would block."""
        return False

    def demands_lock(self, options: str) -> str | None:
        return None

    def index_blocks(self, definition: str, options: str) -> bool:
        return True

    def not_null_blocks(self, proven: bool) -> bool:
        return True

    def adding_rewrites(self, table: Table, column: Column, volatile: bool, options: str) -> str | None:
        """Why adding the column rewrites the table, if it does."""
        return "each row gets its own default" if volatile else None

    def retyping_redoes(self, constraint: Constraint, old: Column, new: Column) -> str | None:
        """The rule, if a change of type without a rewrite still builds this index or checks this constraint anew."""
        return None
