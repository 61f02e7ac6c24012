"""Who else can change the schema.

writers/        `writers`: searches a source tree and a database for tools that change schemas
doctor.py       `doctor`: the checklist before two apps share a database
privileges.py   what a database can tell of the logins that may run DDL
dialects/       the SQL that asks it
"""
