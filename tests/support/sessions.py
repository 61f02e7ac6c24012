"""What the sessions of a MySQL or MariaDB database are doing."""

from .project import wait_until


def wait_for(db, statement):
    """Returns the id of the session that runs a statement with this beginning, once there is one."""
    sql = f"SELECT id FROM information_schema.processlist WHERE db = '{db.name}' AND info LIKE '{statement}%'"
    return wait_until(lambda: db.column(sql))[0]
