"""Which files that nothing imports keep a footprint unknown."""

import pytest

from django_sqlmigrate_runner.footprint import _SIGN
from flask_sqlmigrate_runner.footprint import _shows_model
from sqlmigrate_runner.hosting.sources import Sources

DJANGO, FLASK = _SIGN.search, _shows_model
ABSTRACT = "class Stamped(models.Model):\n    at = models.DateTimeField()\n    class Meta:\n        abstract = True\n"
MIXIN = "class Soft:\n    gone = db.Column(db.Boolean)\n"


@pytest.mark.parametrize(
    ("sign", "text", "complete"),
    [
        (DJANGO, ABSTRACT, True),
        (DJANGO, "class Out(CamelModel):\n    name: str\n", True),
        (DJANGO, "class Command(Base):\n    def handle(self):\n        money = models.DecimalField()\n", True),
        (DJANGO, ABSTRACT + "class Note(Stamped):\n    pass\n", False),
        (DJANGO, ABSTRACT.replace("True", "False"), False),
        (DJANGO, "class Note(StampedModel):\n    id: int\n    text = TextField()\n", False),
        (DJANGO, "def make():\n    class Note(models.Model):\n        pass\n", False),
        (DJANGO, "def make():\n    text = models.TextField()\n    return type('Note', BASES, locals())\n", False),
        (FLASK, MIXIN, True),
        (FLASK, "class Base(db.Model):\n    __abstract__ = True\n", True),
        (FLASK, "'Uses __tablename__.'\n# As db.Column(x).\ndef name(model):\n    return model.__tablename__\n", True),
        (FLASK, MIXIN + "class Note(Soft, Base):\n    pass\n", False),
        (FLASK, "class Models:\n    class Note(db.Model):\n        pass\n", False),
        (DJANGO, "import models\n" + ABSTRACT, True),
        (DJANGO, "import models\n" + ABSTRACT + "class Note(models.Model):\n    pass\n", False),
        (FLASK, "@registry.mapped\n" + MIXIN, False),
        (FLASK, "class Note(Base):\n    id: Mapped[int]\n", False),
        (FLASK, "class Note(SQLModel, table=True):\n    id: int\n", False),
        (FLASK, "def build():\n    return Table('notes', meta, Column('id'))\n", False),
        (FLASK, "def widen():\n    Note.text = db.Column(db.Text)\n", False),
        (FLASK, "class Note(db.Model)\n", False),
    ],
)
def test_only_a_file_that_may_define_a_table_has_to_be_imported(tmp_path, sign, text, complete):
    (tmp_path / "module.py").write_text(text)
    sources = Sources([str(tmp_path)], sign)
    assert sources.files and sources.is_complete() == complete
