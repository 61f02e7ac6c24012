"""A Django app and a Flask app, as real processes on one database."""

from contextlib import ExitStack

import pytest

from tests.support.sites import USERS, DjangoSite, FlaskSite


@pytest.mark.on("postgres", "mariadb")
def test_a_drop_waits_for_both_apps_and_every_rollback_starts(db, folder, tmp_path):
    def shop(release, *columns):
        settings = {"APP": "shop", "RELEASE": release, "ON_STARTUP": "check", "DIR": str(folder)}
        return DjangoSite(tmp_path / f"shop{release}", db, columns, **settings)

    def billing(release, *columns):
        return FlaskSite(
            tmp_path / f"billing{release}", db, columns, APP="billing", RELEASE=release, ON_STARTUP="check"
        )

    def all_start_and_serve(*sites):
        with ExitStack() as stack:
            servers = [stack.enter_context(site.serving(*site.gunicorn)) for site in sites]
            assert [server.get() for server in servers] == ["1"] * len(sites)

    shop1, shop2 = shop(1, "name", "mail"), shop(2, "name", "city")
    billing41, billing42 = billing(41, "mail"), billing(42, "name")
    folder.numbered(f"{USERS}; INSERT INTO users (id) VALUES (1)")
    shop1.runner().expect(0)
    assert "with the tables of its models" in shop1.runner("apps", "register", "shop", "--owner").expect(0).stdout

    with shop1.serving(*shop1.gunicorn) as old_shop, billing41.serving(*billing41.gunicorn) as old_billing:
        assert old_shop.get() == old_billing.get() == "1"
        assert "users.city is missing" in shop2.refused(*shop2.gunicorn)
        folder.write({"2.0.0.sql": "ALTER TABLE users ADD COLUMN city varchar(50)"})
        assert "shop owns this schema" in billing41.runner("migrate", "--dir", folder).expect(1).output
        shop2.runner().expect(0)
        folder.write({"3.0.0.sql": "ALTER TABLE users DROP COLUMN mail"})
        assert "billing, release 41, still maps users.mail" in shop2.runner().expect(3).output
        assert old_shop.get() == old_billing.get() == "1"
    all_start_and_serve(shop1, shop2, billing41, billing42)

    shop2.runner("apps", "retire", "shop", "--except", "2").expect(0)
    held = shop2.runner().expect(3).output
    assert "billing, release 41" in held and "shop, release" not in held
    all_start_and_serve(billing41)

    billing42.runner("apps", "retire", "billing", "--release", "41").expect(0)
    assert "Applied 3.0.0.sql" in shop2.runner().expect(0).stdout
    all_start_and_serve(shop2, billing42)
    assert "users.mail is missing" in billing41.refused(*billing41.gunicorn)
    listed = shop2.runner("apps", "list", "--json").expect(0).json["releases"]
    assert {each["release"] for each in listed if not each["retired"]} == {"2", "42"}
    assert not any(each["everything"] for each in listed)
