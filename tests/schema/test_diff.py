from sqlmigrate_runner.schema.catalog import Catalog, Column, Index, Table
from sqlmigrate_runner.schema.diff import Difference, TableName, diff, lacking, say_missing, tables_of
from sqlmigrate_runner.schema.parts import TABLE, Kind, Part
from sqlmigrate_runner.sql.syntax import Syntax

ID, WIDE_ID, NAME = Column("id", "int"), Column("id", "bigint"), Column("name", "text")
INDEX = Index("i", ("id",), definition="KEY i (id)")


def tables(home, *found):
    return tables_of(Catalog(home, found), home, f"`{home}`")


def test_differences_carry_the_values_of_both_catalogs():
    made = Table("b", "made", columns=(ID, NAME))
    old = tables("a", Table("a", "t", columns=(ID,), indexes=(INDEX,)))
    new = tables("b", Table("b", "t", columns=(WIDE_ID, NAME)), made)
    assert diff(old, new, Syntax()) == [
        Difference(TableName("", "made"), TABLE, None, made),
        Difference(TableName("", "t"), Part(Kind.COLUMN, "id"), ID, WIDE_ID),
        Difference(TableName("", "t"), Part(Kind.INDEX, "i"), INDEX, None),
        Difference(TableName("", "t"), Part(Kind.COLUMN, "name"), None, NAME),
    ]


def test_a_view_matches_its_copy_in_a_database_of_another_name():
    old, new = (tables(home, Table(home, "v", "view", definition=f"select 1 from `{home}`.`t`")) for home in "ab")
    assert diff(old, new, Syntax()) == []


def test_what_a_catalog_lacks_is_found_by_name_in_any_case():
    catalog = Catalog("s", (Table("s", "t", columns=(ID,)),))
    wanted = Table("", "T", columns=(Column("ID", ""), NAME)), Table("other", "t")
    missing = [
        say_missing(each) for table in wanted for each in lacking(table, catalog.table(table.name, table.schema))
    ]
    assert missing == ["the column T.name is missing", "the table other.t is missing"]
