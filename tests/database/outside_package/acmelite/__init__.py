"""Another DB-API module for that database."""

import acmedb


class Connection(acmedb.Connection):
    pass
