"""Everything that can change a schema.

tree.py          searches a source tree, with the help of:
files.py         the files that git would not ignore, and their text
kinds.py         which kinds of file are searched
signs.py         the marks that each tool leaves
tables.py        the tables that a migration or a piece of DDL names
connections.py   the databases that settings point at
found.py         what that search finds
server.py        asks a database for its ledgers, and for the logins that may run DDL
"""
