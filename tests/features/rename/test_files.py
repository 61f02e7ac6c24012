import re

import pytest

from sqlmigrate_runner import Migrator
from tests.features.backfill.support import commands, insert, register

STAMP = {
    "postgres": "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.edits := OLD.edits + 1; "
    "RETURN NEW; END $$; CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();",
    "mysql": "ALTER TABLE t MODIFY at datetime ON UPDATE CURRENT_TIMESTAMP; "
    "CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW SET NEW.edits = OLD.edits + 1;",
    "sqlite": "CREATE TRIGGER touch AFTER UPDATE ON t WHEN NEW.id >= 0 OR 1 BEGIN "
    "UPDATE t SET edits = edits + 1 WHERE id = NEW.id; END;",
}


def described(db, table):
    with Migrator(db.connect()).session() as session:
        return session.catalog().table(table)


def shape(table, column):
    """What must survive a rename."""

    def named(names):
        return tuple("*" if name == column else name for name in names)

    return (
        table.column(column)._replace(name=""),
        sorted(named(each.name for each in table.columns)),
        sorted(((named(i.columns), i.unique, bool(i.where)) for i in table.indexes), key=str),
        sorted((c.kind, sorted(named(c.columns)), c.valid, c.references, c.on_delete) for c in table.constraints),
        sorted(trigger.name for trigger in table.triggers),
    )


def expand(do, folder, schema, request="t.a:b"):
    folder.numbered(schema)
    do("migrate").expect(0)
    do("new", "--rename", request).expect(0)


def contract(do):
    do("new", "--contract").expect(0)
    do("migrate").expect(0)


def rich_schema(db):
    collation = {"postgres": '"C"', "sqlite": "NOCASE"}.get(db.kind, "utf8mb4_unicode_ci")
    check = "" if db.kind == "mysql" else " CHECK (amount >= 0)"
    partial = "(mail(10))" if db.family == "mysql" else "(lower(mail)) WHERE mail <> 'mail'"
    json = "text" if db.kind == "sqlite" else "json"
    made = "datetime(6) DEFAULT CURRENT_TIMESTAMP(6)" if db.family == "mysql" else "timestamp DEFAULT CURRENT_TIMESTAMP"
    token = {"postgres": "gen_random_uuid()", "sqlite": "(hex(randomblob(8)))"}.get(db.kind, "(uuid())")
    return f"""
        CREATE TABLE owners (id int PRIMARY KEY);
        INSERT INTO owners VALUES (1);
        CREATE TABLE t (
            id int PRIMARY KEY, mail varchar(80) COLLATE {collation} NOT NULL, owner int NOT NULL,
            amount int DEFAULT 5{check}, extra {json} NOT NULL, made {made} NOT NULL,
            token varchar(40) NOT NULL DEFAULT {token},
            CONSTRAINT one_each UNIQUE (owner, mail), FOREIGN KEY (owner) REFERENCES owners (id) ON DELETE CASCADE
            {", CONSTRAINT not_blank CHECK (mail <> '')" * (db.family != "mysql")}
        );
        CREATE INDEX t_mail_search ON t {partial};
    """


@pytest.mark.parametrize("old", ["mail", "owner", "amount", "extra", "made", "token"])
def test_everything_about_a_column_is_carried_over_past_lint_and_the_guard(db, folder, do, make_db, old):
    expand(do, folder, rich_schema(db), f"t.{old}:renamed")
    before = shape(described(db, "t"), old)
    insert(db, "t (id, mail, owner, extra)", (f"{n}, 'm{n}', 1, '[{n}]'" for n in range(1100 if old == "mail" else 5)))
    values = db.column(f"SELECT {old} FROM t ORDER BY id")
    register(db, "legacy", None)
    for dialect in ([], ["--dialect", db.kind]):
        assert not do("lint", *dialect).expect(0).stdout.count("(advice)")
    do("migrate", "--dry-run").expect(3 if old == "mail" else 0)
    do("migrate").expect(3 if old == "mail" else 0)
    do("backfill", "run").expect(0)
    do("migrate").expect(0)
    do("new", "--contract").expect(0)
    for dialect in ([], ["--dialect", db.kind]):
        do("lint", *dialect).expect(0)
    assert "release legacy" in do("migrate").expect(3).stderr
    register(db, "next", "t", "id", "renamed")
    do("apps", "retire", "shop", "--release", "legacy").expect(0)
    do("migrate").expect(0)
    assert shape(described(db, "t"), "renamed") == before
    assert db.column("SELECT renamed FROM t ORDER BY id") == values
    if old == "mail":
        fresh = make_db(db.kind)
        commands(fresh.url, folder)("migrate").expect(0)
        assert shape(described(fresh, "t"), "renamed")[:3] == before[:3]


