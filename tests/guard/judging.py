"""Runs SQL texts through a guard."""

from sqlmigrate_runner.guard import Guard
from sqlmigrate_runner.sql.lexer import split


class Text:
    """Statements that are in no file."""

    def __init__(self, sql, name):
        self.sql, self.name = sql, name

    def statements(self, syntax):
        return split([self.sql], syntax, self.name)

    def contains(self, word):
        return word in self.sql.lower()


def script(sql, name="2.0.0.sql"):
    return Text(sql, name)


def guard_after(dialect, history, **options):
    guard = Guard(dialect, **options)
    guard.replay(script(history, "1.0.0.sql"))
    return guard


def findings(guard, sql):
    """`-- later` separates files, which are one deployment."""
    return [found for text in sql.split("-- later") for found in guard.judge(script(text), guard.backfilled).findings]


def rules(guard, sql):
    return {finding.rule for finding in findings(guard, sql) if finding.stops}


def cases(table):
    """Lines of `SQL => rule rule`. `|` stands for a line break, and `//` separates files."""
    lines = (line.strip().rpartition("=>") for line in table.strip().splitlines())
    return [
        (sql.strip().replace(" | ", "\n").replace(" // ", ";\n-- later\n"), set(expected.split()))
        for sql, _, expected in lines
    ]
