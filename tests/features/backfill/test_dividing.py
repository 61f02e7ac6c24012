"""A statement runs in batches only if that gives what it gives in one go."""

import pytest

from tests.features.backfill.support import commands, counters

ROWS = 1100
TABLES = ("t", "p", "o", "l", "kids")
BATCH = "FROM t WHERE {batch}"
ADDS_UP = "ON CONFLICT (id) DO UPDATE SET v = o.v + excluded.v"
REFUSED = {
    f"UPDATE t SET w = r FROM (SELECT id, row_number() OVER () r {BATCH}) s WHERE s.id = t.id": "window",
    f"INSERT INTO o SELECT g, count(*) {BATCH} GROUP BY 1 ON CONFLICT DO NOTHING": "groups",
    f"INSERT INTO l SELECT coalesce(count(*), 0) {BATCH}": "groups",
    f"INSERT INTO l SELECT DISTINCT g {BATCH}": "DISTINCT",
    f"INSERT INTO l SELECT g {BATCH} UNION SELECT g + 1 {BATCH}": "UNION",
    f"INSERT INTO l SELECT g {BATCH} AND g > 0 EXCEPT SELECT 1": "EXCEPT",
    f"INSERT INTO o SELECT DISTINCT ON (g) g, id {BATCH} ORDER BY g, id DESC ON CONFLICT DO NOTHING": "DISTINCT ON",
    f"INSERT INTO o SELECT g, id {BATCH} ORDER BY v DESC ON CONFLICT DO NOTHING": "ORDER BY",
    f"INSERT INTO l SELECT id FROM p WHERE id IN (SELECT g {BATCH})": "once for each batch",
    "INSERT INTO l SELECT id FROM p WHERE EXISTS (SELECT FROM t WHERE t.g = p.id AND {batch})": "once for each batch",
    f"UPDATE p SET n = n + 1 WHERE id IN (SELECT g {BATCH})": "changed twice",
    f"INSERT INTO o SELECT g, count(DISTINCT v) {BATCH} GROUP BY g {ADDS_UP}": "groups",
    f"INSERT INTO l SELECT v {BATCH} ORDER BY g, id": "ORDER BY",
    f"INSERT INTO o SELECT id + (SELECT coalesce(max(id), 0) FROM o), v {BATCH}": "earlier batches",
    f"UPDATE p SET n = (SELECT count(*) {BATCH} AND g = p.id) WHERE id IN (SELECT g {BATCH})": "one batch alone",
    "UPDATE t SET v = (SELECT max(x.v) + 1 FROM t x) WHERE {batch}": "earlier batches",
    "UPDATE t SET v = (SELECT sum(x.v) FROM t x WHERE x.g = t.id) WHERE {batch}": "earlier batches",
    "UPDATE t SET v = x.v + 1 FROM t x WHERE x.id = t.g AND {batch}": "earlier batches",
    "UPDATE t SET w = 1 WHERE g NOT IN (SELECT g FROM t x WHERE w = 1) AND {batch}": "earlier batches",
    "UPDATE t SET v = (SELECT min(m) FROM renamed) WHERE {batch}": "renamed would read",
    "UPDATE t SET v = greatest_v() + 1 WHERE {batch}": "greatest_v would read",
    "DELETE FROM t WHERE id < (SELECT avg(id) FROM t x) AND {batch}": "earlier batches",
    f"INSERT INTO o SELECT id, g {BATCH} AND NOT EXISTS (SELECT FROM o WHERE o.v = t.g)": "earlier batches",
}
ACCEPTED = [
    f"INSERT INTO o SELECT g, count(*) {BATCH} GROUP BY g {ADDS_UP}",
    f"UPDATE p SET n = n + s.c FROM (SELECT g, count(*) c {BATCH} GROUP BY g) s WHERE s.g = p.id",
    "INSERT INTO o SELECT t.id, count(k.v) FROM t JOIN kids k ON k.parent = t.id WHERE {batch} GROUP BY t.id",
    f"INSERT INTO o SELECT DISTINCT g, 0 {BATCH} ON CONFLICT DO NOTHING",
    f"INSERT INTO l SELECT DISTINCT g {BATCH} AND NOT EXISTS (SELECT FROM l WHERE l.v = t.g)",
    f"INSERT INTO l SELECT g {BATCH} UNION ALL SELECT v {BATCH}",
    f"INSERT INTO o SELECT id, g {BATCH} AND NOT EXISTS (SELECT FROM o WHERE o.id = t.id) ORDER BY id",
    f"INSERT INTO o SELECT id, g {BATCH} AND id NOT IN (SELECT id FROM o)",
    "INSERT INTO o SELECT t.id, t.g FROM t LEFT JOIN o ON o.id = t.id WHERE o.id IS NULL AND {batch}",
    "UPDATE t SET w = (SELECT count(*) FROM t x WHERE x.g = t.g AND x.id < 60) WHERE {batch}",
    "UPDATE t SET w = x.v FROM t x WHERE x.id = t.g AND {batch}",
    "UPDATE t SET w = (SELECT sum(k.v) FROM kids k WHERE k.parent = t.id) WHERE {batch}",
    f"UPDATE t SET v = s.v FROM (SELECT id, v * 2 AS v {BATCH}) s WHERE s.id = t.id",
    f"UPDATE t SET v = v + 1 WHERE id IN (SELECT id {BATCH} AND g = 1)",
    f"UPDATE p SET n = 1 WHERE id IN (SELECT g {BATCH})",
    f"WITH gone AS (DELETE {BATCH} AND g = 1 RETURNING id, v) INSERT INTO o SELECT * FROM gone",
    f"WITH b AS (SELECT id {BATCH} AND g = 1) DELETE FROM t USING b WHERE t.id = b.id",
    f"INSERT INTO l SELECT v FROM kids WHERE parent IN (SELECT id {BATCH});\n"
    f"DELETE FROM kids WHERE parent IN (SELECT id {BATCH});\nDELETE {BATCH}",
    f"INSERT INTO o SELECT id, v {BATCH} AND g = 1;\nDELETE {BATCH} AND id IN (SELECT id FROM o)",
]
pytestmark = pytest.mark.on("postgres")


