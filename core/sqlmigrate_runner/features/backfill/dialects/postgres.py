"""Walking a key on PostgreSQL."""

from __future__ import annotations

from collections.abc import Sequence

from ....database.session import Session
from ....errors import DatabaseError
from ....schema.catalog import Catalog, Column
from ..keys import Keys
from ..table import Key

# Functions in C are taken to leave tables alone, as the server's own do. A rule goes under the name of its table.
_ROUTINES = """
SELECT proname::text,
       CASE WHEN lanname IN ('sql', 'plpgsql') THEN coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)) END
FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
WHERE lanname NOT IN ('c', 'internal') AND nspname NOT IN ('pg_catalog', 'information_schema')
UNION ALL SELECT tablename::text, definition FROM pg_rules WHERE schemaname <> 'pg_catalog'
"""


class PostgresKeys(Keys):
    @staticmethod
    def is_missing(error: DatabaseError) -> bool:
        return error.code in ("42P01", "42703")

    @staticmethod
    def routines(session: Session, catalog: Catalog) -> list[tuple[str, str | None]]:
        return [(name, text) for name, text in session.query(_ROUTINES)]

    def literal(self, name: str, column: Column) -> str:
        # A bare literal takes the column's type and collation. JSON spells times alike under every DateStyle.
        timed = column.type.startswith(("date", "timestamp")) and not column.type.endswith("]")
        return f"quote_literal(to_json({name}) #>> '{{}}')" if timed else f"quote_literal({name})"

    def fingerprint(self, columns: Sequence[Column]) -> str:
        # The binary form, since a value's text depends on the time zone and other settings.
        names = ", ".join(self.session.dialect.quote(column.name) for column in columns)
        return f"encode(sha256(record_send(ROW({names}))), 'hex')"

    def page(self, size: int, after: Key = (), last: Key = (), also: Sequence[str] = ()) -> list[Key]:
        # Without statistics, the server takes a range with two ends for a small one, and sorts all of it for each page.
        rows, labels = self.subquery(f"WHERE {self.between(after, ())} {self._order} LIMIT {size}", also)
        return self.spell(f"{rows} WHERE {self.between((), last)}", labels)

    def estimate(self) -> int:
        rows = self.session.value("SELECT reltuples::bigint FROM pg_class WHERE oid = to_regclass(?)", [self.source])
        return int(rows) if rows > 0 else self.count()

    def obstacle(self) -> str | None:
        # Verification would be as blind as the walk, and approve of rows that were never filled.
        sql = "SELECT row_security_active(?::text), current_setting('extra_float_digits')::int < 1"
        [(hidden, rounds)] = self.session.query(sql, [self.source])
        if hidden:
            return "row-level security hides rows from this login"
        if rounds and any(column.type in ("real", "double precision") for column in self.columns):
            return "extra_float_digits is below 1, so the server rounds its keys"
        return super().obstacle()

    def triggers_see_copies(self) -> bool:
        return self.session.value("SHOW default_transaction_isolation") not in ("repeatable read", "serializable")

    def hurry(self) -> None:
        # Far below deadlock_timeout, so that it is the batch that gives way, and not the app.
        self.session.send("SET LOCAL lock_timeout = 50")
