"""One rename of a random column under random writes, beside a twin table that is never renamed.

It goes through commands only, so that it can search any version of the runner.
"""

import random
import re
from typing import NamedTuple

from tests.features.backfill.support import commands

KEYS = range(1, 9)
WRITES_PER_PHASE = 25
WORDS = ["'x'", "'X'", "'x '", "''", "'it''s'", "'é'", "'👍'", "'?'", "'a\\\\b'", "'7'"]
NUMBERS = ["0", "1", "-1", "3", "7", "100"]
FRACTIONS = ["0", "1.5", "1.50", "-2", "1.2345678", "0.1", "3"]
MOMENTS = ["'2000-01-01 00:00:00'", "'2000-01-01 02:00:00'", "'1999-12-31 19:00:00'", "'2021-06-05 04:03:02.5'"]
BYTES = ["x'00ff27'", "x'61'", "x''", "x'6100'"]
DOCUMENTS = ["'[1]'", "'[2.0]'", '\'{"k": "é"}\'', "'null'"]
# By family: the type, its values, and the defaults that it may have besides those.
TYPES = {
    "postgres": [
        ("int", NUMBERS, ["(1 + 2)", "(random() * 0 + 3)", "current_setting('search.tenant')::int"]),
        ("numeric", FRACTIONS, []),
        ("numeric(6, 2)", FRACTIONS, []),
        ("real", FRACTIONS, []),
        ("text", WORDS, ["CURRENT_USER", "lower('X')"]),
        ('varchar(9) COLLATE "C"', WORDS, []),
        ("char(6)", WORDS, []),
        ("boolean", ["true", "false"], []),
        ("timestamp(0)", MOMENTS, ["now()"]),
        ("timestamptz", MOMENTS, ["CURRENT_TIMESTAMP"]),
        ("date", MOMENTS, ["CURRENT_DATE"]),
        ("interval", ["'1 day'", "'24 hours'", "'-1 day 2 hours'"], []),
        ("bytea", ["'\\x00ff27'", "'a'", "''"], []),
        ("jsonb", [*DOCUMENTS, "'[1.0]'"], []),
        ("numeric[]", ["'{}'", "'{1.0}'", "'{1.00}'", "'{NULL}'"], []),
    ],
    "mysql": [
        ("int", NUMBERS, ["(c + 1)", "(1 + 2)", "(rand() * 0 + 3)"]),
        ("tinyint unsigned", NUMBERS, []),
        ("decimal(6, 2)", FRACTIONS, []),
        ("float", FRACTIONS, []),
        ("double", FRACTIONS, []),
        ("bit(3)", ["0", "1", "5"], []),
        ("varchar(9)", WORDS, ["(concat('k', c))", "(lower('É'))"]),
        ("varchar(9) COLLATE utf8mb4_bin", WORDS, []),
        ("varchar(9) CHARACTER SET latin1", WORDS, []),
        ("char(6)", WORDS, []),
        ("text", WORDS, ["('x')", "('é')", "('👍')"]),
        ("enum('x', 'it''s', 'é')", WORDS, []),
        ("enum('👍', 'x')", WORDS, []),
        ("set('x', 'é')", [*WORDS, "'x,é'"], []),
        ("varbinary(4)", BYTES, []),
        ("binary(3)", BYTES, []),
        ("blob", BYTES, []),
        ("timestamp", [*MOMENTS, "'0000-00-00'"], ["CURRENT_TIMESTAMP"]),
        ("timestamp(3)", MOMENTS, ["CURRENT_TIMESTAMP(3)"]),
        ("datetime", [*MOMENTS, "'0000-00-00'", "'2000-00-00'"], ["CURRENT_TIMESTAMP"]),
        ("date", ["'2000-01-01'", "'2021-06-05'", "'0000-00-00'"], ["(curdate())"]),
        ("time", ["'00:00:00'", "'-12:30:00'", "'100:00:00'"], []),
        ("year", ["0", "2000", "1999"], []),
        ("json", DOCUMENTS, ["(json_array())"]),
    ],
    "sqlite": [
        ("int", [*NUMBERS, "'7'", "'x'"], ["(1 + 2)", "true"]),
        ("real", FRACTIONS, []),
        ("numeric", [*FRACTIONS, "'1.50'"], []),
        ("text", [*WORDS, "7", "1.50"], ["(lower('X'))"]),
        ("text COLLATE NOCASE", WORDS, []),
        ("text COLLATE RTRIM", WORDS, []),
        ("blob", [*BYTES, "'a'"], []),
        ("", ["1", "1.0", "'1'", "x'31'"], []),
    ],
}
ZONES = ["+00:00", "+02:00", "-05:00"]
# What counts a row's changes in the column `edits`.
COUNTING = {
    "postgres": [
        "CREATE FUNCTION {0}_count() RETURNS trigger LANGUAGE plpgsql AS $$ "
        "BEGIN NEW.edits := OLD.edits + 1; RETURN NEW; END $$",
        "CREATE TRIGGER {0}_count BEFORE UPDATE ON {0} FOR EACH ROW EXECUTE FUNCTION {0}_count()",
    ],
    "mysql": ["CREATE TRIGGER {0}_count BEFORE UPDATE ON {0} FOR EACH ROW SET NEW.edits = OLD.edits + 1"],
    "sqlite": [
        "CREATE TRIGGER {0}_count AFTER UPDATE ON {0} BEGIN UPDATE {0} SET edits = edits + 1 WHERE id = NEW.id; END"
    ],
}


