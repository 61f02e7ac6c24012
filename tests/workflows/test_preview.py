import sqlite3

from sqlmigrate_runner import Migrator
from sqlmigrate_runner.scripts.text import CHUNK


def test_a_password_is_masked_wherever_the_text_is_cut(folder):
    statement = "\nCREATE ROLE app PASSWORD 'hunter2';\n"
    for cut in range(len(statement)):
        text = "-" * (CHUNK - cut) + statement
        pieces = Migrator(sqlite3.connect(":memory:"), folder.numbered(text)).preview()
        assert "".join(piece for _, piece in pieces)[-99:] == text.replace("hunter2", "*******")[-99:]
