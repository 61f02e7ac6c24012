"""A random history in which every statement leaves a mark that can be counted."""

from typing import NamedTuple


class Mark(NamedTuple):
    """`kind` is row, table, index, or myisam for a row in a table without transactions."""

    kind: str
    number: int

    def sql(self, concurrently=""):
        insert = f"INSERT INTO myisam VALUES ({self.number})"
        routes = (insert, f"SAVEPOINT s; {insert}", f"PREPARE s FROM '{insert}'; EXECUTE s")
        return {
            "myisam": routes[self.number % 3],
            "row": f"INSERT INTO log {'VALUES' if self.number % 2 else 'SELECT'} ({self.number})",
            "table": f"CREATE TABLE t{self.number} (v int)",
            "index": f"CREATE INDEX {concurrently} i{self.number} ON log (n)",
        }[self.kind]

    def count(self, db):
        if self.kind == "table":
            return int(f"t{self.number}" in db.tables())
        if self.kind == "myisam":
            return db.value(f"SELECT count(*) FROM myisam WHERE n = {self.number}")
        if "log" not in db.tables():
            return 0
        if self.kind == "row":
            return db.value(f"SELECT count(*) FROM log WHERE n = {self.number}")
        return db.value(_INDEXES[db.family].format(f"i{self.number}"))


_INDEXES = {
    "postgres": "SELECT count(*) FROM pg_index WHERE indexrelid = to_regclass('{}') AND indisvalid",
    "mysql": "SELECT count(*) FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name = '{}'",
    "sqlite": "SELECT count(*) FROM sqlite_master WHERE name = '{}'",
}


class File(NamedTuple):
    """The first line is a comment, and each later one holds a mark."""

    name: str
    text: str
    marks: list
    atomic: bool


class Counters(NamedTuple):
    """The mark of a backfill, which adds one to each of these rows."""

    rows: int

    def create(self, db):
        db.execute("CREATE TABLE counters (id int NOT NULL PRIMARY KEY, n int NOT NULL)")
        db.execute("INSERT INTO counters VALUES " + ", ".join(f"({id}, 0)" for id in range(self.rows)))

    def file(self, number):
        text = "-- sqlmigrate:backfill table=counters\nUPDATE counters SET n = n + 1 WHERE {batch};"
        return File(f"{number}.0.0.sql", text, [], True)

    def counts(self, db):
        return set(db.column("SELECT DISTINCT n FROM counters"))


def make_history(random, family, pooled, myisam=False):
    files = [File("1.0.0.sql", "--\nCREATE TABLE IF NOT EXISTS log (n int);", [], family != "mysql")]
    styles = ["plain"] * 4 + ([] if pooled else ["no-transaction", "concurrent" if family == "postgres" else "plain"])
    for number in range(2, random.randint(6, 12)):
        style = random.choice(styles)
        kinds = ["index"] if style == "concurrent" else ["row", "row", "table", "index"]
        if myisam:
            kinds += ["myisam", "myisam"]
        marks = [Mark(random.choice(kinds), number * 10 + n) for n in range(random.randint(1, 4))]
        lines = [mark.sql("CONCURRENTLY" * (style == "concurrent")) + ";" for mark in marks]
        text = "\n".join(["-- sqlmigrate:no-transaction" if style == "no-transaction" else "--", *lines])
        atomic = style == "plain" and (family != "mysql" or all(mark.kind == "row" for mark in marks))
        files.append(File(f"{number}.0.0.sql", text, marks, atomic))
    return files
