"""Everything that reaches a server. From the top down:

borrow, url           a host's connection, or a URL, becomes a session
recognition, parts    which dialect a session gets, and the parts of it that load later
dialects/             what each kind of server does
ledger, own_table     the runner's own tables, which `upgrades` brings up to date
session               a channel with its dialect, its lock and its homes
dialect, lock         what every dialect and every lock offers
channel               sends statements
drivers/              how each DB-API module is driven
"""
