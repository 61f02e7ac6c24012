"""A package for each kind of server. `database.dialect` says what one holds, and `database.plugins` lists them."""

from ..dialect import Dialect, Isolation

__all__ = ["Dialect", "Isolation"]
