import pytest


@pytest.mark.on("postgres", "mariadb", "mysql")
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("CREATE UNIQUE INDEX one_{0} ON t ({0})", "unique indexes one_mail"),
        ("ALTER TABLE t ADD CONSTRAINT long_{0} CHECK (length({0}) > 2)", "checks long_mail"),
        ("ALTER TABLE t {1} {0} {2} varchar(200)", "200"),
    ],
)
def test_a_contraction_waits_for_a_copy_of_what_the_old_column_has_gained(db, folder, do, change, said):
    retype = ("ALTER", "TYPE") if db.kind == "postgres" else ("MODIFY", "")
    folder.numbered("CREATE TABLE t (id int PRIMARY KEY, mail varchar(50))")
    for words in (["migrate"], ["new", "--rename", "t.mail:email"], ["migrate"]):
        do(*words).expect(0)
    if db.kind == "postgres" and "TYPE" in change.format("", *retype):
        # The server itself refuses while the rename's trigger uses the column.
        with pytest.raises(Exception, match="used in a trigger"):
            db.execute(change.format("mail", *retype))
        return
    db.execute(change.format("mail", *retype))
    do("new", "--contract").expect(0)
    for options in (["--dry-run"], []):
        assert said in do("migrate", *options).expect(1).stderr
    db.execute(change.format("email", *retype))
    if said == "200":
        assert "its former type" in do("migrate").expect(1).stderr
        [contraction] = folder.path.glob("*_contract.sql")
        contraction.write_text(contraction.read_text().replace("varchar(50)", "varchar(200)"))
    do("migrate").expect(0)


@pytest.mark.on("postgres")
@pytest.mark.parametrize("change", ["SET DEFAULT 'later'", "DROP DEFAULT"])
def test_a_contraction_waits_for_a_default_that_has_changed(db, folder, do, change):
    folder.numbered("CREATE TABLE t (id int PRIMARY KEY, mail text DEFAULT 'first')")
    for words in (["migrate"], ["new", "--rename", "t.mail:email"], ["migrate"], ["new", "--contract"]):
        do(*words).expect(0)
    db.execute(f"ALTER TABLE t ALTER mail {change}")
    assert "email would not have the default of mail" in do("migrate").expect(1).stderr
    db.execute(f"ALTER TABLE t ALTER email {change}")
    do("migrate").expect(0)
