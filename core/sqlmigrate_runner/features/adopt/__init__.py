"""Taking over from another tool: its folder (`import`), and its database (`baseline`).

The folder:
    source.py       the other tool's folder, and the history that is read from it
    tools/          each tool's rules for reading one
    naming.py       our names for its files
    origin.py       the line that says where an imported file came from
    convert.py      `import` itself
The database:
    ledgers.py      what each tool's ledger looks like, and what its rows say
    foreign.py      finding and reading those in a live database
    matching.py     which of our files such a ledger lists
    baseline.py     `baseline` itself
    handover.py     what the ledgers held at that moment, so that a later entry is noticed
In a run:
    check.py        warns of a tool that goes on, and starts rerun.py, which refuses what that tool has applied
    first_file.py   the check of a database's first file
"""

from ...engine.history import History


def is_adopted(history: History) -> bool:
    """Whether the database was taken over from another tool's ledger, whose rows have this kind."""
    return any(record.kind == "adopted" for record in history.versions.records.values())
