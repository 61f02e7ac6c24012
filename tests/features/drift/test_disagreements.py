import pytest

from sqlmigrate_runner.features.apps.footprint import Footprint, MappedColumn, MappedTable
from sqlmigrate_runner.features.apps.table import Release
from sqlmigrate_runner.features.drift.apps import disagreements
from sqlmigrate_runner.schema.catalog import FOREIGN_KEY, Catalog, Column, Constraint, Table

NAIVE, ZONED = "timestamp without time zone", "timestamp with time zone"
DJANGO_CASCADE = {"references": "p", "on_delete": "cascade", "emulated": True}
PLAIN_KEY = {"references": "p", "on_delete": "no action"}


def topics(type, on_delete, models, apps=("a", "b")):
    keys = (Constraint("k", FOREIGN_KEY, ("c",), on_delete=on_delete),) if on_delete else ()
    catalog = Catalog("s", (Table("s", "t", columns=(Column("c", type),), constraints=keys),))
    releases = [
        Release(app, str(n), (Footprint((MappedTable("t", (MappedColumn("c", **model),)),)),))
        for n, (app, model) in enumerate(zip(apps, models, strict=False))
    ]
    return [each.topic for each in disagreements(releases, catalog)]


@pytest.mark.parametrize(
    ("type", "on_delete", "models", "topic"),
    [
        ("numeric(10,2)", None, [{"precision": 10, "scale": 4}], "decimal"),
        ("double", None, [{"precision": 10, "scale": 2}], "decimal"),
        ("numeric", None, [{"precision": 10, "scale": 4}, {"precision": 10, "scale": 2}], "decimal"),
        ("numeric(12,2)", None, [{"precision": 10, "scale": 2}], None),
        ("character varying(20)", None, [{"length": 50}], "length"),
        ("text", None, [{"length": 20}, {"length": 50}], "length"),
        ("varchar(80)", None, [{"length": 50}, {}], None),
        (NAIVE, None, [{"aware": True, "type": ZONED}], "time-zone"),
        ("datetime", None, [{"aware": True}, {"aware": False}], "time-zone"),
        (ZONED, None, [{"aware": False, "type": ZONED}], None),
        ("int", "no action", [{"references": "p", "on_delete": "cascade"}], "on-delete"),
        ("int", "cascade", [{"references": "p", "on_delete": "restrict", "emulated": True}], "on-delete"),
        ("int", None, [DJANGO_CASCADE, PLAIN_KEY], "on-delete"),
        ("int", "no action", [DJANGO_CASCADE, PLAIN_KEY], None),
        ("int", "cascade", [DJANGO_CASCADE, PLAIN_KEY], None),
        ("int", None, [{"version": True}, {}], "version"),
        ("int", None, [{"version": True}, {"version": True}], None),
    ],
)
def test_reports_what_fails_silently_and_nothing_else(type, on_delete, models, topic):
    assert topics(type, on_delete, models) == [topic] * bool(topic)


def test_releases_of_one_app_may_differ():
    assert topics("varchar(50)", None, [{"length": 20}, {"length": 50}], apps=("a", "a")) == []