@pytest.mark.parametrize("definition", ["", "DEFAULT 'd'", "NOT NULL DEFAULT 'd'", "NOT NULL"])
def test_both_names_hold_the_same_value_whichever_is_written(db, folder, do, definition):
    insensitive = "COLLATE NOCASE" if db.kind == "sqlite" else ""
    expand(do, folder, f"CREATE TABLE t (id int PRIMARY KEY, a varchar(9) {insensitive} {definition}, n int)")
    do("migrate").expect(0)
    cursor, required = db.connect().cursor(), "NOT NULL" in definition

    def both(sql):
        cursor.execute(sql)
        cursor.execute("SELECT a, b FROM t")
        [(a, b)] = cursor.fetchall()
        assert a == b, sql
        return a

    values = ["x", "X", "X ", "", "d", "D"] + [None] * (not required)
    for name in "ab":
        for value in values:
            literal = "NULL" if value is None else f"'{value}'"
            cursor.execute("DELETE FROM t")
            assert both(f"INSERT INTO t (id, {name}) VALUES (1, {literal})") == value
        for value in values:
            assert both(f"UPDATE t SET {name} = " + ("NULL" if value is None else f"'{value}'")) == value
            assert both("UPDATE t SET n = 1") == value
        if required:
            with pytest.raises(Exception, match=r"(?i)null"):
                cursor.execute(f"UPDATE t SET {name} = NULL")
        cursor.execute("DELETE FROM t")
        assert both(f"INSERT INTO t (id, {name}) SELECT 1, 's'") == "s"
    cursor.execute("DELETE FROM t")
    if definition == "NOT NULL":
        with pytest.raises(Exception, match=r"(?i)null|default"):
            cursor.execute("INSERT INTO t (id) VALUES (1)")
    else:
        assert both("INSERT INTO t (id) VALUES (1)") == ("d" if definition else None)


def test_the_copy_does_not_count_as_a_change_to_the_row(db, folder, do):
    expand(do, folder, f"CREATE TABLE t (id int PRIMARY KEY, a text, edits int DEFAULT 0, at date); {STAMP[db.family]}")
    insert(db, "t (id, a)", (f"{n}, 'v'" for n in range(1100)))
    do("migrate").expect(3)
    do("backfill", "run").expect(0)
    assert db.rows("SELECT DISTINCT b, edits, at FROM t") == [("v", 0, None)]
    db.execute("UPDATE t SET a = 'w' WHERE id = 1", "UPDATE t SET b = 'w' WHERE id = 2")
    contract(do)
    db.execute("UPDATE t SET b = 'w' WHERE id = 3")
    assert db.rows("SELECT id, edits FROM t WHERE edits > 0 ORDER BY id") == [(1, 1), (2, 1), (3, 1)]


@pytest.mark.on("mariadb", "mysql")
def test_apps_can_write_between_any_two_statements_and_a_broken_contraction_resumes(db, folder, do):
    expand(do, folder, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, a varchar(9) NOT NULL, KEY (a))")

    def writing(path, column):
        probe = f"INSERT INTO t ({column}) VALUES ('{column}')"
        text = path.read_text().replace("LOCK=NONE;", f"LOCK=NONE; {probe};").replace("END//", f"END// {probe}//")
        path.write_text(text.replace("_a_b;", f"_a_b; {probe};"))

    writing(next(folder.path.glob("*expand.sql")), "a")
    do("migrate").expect(0)
    do("new", "--contract").expect(0)
    writing(last := next(folder.path.glob("*contract.sql")), "b")
    text = last.read_text()
    last.write_text(text.replace("DROP COLUMN", "DROP COLUMN IN ERROR"))
    do("migrate").expect(1)
    assert "stale" in do("backfill", "run", "--restart").expect(3).stderr
    last.write_text(text)
    do("migrate", "--resume").expect(0)
    assert db.column("SELECT b FROM t ORDER BY id") == [*"aaa", *"a" * (db.kind == "mariadb"), *"bbbb"]


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("definition", ["", "NOT NULL", "NOT NULL DEFAULT 'd'"])
def test_no_write_is_lost_or_refused_halfway_through_the_contraction(db, folder, do, definition):
    expand(do, folder, f"CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, a varchar(9) {definition}, n int)")
    do("new", "--contract").expect(0)
    last, probe = (
        next(folder.path.glob("*contract.sql")),
        " INSERT INTO t (b) VALUES ('x'), ('d'); UPDATE t SET n = id;",
    )
    text, probes = re.subn(r"(?:LOCK=NONE|_a_b);", rf"\g<0>{probe}", last.read_text())
    last.write_text(text)
    do("migrate").expect(0)
    assert db.column("SELECT b FROM t ORDER BY id") == ["x", "d"] * probes != []