def build(db):
    db.execute(
        f"CREATE TABLE t AS SELECT id, id % 50 AS g, id AS v, 0::bigint AS w FROM generate_series(1, {ROWS}) id",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "CREATE TABLE kids AS SELECT id / 2 AS parent, v FROM t; CREATE INDEX ON kids (parent)",
        "CREATE TABLE p AS SELECT DISTINCT g AS id, 0::bigint AS n FROM t",
        "CREATE TABLE o (id int PRIMARY KEY, v bigint); CREATE TABLE l (v int)",
        "CREATE VIEW renamed AS SELECT v AS m FROM t",
        "CREATE FUNCTION greatest_v() RETURNS int LANGUAGE sql AS 'SELECT max(v) FROM t'",
    )
    return db


def test_a_statement_that_batches_would_change_is_refused(db, folder, do):
    build(db)
    for statement, cause in REFUSED.items():
        folder.numbered(f"-- sqlmigrate:backfill table=t\n{statement}")
        done = do("migrate")
        assert done.returncode == 1 and cause in done.stderr.partition("\n")[0], (statement, done.output)


@pytest.mark.parametrize("statement", ACCEPTED)
def test_a_statement_that_passes_gives_what_it_gives_in_one_go(db, folder, statement):
    def contents(connection):
        return [sorted(connection.execute(f"SELECT * FROM {table}").fetchall()) for table in TABLES]

    connection = build(db).connect(autocommit=False)
    connection.execute(statement.replace("{batch}", "true"))
    expected = contents(connection)
    connection.rollback()
    do = commands(db.url, folder.numbered(f"-- sqlmigrate:backfill table=t\n{statement}"))
    assert "Queued" in do("migrate").expect(0).stderr
    do("backfill", "run").expect(0)
    assert contents(connection) == expected


@pytest.mark.on("mariadb")
def test_numbering_by_a_variable_is_refused(db, folder, do):
    counters(db)
    folder.numbered(
        "-- sqlmigrate:backfill table=counters\nSET @n = 0; UPDATE counters SET m = @n := @n + 1 WHERE {batch}"
    )
    assert "variable" in do("migrate").expect(1).stderr


@pytest.mark.parametrize(
    "keys",
    [
        "ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t ON DELETE CASCADE",
        "ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t ON DELETE SET NULL",
        "ALTER TABLE l ADD u int REFERENCES t ON DELETE CASCADE, ADD FOREIGN KEY (v) REFERENCES t ON DELETE CASCADE",
    ],
)
def test_a_move_whose_delete_cascades_to_another_batch_is_refused(db, folder, do, keys):
    build(db).execute(keys)
    heading = "-- sqlmigrate:backfill table=t\n"
    copy = "INSERT INTO kids SELECT t.id, l.v FROM t LEFT JOIN l ON l.v = t.id WHERE {batch};\n"
    folder.numbered(f"{heading}{copy}DELETE {BATCH}")
    assert "through a foreign key" in do("migrate").expect(1).stderr
    folder.numbered(heading + copy, f"{heading}DELETE {BATCH}")
    do("migrate").expect(0)
    do("backfill", "run").expect(0)
    assert db.rows("SELECT (SELECT count(*) FROM t), count(*) FROM kids") == [(0, 2 * ROWS)]
