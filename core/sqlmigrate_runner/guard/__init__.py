"""Judges statements for what they would do to applications that are still running. Needs no database.

Each statement is applied to a model of the schema. What it blocks is reported as it is read. What it breaks is found
by comparing the model before and after each transaction.

guard.py         the interface: replay what has run, then judge what is to come
verdict.py       findings and changes; wording.py has their text
model.py         the model of the schema; types.py has its column types, and live.py builds it from a catalog
reading.py       one file's pass over the model
statements.py    hands each statement to creating.py, dropping.py, objects.py (ALTER), altering.py or rows.py
definitions.py   reads columns, constraints and indexes; queries.py reads what a query returns
breaking.py      compares the model before and after
suspects.py      what an unreadable statement may drop or rename
traits.py        what differs between databases; dialects/ has the values for each
"""

from .guard import Guard
from .verdict import ADVICE, BLOCKING, BREAKING, UNREADABLE, Change, Finding, Verdict
from .wording import RULES

__all__ = ["ADVICE", "BLOCKING", "BREAKING", "RULES", "UNREADABLE", "Change", "Finding", "Guard", "Verdict"]