@pytest.mark.on("mariadb", "mysql")
def test_a_required_timestamp_is_renamed_online_even_without_strict_mode(db, folder, do):
    expand(do, folder, "CREATE TABLE t (id int PRIMARY KEY, a timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP)")
    before = shape(described(db, "t"), "a")
    db.execute("INSERT INTO t VALUES (1, '2020-02-02')")
    register(db, "next", "t", "id", "b")
    do("migrate").expect(0)
    db.execute("INSERT INTO t (id, a) VALUES (2, '2020-02-02')", "INSERT INTO t (id, b) VALUES (3, '2020-02-02')")
    do("new", "--contract").expect(0)
    do("migrate", "--session-sql", "SET sql_mode = ''").expect(0)
    assert db.column("SELECT year(b) FROM t") == [2020] * 3
    assert shape(described(db, "t"), "b") == before


def test_the_old_name_can_be_given_to_a_new_column(db, folder, do):
    expand(do, folder, "CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t VALUES (1, 7)")
    contract(do)
    folder.write({"2.0.0.sql": "ALTER TABLE t ADD COLUMN a int", "3.0.0.sql": "CREATE UNIQUE INDEX one_b ON t (b)"})
    do("migrate").expect(0)
    assert do("backfill", "status", "--json").expect(0).json["backfills"][0]["state"] == "closed"
    assert "cannot run again" in do("backfill", "run", "--restart").expect(2).stderr
    do("status", "--check").expect(0)
    assert db.rows("SELECT a, b FROM t") == [(None, 7)]


@pytest.mark.on("sqlite")
def test_the_files_fit_a_table_that_was_created_with_other_line_ends(db, folder, do, make_db):
    schema = "CREATE TABLE t (\n  id int PRIMARY KEY,\n  a int NOT NULL,\n  extra int NOT NULL DEFAULT 0\n)"
    db.execute(schema)
    do("new", "--rename", "t.a:b").expect(0)
    other = make_db("sqlite")
    other.execute(schema.replace("\n  ", "\r\n    "), "INSERT INTO t (id, a) VALUES (1, 7)")
    contract(commands(other.url, folder))
    assert other.rows("SELECT name FROM pragma_table_info('t') WHERE \"notnull\"") == [("b",), ("extra",)]


@pytest.mark.on("sqlite")
def test_a_write_through_the_new_name_replaces_no_row_that_only_the_old_value_collides_with(db, folder, do):
    rows = "INSERT INTO t VALUES (1, 7, 1), (2, 7, 2)"
    expand(do, folder, f"CREATE TABLE t (id int PRIMARY KEY, a int, c int, UNIQUE (a, c)); {rows}")
    do("migrate").expect(0)
    with pytest.raises(Exception, match="apart from the other columns"):
        db.execute("UPDATE OR REPLACE t SET b = 8, c = 2 WHERE id = 1")
    db.execute("UPDATE OR REPLACE t SET b = 8, c = 3 WHERE id = 1")
    assert db.rows("SELECT id, a, b, c FROM t ORDER BY id") == [(1, 8, 8, 3), (2, 7, 7, 2)]


def test_a_later_rename_does_not_undo_the_backfill_of_an_earlier_one(db, folder, do):
    expand(
        do,
        folder,
        f"CREATE TABLE t (id int PRIMARY KEY, a int, c int, edits int DEFAULT 0, at date); {STAMP[db.family]}",
    )
    insert(db, "t (id, a, c)", (f"{n}, 1, 2" for n in range(1100)))
    do("migrate").expect(3)
    if db.kind == "sqlite":
        assert "adapted to another rename" in do("new", "--rename", "t.c:d").expect(1).stderr
        return
    do("new", "--rename", "t.c:d").expect(0)
    # The first backfill holds the second rename, whose own backfill then runs beside both pairs of triggers.
    for _ in range(2):
        do("migrate").expect(3)
        do("backfill", "run").expect(0)
    assert db.rows("SELECT DISTINCT b, d, edits FROM t") == [(1, 2, 0)]


