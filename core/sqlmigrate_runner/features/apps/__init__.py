"""Who uses what: the releases that are registered on a database, and the files that they hold back.

table.py        the table of releases, and the footprint of tables and columns that each one maps
registry.py     registering and retiring releases, and naming the owner
check.py        the check that a run passes, and the `held` lines of `status`
deployment.py   has the guard judge a deployment's files, and remembers what those have created
holds.py        which of the guard's findings stop a run, given the releases
"""
