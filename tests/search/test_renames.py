"""SQLMIGRATE_TEST_SEEDS raises the number of random columns that are renamed on each database."""

import os

import pytest

from tests.search.renames import BYTES, FRACTIONS, MOMENTS, NUMBERS, WORDS, Case, Search

MYSQL = ("mariadb", "mysql")
# Columns that random seeds seldom reach, each with the databases and the outcome.
KNOWN = [
    (MYSQL, Case("timestamp NOT NULL DEFAULT '2000-01-01 00:00:00'", MOMENTS), "renamed"),
    (["mariadb"], Case("int NOT NULL DEFAULT (c + 1)", NUMBERS, computed=True), "renamed"),
    (["mysql"], Case("int NOT NULL DEFAULT (c + 1)", NUMBERS, computed=True), "refused"),
    (["sqlite"], Case("numeric NOT NULL DEFAULT '1.50' CHECK (a <> 1.5)", FRACTIONS), "refused"),
    (MYSQL, Case("int NULL DEFAULT (c + 1)", NUMBERS, computed=True), "refused"),
    (MYSQL, Case("varchar(9) NULL DEFAULT '👍'", WORDS), "renamed"),
    (MYSQL, Case("enum('x', 'é') NOT NULL", WORDS, stamped=True), "renamed"),
    (["mariadb"], Case("enum('x', 'é') NOT NULL DEFAULT 'é'", ["'é'"]), "renamed"),
    (MYSQL, Case("enum('👍', 'x') NULL", WORDS), "refused"),
    (MYSQL, Case("varchar(9) CHARACTER SET latin1 NOT NULL", WORDS), "renamed"),
    (MYSQL, Case("varbinary(4) NOT NULL DEFAULT x'00ff27'", BYTES), "renamed"),
    (MYSQL, Case("float NOT NULL DEFAULT 1.2345678", FRACTIONS), "refused"),
    (MYSQL, Case("float NOT NULL DEFAULT 0.1", FRACTIONS), "renamed"),
    (
        ["postgres"],
        Case("int NOT NULL DEFAULT current_setting('search.tenant')::int", NUMBERS, computed=True),
        "renamed",
    ),
    (["sqlite"], Case("int NULL CHECK (a > 1)", NUMBERS), "renamed"),
    (["sqlite"], Case("int NOT NULL", NUMBERS, unique="a, c", counts_edits=True), "renamed"),
    (["sqlite"], Case("int NULL DEFAULT true", NUMBERS, counts_edits=True), "renamed"),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLMIGRATE_TEST_SEEDS", "3"))))
def test_a_table_under_a_rename_equals_its_twin(db, folder, seed):
    search = Search(db, folder, seed)
    assert search.run() == "invalid" or search.writes


@pytest.mark.parametrize(
    ("server", "case", "outcome"),
    [
        pytest.param(kind, case, outcome, id=f"{kind}-{case.definition}")
        for kinds, case, outcome in KNOWN
        for kind in kinds
    ],
)
def test_an_awkward_column_is_renamed_unchanged_or_refused(make_db, folder, server, case, outcome):
    assert Search(make_db(server), folder, 0, case).run() == outcome