@pytest.mark.on("postgres")
def test_the_trigger_works_under_any_search_path(db, folder, do):
    expand(
        do, folder, "CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE TABLE t (id int PRIMARY KEY, a mood DEFAULT 'ok')"
    )
    register(db, "old", "t", "id", "a")
    do("migrate").expect(0)
    assert db.rows("SET search_path = ''", "INSERT INTO public.t (id, a) VALUES (1, 'sad') RETURNING b") == [("sad",)]


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("definition", ["UNIQUE", "NOT NULL UNIQUE"])
def test_a_contraction_that_stopped_after_its_drop_resumes_while_apps_are_registered(db, folder, do, definition):
    expand(do, folder, f"CREATE TABLE t (id int PRIMARY KEY, a int {definition}); INSERT INTO t VALUES (1, 7)")
    do("migrate").expect(0)
    register(db, "next", "t", "id", "b")
    do("new", "--contract").expect(0)
    last = next(folder.path.glob("*contract.sql"))
    last.write_text(last.read_text() + "SELECT * FROM not_yet;")
    do("migrate").expect(1)
    db.execute("CREATE TABLE not_yet (id int)")
    do("migrate", "--resume").expect(0)
    assert db.rows("SELECT * FROM t") == [(1, 7)]


def test_names_that_need_quotes_and_the_servers_own_client(db, folder, do):
    quote = "`{}`".format if db.family == "mysql" else '"{}"'.format
    table, old, new = quote("Order"), quote("group"), quote("It's 100%?")
    expand(do, folder, f"CREATE TABLE {table} (id int PRIMARY KEY, {old} int NOT NULL UNIQUE)", f"{table}.{old}:{new}")
    db.execute(f"INSERT INTO {table} VALUES (1, 7)")
    db.load(next(folder.path.glob("*expand.sql")))
    do("baseline", "1.1.0", "--unchecked").expect(0)
    contract(do)
    assert db.rows(f"SELECT {new} FROM {table}") == [(7,)]


def test_what_cannot_be_carried_over_is_refused_by_name(db, folder, do):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, a int UNIQUE, twice int GENERATED ALWAYS AS (a * 2) STORED)",
        "CREATE TABLE u (id int PRIMARY KEY, t_a int, CONSTRAINT points FOREIGN KEY (t_a) REFERENCES t (a))",
        "CREATE VIEW report AS SELECT a FROM t",
    )
    refusal = do("new", "--rename", "t.a:b").expect(1).stderr
    assert all(words in refusal for words in ("column twice", "of u refers to it", "view report"))
    assert "part of the key" in do("new", "--rename", "t.id:key").expect(1).stderr
    for request in ("t.a", "t.nope:b", "nope.a:b", "t.a:id", "a:b", "t.a:" + "b" * 64):
        do("new", "--rename", request).expect(2)
    do("new", "--contract").expect(2)
    assert not list(folder.path.iterdir())


@pytest.mark.on("postgres")
def test_a_column_that_a_trigger_is_given_by_name_is_refused(db, do):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, a text, c text, v tsvector)",
        "CREATE TRIGGER search BEFORE INSERT ON t FOR EACH ROW "
        "EXECUTE FUNCTION tsvector_update_trigger(v, 'pg_catalog.english', a)",
    )
    assert "trigger search uses it" in do("new", "--rename", "t.a:b").expect(1).stderr
    do("new", "--rename", "t.c:d").expect(0)


@pytest.mark.on("mysql")
def test_a_table_in_which_another_default_reads_a_column_is_refused(db, do):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a int, c int, next int DEFAULT (c + 1))")
    assert "the default of next reads another column" in do("new", "--rename", "t.a:b").expect(1).stderr


def test_two_renames_of_one_table_overlap(db, folder, do):
    schema = "CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, c int NOT NULL, e int); CREATE INDEX pair ON t (a, e)"
    expand(do, folder, schema + "; INSERT INTO t VALUES (1, 2, 3, 4)")
    assert "is pending" in do("new", "--rename", "t.c:d").expect(2).stderr
    do("migrate").expect(0)
    assert "pair is part of another rename" in do("new", "--rename", "t.e:f").expect(1).stderr
    do("new", "--rename", "t.c:d").expect(0)
    do("migrate").expect(0)
    db.execute("INSERT INTO t (id, b, c) VALUES (2, 4, 5)")
    assert "say which" in do("new", "--contract").expect(2).stderr
    for column in ("t.a", "t.c"):
        do("new", "--contract", column).expect(0)
        do("migrate").expect(0)
        db.execute("UPDATE t SET e = 9")
    assert db.rows("SELECT id, b, d FROM t ORDER BY id") == [(1, 2, 3), (2, 4, 5)]
    assert [(i.name, i.columns) for i in described(db, "t").indexes if not i.unique] == [("pair", ("b", "e"))]
