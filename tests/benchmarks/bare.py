"""The floor for a tool in Python: the driver, each file and a row in one transaction, and nothing else.

It takes no lock, keeps no checksum and reads no SQL. Run it as a script, beside the folder `sql`.
"""

import json
import os

db = json.loads(os.environ["DJANGO_DB"])
login = {name.lower(): db[name] for name in ("HOST", "PORT", "USER", "PASSWORD") if name in db}
if "sqlite" in db["ENGINE"]:
    import sqlite3

    run = sqlite3.connect(db["NAME"], isolation_level=None).executescript
    run("PRAGMA journal_mode = PERSIST")
elif "postgres" in db["ENGINE"]:
    import psycopg

    run = psycopg.connect(dbname=db["NAME"], autocommit=True, **login).execute
    run("SET synchronous_commit = off")
else:
    import MySQLdb

    cursor = MySQLdb.connect(database=db["NAME"], **login).cursor()

    def run(sql):
        cursor.execute(sql)
        while cursor.nextset():
            pass


run("CREATE TABLE versions (version integer PRIMARY KEY)")
for number in range(1, len(os.listdir("sql")) + 1):
    with open(f"sql/{number}.0.0_step.sql", encoding="utf-8") as file:
        run(f"BEGIN; {file.read()} INSERT INTO versions VALUES ({number}); COMMIT")
