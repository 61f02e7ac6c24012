"""The dialect and its drivers. Each hook says on stderr that it was used."""

import fcntl
import os
import sys

import acmedb
import acmelite

from sqlmigrate_runner.database.dialects.generic import Generic
from sqlmigrate_runner.database.drivers.dbapi import AnyDriver
from sqlmigrate_runner.database.lock import SessionLock


def used(hook):
    print(f"acme used: {hook}", file=sys.stderr)


class FileLock(SessionLock):
    def try_acquire(self):
        used(f"lock of {self.session.dialect.table}")
        self.file = os.open(f"{self.session.driver.connection.path}.lock", os.O_CREAT)
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self.file)
            return False
        return True

    def release(self):
        os.close(self.file)
        return True


class Acme(Generic):
    name = "acme"
    drivers = ("acmedb", "acmelite")

    @classmethod
    def claims(cls, session):
        used("claims")
        return "Acme" in session.value("SELECT version()")

    def lock(self):
        return FileLock(self.session)


class AcmeDriver(AnyDriver):
    dialect = "acme"

    @classmethod
    def connect(cls, url):
        used("connect")
        return acmedb.Connection(url.database)


class LiteDriver(AnyDriver):
    """It names no dialect, so the server has to be recognised."""

    @classmethod
    def connect(cls, url):
        return acmelite.Connection(url.database)
