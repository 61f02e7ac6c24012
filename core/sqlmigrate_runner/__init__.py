"""Plain-SQL migrations, safe for several live apps on one database."""

from .errors import (
    ConnectionInUse,
    DatabaseError,
    FileError,
    Held,
    HistoryError,
    LockError,
    MigrationError,
    Misfit,
    PartlyApplied,
    StatementError,
    Unsupported,
    UsageError,
)
from .migrator import Migrator
from .reporter import Applied, Reporter
from .settings import Settings

__all__ = [
    "Applied",
    "ConnectionInUse",
    "DatabaseError",
    "FileError",
    "Held",
    "HistoryError",
    "LockError",
    "MigrationError",
    "Migrator",
    "Misfit",
    "PartlyApplied",
    "Reporter",
    "Settings",
    "StatementError",
    "Unsupported",
    "UsageError",
]
