"""Brings one of the runner's tables up to date, while earlier releases go on using it.

Apps on one database upgrade this library at different times, and each names the columns that it reads and writes. So
a table changes in one way only: it gains a column that may be NULL. Earlier releases leave it NULL, and a login that
may not alter the table works without it, so no guarantee may rest on its value.

The server's catalog says what is left to do. An upgrade can therefore be interrupted anywhere, and repeated.
"""

from __future__ import annotations

from contextlib import ExitStack

from ..errors import DatabaseError
from .own_table import OwnTable
from .parts import lock_waits_of


def upgrade(table: OwnTable) -> bool:
    """Adds the columns that an existing table lacks, and says whether it has them all now.

    Call it within `lock.for_run`, with no transaction open. It gives up where the table is busy, since starting apps
    would queue behind a longer wait, and where the login may not alter it.
    """
    if not table.missing_columns():
        return True
    session = table.session
    try:
        _add_columns(table)
    except DatabaseError as error:
        if error.connection_lost:
            raise
        session.reporter.notice(f"The upgrade of {table.table} is left to a later run: {error.message}")
        return False
    return True


def _add_columns(table: OwnTable) -> None:
    session, lock_waits = table.session, lock_waits_of(table.session)
    with ExitStack() as stack:
        stack.enter_context(lock_waits.for_run())
        if not session.dialect.transactional_ddl:
            stack.enter_context(session.lock.across_transactions(f"upgrading {table.table}"))
        stack.enter_context(session.lock.transaction())
        lock_waits.start_file(in_transaction=True)
        lock_waits.set_patient(False)
        # Asked again, since a lock that is taken for each transaction was not held a moment ago.
        for name in table.missing_columns():
            session.lock.verify()
            column_type = table.added_columns[name].format_map(session.dialect.types)
            session.query(f"ALTER TABLE {table.table} ADD {name} {column_type}")
