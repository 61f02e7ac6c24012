"""What changed behind the runner's back.

check        the check that a run passes: it opens a watch before the files, and settles it afterwards
watch        looks at the tables concerned before and after some files, and stores the files' own changes
witness      reads those tables, and says who made each change
dialects/    what PostgreSQL, SQLite and MySQL can tell of that
statements   what the files' text says, for where the server cannot tell
merge        brings one table's snapshot up to date, without taking in anybody else's change
unfinished   runs that have not stored their changes
table        the snapshot's rows
secrets      what of a definition is neither stored nor shown
compare      `drift`, `drift --accept`, and the snapshot for a baseline
wording      a difference, as a report shows it
apps         where registered apps disagree with the schema or with each other
"""