class Case(NamedTuple):
    """The column `a`. `unique` is the key of a unique index, and `computed` says that the default is an expression."""

    definition: str
    values: list
    unique: str = ""
    computed: bool = False
    counts_edits: bool = False
    stamped: bool = False


def random_case(choose, family):
    type, values, expressions = choose.choice(TYPES[family])
    default = choose.choice([None, None, choose.choice(values), choose.choice(values), *expressions])
    definition = f"{type} {choose.choice(['NULL', 'NOT NULL'])}"
    if default:
        definition += f" DEFAULT {default}"
    if choose.random() < 0.2:
        definition += f" CHECK (a <> {choose.choice(values)})"
    unique = choose.choice(["", "", "", "a", "a, c"])
    stamped = family == "mysql" and choose.random() < 0.3
    # Under any trigger, MariaDB refuses to leave out a required enum, which the rename then allows again.
    counts_edits = choose.random() < 0.25 and not type.startswith("enum")
    return Case(definition, values, unique, default in expressions, counts_edits, stamped)


class Search:
    """`run` raises AssertionError at the first difference. Otherwise it returns invalid, refused or renamed."""

    is_lenient = False

    def __init__(self, db, folder, seed, case=None):
        self.db, self.folder, self.do = db, folder, commands(db.url, folder)
        self.choose = random.Random(f"{db.family} {seed}")
        self.case = case or random_case(self.choose, db.family)
        self.cursor, self.log, self.writes = db.connect().cursor(), [f"seed {seed}: {self.case}"], 0

    def run(self):
        try:
            self.create("twin")
        except Exception:
            return "invalid"
        self.create("t")
        self.phase("before", writing="a", reading="a")
        written = self.do("new", "--rename", "t.a:b")
        if written.returncode:
            assert "t.a cannot be renamed" in written.stderr and not list(self.folder.path.iterdir()), written.output
            return "refused"
        expand, backfill, *_ = sorted(path.name.partition("_")[0] for path in self.folder.path.glob("*.sql"))
        self.command("migrate", "--to", expand)
        self.phase("expand", writing="a", reading="a")
        self.command("migrate", "--to", backfill)
        if self.db.family == "postgres":
            # A write through the new name leaves the old column out, whose default may need this.
            self.cursor.execute("SET search.tenant = 7")
        self.phase("backfill", writing="ab", reading="ab")
        self.command("migrate")
        self.phase("switch", writing="ab", reading="ab")
        self.command("new", "--contract")
        self.command("migrate")
        self.phase("contract", writing="b", reading="b")
        return "renamed"

    def command(self, *words):
        done = self.do(*words)
        assert done.returncode == 0, self.story(f"{words}: {done.output}")

    def create(self, table):
        case = self.case
        self.vary_session()
        stamp = "datetime ON UPDATE CURRENT_TIMESTAMP" if case.stamped else "int"
        unique = f", UNIQUE ({case.unique})" if case.unique else ""
        if self.db.family != "sqlite":
            self.cursor.execute("SET time_zone = '+02:00'" if self.db.family == "mysql" else "SET TIME ZONE 2")
        if self.db.family == "mysql":
            self.cursor.execute("SET sql_mode = ''")
        self.cursor.execute(
            f"CREATE TABLE {table} (id int PRIMARY KEY, c int NOT NULL DEFAULT 0, a {case.definition}, "
            f"edits int DEFAULT 0, stamp {stamp}{unique})"
        )
        for statement in COUNTING[self.db.family] if case.counts_edits else ():
            self.cursor.execute(statement.format(table))

    def phase(self, name, writing, reading):
        self.name = name
        self.log.append(f"-- {name}")
        self.compare(reading)
        for _ in range(WRITES_PER_PHASE):
            self.vary_session()
            column = self.choose.choice(writing)
            sql = self.random_write(column)
            self.log.append(sql.replace("<t>", "t").replace("<a>", column))
            failure, twins_failure = self.on_both(self.log[-1], sql.replace("<t>", "twin").replace("<a>", "a"))
            assert bool(failure) == bool(twins_failure), self.story(f"{failure!r}, on the twin {twins_failure!r}")
            self.compare(reading)
            self.writes += 1

    def vary_session(self):
        zone, family = self.choose.choice(ZONES), self.db.family
        if family == "mysql":
            mode = self.choose.choice(["DEFAULT", "DEFAULT", "'TRADITIONAL'", "''"])
            if re.search("DEFAULT '.000-00-00'", self.case.definition):
                # Only an app in this mode could use such a default.
                mode = "''"
            self.is_lenient = mode == "''"
            self.log.append(f"SET time_zone = '{zone}', sql_mode = {mode}, timestamp = {1600000000 + self.writes}")
        elif family == "postgres":
            self.log.append(f"SET TIME ZONE INTERVAL '{zone}' HOUR TO MINUTE")
        else:
            return
        self.cursor.execute(self.log[-1])

    def random_write(self, column):
        """`<t>` stands for the table and `<a>` for the column."""
        choose, family, case = self.choose, self.db.family, self.case
        insert, update = choose.choice(self.verbs(column))
        values = [*case.values, "NULL"]
        if family != "sqlite" and "DEFAULT" in case.definition:
            values.append("DEFAULT")
        # Until the contraction, NULL through the new name of a required column stands for a computed default. Outside
        # strict mode, it need not fail in the same statements as through the old name, and MySQL's IGNORE may skip it.
        if column == "b" and self.name != "contract" and "NOT NULL" in case.definition:
            skips = self.db.kind == "mysql" and "IGNORE" in insert
            values = case.values if case.computed or self.is_lenient or skips else values
        key, other, value = choose.choice(KEYS), choose.randrange(3), choose.choice(values)
        rows = f"<t> (id, c, <a>) VALUES ({key}, {other}, {value})"
        writes = [
            f"{insert} INTO {rows}",
            f"{insert} INTO {rows}, ({choose.choice(KEYS)}, {other}, {choose.choice(values)})",
            f"{insert} INTO <t> (id, c) VALUES ({key}, {other})",
            f"{insert} INTO <t> (id, <a>) SELECT {key}, {choose.choice(case.values)}",
            f"{update} <t> SET <a> = {value} WHERE id = {key}",
            f"{update} <t> SET c = {other} WHERE id = {key}",
            f"{update} <t> SET c = c, <a> = <a> WHERE id = {key}",
            f"DELETE FROM <t> WHERE id = {key}",
            f"DELETE FROM <t> WHERE <a> = {choose.choice(case.values)}",
        ]
        # With a unique key, the outcome would depend on the order of the rows.
        if not case.unique:
            writes.append(f"{update} <t> SET <a> = {value} WHERE id IN ({key}, {choose.choice(KEYS)})")
        # Until the contraction, SQLite checks a key of several columns before the trigger has copied the new name.
        if not (family == "sqlite" and column == "b" and "," in case.unique and self.name != "contract"):
            writes.append(f"{update} <t> SET c = {other}, <a> = {value} WHERE id = {key}")
        if family == "mysql":
            writes.append(f"INSERT INTO {rows} ON DUPLICATE KEY UPDATE <a> = VALUES(<a>)")
            writes.append(f"INSERT INTO {rows} ON DUPLICATE KEY UPDATE c = c + 1")
        else:
            writes.append(f"INSERT INTO {rows} ON CONFLICT (id) DO UPDATE SET <a> = excluded.<a>")
            if self.sees_unique_key(column):
                writes.append(f"INSERT INTO {rows} ON CONFLICT DO NOTHING")
                target = case.unique.replace("a", "<a>") or "id"
                writes.append(f"INSERT INTO {rows} ON CONFLICT ({target}) DO UPDATE SET edits = 50")
        return choose.choice(writes)

    def sees_unique_key(self, column):
        """Whether a conflict clause can meet the unique key through this name."""
        if column == "a" or not self.case.unique or self.name == "contract":
            return True
        return self.name == "switch" and not (self.db.family == "sqlite" and "," in self.case.unique)

    def verbs(self, column):
        verbs = [("INSERT", "UPDATE")] * 2
        if self.db.family == "mysql":
            verbs += [("INSERT IGNORE", "UPDATE IGNORE"), ("REPLACE", "UPDATE")]
        if self.db.family == "sqlite":
            ignoring = "UPDATE OR IGNORE" if self.sees_unique_key(column) else "UPDATE"
            verbs += [("INSERT OR IGNORE", ignoring), ("INSERT OR REPLACE", "UPDATE OR REPLACE")]
        return verbs

    def on_both(self, *statements):
        """Each one's error, if any. On PostgreSQL they share a transaction, and so the time."""
        if self.db.family != "postgres":
            return [self.attempt(sql) for sql in statements]
        failures = []
        self.cursor.execute("BEGIN")
        for sql in statements:
            self.cursor.execute("SAVEPOINT write")
            failures.append(self.attempt(sql))
            if failures[-1]:
                self.cursor.execute("ROLLBACK TO write")
        self.cursor.execute("COMMIT")
        return failures

    def attempt(self, sql):
        try:
            self.cursor.execute(sql)
        except Exception as error:
            return error
        return None

    def rows(self, table, column):
        exact = {"postgres": "{}::text", "sqlite": "quote({})", "mysql": "HEX(CONCAT({}))"}[self.db.family]
        if self.case.definition.startswith("float"):
            exact = "{} + 0e0"
        self.cursor.execute(f"SELECT id, c, {exact.format(column)}, edits, stamp FROM {table} ORDER BY id")
        return list(self.cursor.fetchall())

    def compare(self, columns):
        expected = self.rows("twin", "a")
        for column in columns:
            found = self.rows("t", column)
            assert found == expected, self.story(
                f"{column}: {set(found) - {*expected}}, not {set(expected) - {*found}}"
            )

    def story(self, problem):
        return "\n".join([self.log[0], f"in the phase {self.name}, after", *self.log[-2:], problem])
