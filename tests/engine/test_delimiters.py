import pytest

from sqlmigrate_runner import Migrator


@pytest.mark.on("mariadb", "mysql")
@pytest.mark.parametrize("delimiter", ["#", "##", "#;", "--", "/*"])
def test_a_delimiter_ends_a_statement_even_where_it_would_start_a_comment(db, folder, delimiter):
    text = f"""CREATE TABLE t (v varchar(9));
DELIMITER {delimiter}
CREATE PROCEDURE p() BEGIN INSERT INTO t VALUES ('{delimiter}'); END{delimiter}
CALL p() {delimiter}
DELIMITER ;
CALL p() # a comment; again
;"""
    Migrator(db.connect(), folder.numbered(text)).migrate()
    assert db.column("SELECT v FROM t") == [delimiter] * 2
