"""PostgreSQL stamps each row of its catalog with the transaction that wrote it, and lists the tables that one locked.

Each file's transaction records its own id and locks, in the round trip that commits it. So the catalog is read only
once the run is over, while no table is locked.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ....database.dialects.postgres.catalog import USER_SCHEMAS, read_tables
from ....database.drivers import Row
from ....database.session import Session
from ....migrations.program import Program
from ....schema.catalog import Catalog, Table
from ....schema.diff import Difference, TableName
from ....schema.parts import TABLE, Kind, Part
from ....sql.effects import Effect
from ..statements import Author, Statements
from ..witness import Judge, Witness
from . import postgres_sql as sql

# A row holds only the low bits of a transaction's id.
_XIDS = 2**32
# After so many seconds, the executor may have set a savepoint.
_SLOW_FILE = 0.9
# A statement with none of these words takes no table or part away from its name.
_REMOVING = ("DROP", "RENAME", "SCHEMA", "USING", "DETACH", "INHERIT")


class PostgresWitness(Witness):
    remembers = True

    def __init__(self, session: Session, run: str = "") -> None:
        super().__init__(session, run)
        # Each name under which a table has been read, by its oid.
        self.names: defaultdict[int, set[TableName]] = defaultdict(set)
        self.recorded = 0
        self.file_began = time.monotonic()
        self.parents: dict[TableName, TableName] = {}
        # The files that run outside a transaction, of which the server can tell nothing.
        self.unwitnessed: list[Program] = []
        self.own_xids: set[int] = set()
        self.locked: set[int] = set()

    @cached_property
    def _schemas(self) -> dict[str, tuple[int, bool, bool]]:
        """Each schema's oid, whether it is on the search path, and whether it has a version table."""
        rows = self.session.query(sql.SCHEMAS.format(users=USER_SCHEMAS), [self.session.dialect.table])
        return {name: (oid, on_path, has_ledger) for name, oid, on_path, has_ledger in rows}

    @cached_property
    def _own_schemas(self) -> set[str]:
        on_path = {name for name, (_, is_on_path, _) in self._schemas.items() if is_on_path}
        dialect = self.session.dialect
        return {*on_path, *self.snapshot.schemas(), dialect.schema or "", dialect.files_schema or ""}

    def is_tenant(self, schema: str) -> bool:
        return schema in self._schemas and self._schemas[schema][2] and schema != self.session.dialect.schema

    def _oids_of(self, schemas: Iterable[str]) -> str:
        return _array(self._schemas[name][0] for name in schemas if name in self._schemas)

    @property
    def _tenant_names(self) -> list[str]:
        """The schemas that are left to other runners."""
        return [name for name in self._schemas if self.is_tenant(name) and name not in self._own_schemas]

    @property
    def _tenants(self) -> str:
        return self._oids_of(self._tenant_names)

    def count_tables(self) -> int:
        return int(self.session.value(f"SELECT count(*) FROM pg_class c WHERE {sql.IS_USERS_TABLE}", [self._tenants]))

    def catalog(self, statements: Statements | None) -> Catalog:
        return self._read(statements, ())

    def _read(self, statements: Statements | None, touched: Iterable[int]) -> Catalog:
        if statements is None:
            condition, params = sql.IS_USERS_TABLE, [self._tenants]
        else:
            condition, params = "c.oid = ANY (?::oid[])", [_array({*touched, *self._concerned(statements)})]
        catalog, oids = read_tables(self.session, condition, params)
        for oid, table in oids.items():
            name = self._name(table.schema, table.name)
            self.names[oid].add(name)
            if table.parent:
                self.parents[name] = self._name(*table.parent)
        return catalog

    def _name(self, schema: str, name: str) -> TableName:
        return TableName("" if schema == self.session.dialect.schema else schema, name)

    def _concerned(self, statements: Statements) -> list[int]:
        if not statements.names:
            return []
        names = sorted({form for name in statements.names for form in (name, name.lower())})
        schemas = {*self._own_schemas, *statements.schemas, *map(str.lower, statements.schemas)}
        params = [names, self._tenants, bool(statements.moved), self._oids_of(schemas)]
        return [oid for (oid,) in self._without_jit(sql.CONCERNED, params)]

    def _without_jit(self, query: str, params: Sequence[object]) -> list[Row]:
        """In a transaction. On 5,000 tables the server would spend 0.4 s compiling what it then runs in 2 ms."""
        before = self.session.value("SHOW jit")
        self.session.send("SET LOCAL jit = off")
        rows = self.session.query(query, params)
        self.session.send("SELECT set_config('jit', ?, true)", [before])
        return rows

    def start(self, *, looks_at_all: bool) -> None:
        self.looks_at_all = looks_at_all
        oldest, following, running = self.session.value("SELECT txid_current_snapshot()::text").split(":")
        self.oldest, self.following = int(oldest) % _XIDS, int(following) % _XIDS
        self.running = {int(xid) % _XIDS for xid in running.split(",") if xid}

    def before_file(self, program: Program) -> None:
        if not program.transactional:
            self.unwitnessed.append(program)
        self.file_began = time.monotonic()

    def before_commit(self, program: Program) -> None:
        if not program.effects & (Effect.SCHEMA | Effect.SESSION):
            return
        self.recorded += 1
        session, table, row = self.session, self.snapshot.table, f"'file', '{self.run}', '{self.recorded}'"
        insert = f"INSERT INTO {table} VALUES ({row}, {sql.XID_AND_LOCKS if self._lists_locks(program) else sql.XID})"
        if not self._may_have_savepoints(program):
            session.with_commit.append(insert)
            return
        session.send("SAVEPOINT sqlmigrate_newest")
        session.send(insert)
        session.send("RELEASE SAVEPOINT sqlmigrate_newest")
        session.send("SET LOCAL jit = off")
        content = f"{sql.SAVEPOINTS_XIDS} || ' ' || content"
        session.send(f"UPDATE {table} AS newest SET content = {content} WHERE (kind, schema_name, name) = ({row})")

    def _lists_locks(self, program: Program) -> bool:
        """That costs a file 0.4 ms. Where every table is read anyway, it matters only if something can go."""
        if not self.needs_locks:
            return False
        if not self.looks_at_all or program.kept is None or Effect.SESSION in program.effects:
            return True
        return any(word in step.code.upper() for step in program.kept for word in _REMOVING)

    def _may_have_savepoints(self, program: Program) -> bool:
        """Each has a transaction id of its own, and finding those takes a query of the catalog."""
        if program.kept is None or Effect.SESSION in program.effects or not self.session.lock.spans_run:
            return True
        if time.monotonic() - self.file_began > _SLOW_FILE:
            return True
        return any(step.effects is Effect.NOTHING for step in program.kept if step.code)

    def catalog_afterwards(self, statements: Statements | None) -> Catalog:
        query = f"SELECT content FROM {self.snapshot.table} WHERE kind = 'file' AND schema_name = ?"
        relations: set[int] = set()
        for (content,) in self.session.query(query, [self.run]):
            xids, _, locks = content.partition(";")
            self.own_xids.update(int(xid) % _XIDS for xid in xids.split())
            relations.update(map(int, locks.split()))
        if relations:
            self.locked = relations | {oid for (oid,) in self.session.query(sql.INDEXED, [_array(relations)])}
        return self._read(statements, {*self.locked, *self.names})

    def judge(self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool]) -> Judge:
        # After a first run of 1,000 files, this saves 0.1 s. It would pass over every tenant's rows, though.
        was_alone = not self.needs_locks and not self._tenant_names and self._was_the_only_writer()

        def author(difference: Difference) -> Author:
            if was_alone and difference.old is None:
                return Author.RUNNER
            return self._author(statements, looked_at, difference)

        return author

    def _was_the_only_writer(self) -> bool:
        writers = self.session.query(sql.WRITERS_SINCE, [str(self.oldest)])
        return all(self._author_of(int(xid)) is not Author.SOMEONE_ELSE for (xid,) in writers)

    @cached_property
    def stamps(self) -> defaultdict[TableName, dict[Part, Author]]:
        """Who has written each part's rows since the first look."""
        stamps: defaultdict[TableName, dict[Part, Author]] = defaultdict(dict)
        for oid, kind, name, xid in self._without_jit(sql.WRITTEN_SINCE, [_array(self.names), str(self.oldest)]):
            author, part = self._author_of(int(xid)), Part(Kind(kind), name)
            for table in self.names[oid]:
                # Where both have written, somebody else has changed what we made.
                if author and stamps[table].get(part) is not Author.SOMEONE_ELSE:
                    stamps[table][part] = author
        return stamps

    @cached_property
    def locked_tables(self) -> set[TableName]:
        return {table for oid in self.locked for table in self.names.get(oid, ())}

    def _author_of(self, xid: int) -> Author | None:
        """None for a row that the first look saw already."""
        if xid in self.own_xids:
            return Author.RUNNER
        is_later = (xid - self.following) % _XIDS < _XIDS // 2
        return Author.SOMEONE_ELSE if is_later or xid in self.running else None

    def _author(
        self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool], difference: Difference
    ) -> Author:
        author = self._servers_answer(statements, looked_at, difference)
        if author is Author.RUNNER or not self.unwitnessed:
            return author
        # Such a file can also rewrite the rows of what another has made, as REINDEX does.
        if statements().account_for(difference):
            return Author.RUNNER
        guess = self._unwitnessed_statements.author(difference)
        # What is done to a partitioned table is done to its partitions.
        parent = self.parents.get(difference.table)
        while guess is not Author.RUNNER and parent:
            if self._unwitnessed_statements.change(parent):
                guess = self._unwitnessed_statements.author(difference._replace(table=parent))
            parent = self.parents.get(parent)
        return author if guess is Author.SOMEONE_ELSE else guess

    @cached_property
    def _unwitnessed_statements(self) -> Statements:
        return Statements([program.migration for program in self.unwitnessed], self.unwitnessed[0].reader)

    def _servers_answer(
        self, statements: Callable[[], Statements], looked_at: Callable[[TableName], bool], difference: Difference
    ) -> Author:
        table, part, _, new = difference
        if new and part in self.stamps[table]:
            author = self.stamps[table][part]
            # A file's stamp replaces that of somebody who came between the first look and the file's lock.
            is_old_table = TABLE not in self.stamps[table] and table not in self.parents
            if author is Author.RUNNER and is_old_table and statements().only_rewrite(difference):
                return Author.UNKNOWN
            return author
        if not looked_at(table):
            # It may have drifted long ago, unless it has come from a name that nobody knew of.
            return self.stamps[table].get(TABLE, Author.SOMEONE_ELSE)
        if statements().rename_schema_of(table):
            return Author.RUNNER
        return self._author_without_stamp(statements(), difference)

    def _author_without_stamp(self, statements: Statements, difference: Difference) -> Author:
        """A part that has gone leaves no row, and one that refers to something renamed changes without a new one."""
        table, part, old, new = difference
        is_locked = table in self.locked_tables
        if not self.needs_locks:
            is_locked = statements.change(table) or Author.RUNNER in self.stamps[table].values()
        if new or part.kind is Kind.TYPE:
            is_ours = is_locked or statements.is_open_ended or statements.account_for(difference)
            return Author.RUNNER if is_ours else Author.SOMEONE_ELSE
        if not is_locked:
            return Author.SOMEONE_ELSE
        # The statements need not name what goes with a type, a parent's column or a view's table.
        if statements.is_open_ended or statements.cascades_indirectly or table in self.parents:
            return Author.RUNNER
        if isinstance(old, Table) and old.is_view and statements.moved:
            return Author.RUNNER
        return Author.RUNNER if statements.account_for(difference) else Author.UNKNOWN

    def forget(self, run: str) -> None:
        self.snapshot.remove_evidence(run)


def _array(oids: Iterable[int]) -> str:
    return "{" + ",".join(map(str, oids)) + "}"
