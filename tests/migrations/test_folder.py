import hashlib

import pytest

from sqlmigrate_runner import FileError
from sqlmigrate_runner.migrations import text
from sqlmigrate_runner.migrations.folder import Folder


def read(folder, encoding="utf-8-sig"):
    return Folder.read(str(folder), encoding)


def text_of(folder, content):
    [script] = read(folder.numbered(content)).versioned.values()
    return "".join(script.chunks())


def checksum(folder, content, encoding="utf-8-sig"):
    [script] = read(folder.numbered(content), encoding).versioned.values()
    return script.checksum


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        (b"abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        (b"\xef\xbb\xbfabc\r\n", "edeaaff3f1774ad2888673770c6d64097e391bc362d7d6fb34982ddf0efd18cb"),
    ],
)
def test_checksum_vectors(folder, content, expected):
    assert checksum(folder, content) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("chunk", [3, 4, 5, 1000])
def test_the_checksum_is_of_the_text_however_it_is_saved_and_read(folder, monkeypatch, encoding, chunk):
    monkeypatch.setattr(text, "CHUNK", chunk)
    saved = "SELECT 'Zoë\r';\r\n\r\nSELECT 2;\r".encode(encoding)
    assert checksum(folder, saved, encoding) == hashlib.sha256("SELECT 'Zoë\r';\n\nSELECT 2;\r".encode()).hexdigest()


def test_bad_bytes_are_named_by_line_however_far_in(folder):
    with pytest.raises(FileError, match=r"(?s)1.0.0.sql:50001: this is not UTF-8.*--hex-blob"):
        text_of(folder, b"SELECT 1;\n" * 50_000 + b"SELECT '\xeb';\n")


def test_a_file_that_ends_within_a_byte_order_mark_is_not_taken_for_empty(folder):
    with pytest.raises(FileError, match="not UTF-8"):
        text_of(folder, b"SELECT 1;\xef\xbb")


def test_only_visible_sql_files_count(folder):
    names = ["1.10.0_b.sql", "V1.2__a.SQL", ".2.0.0.sql", "README.md", "3.0.0.sql.bak", "later/drop.sql", "_old/4.sql"]
    found = read(folder.write(dict.fromkeys([*names, "repeatable/views/b.sql", "repeatable/a.sql"], "")))
    assert [script.name for script in found.versioned.values()] == ["V1.2__a.SQL", "1.10.0_b.sql"]
    assert [script.name for script in found.repeatable] == ["repeatable/a.sql", "repeatable/views/b.sql"]


def test_every_bad_name_is_listed(folder):
    names = ["1.sql", "1.0.0_again.sql", "notes.sql", "2_x.down.sql", "U3__x.sql", "R__view.sql"]
    with pytest.raises(FileError) as caught:
        read(folder.write(dict.fromkeys(names, "")))
    assert all(name in str(caught.value) for name in names)
    assert "import" in str(caught.value)


def test_versioned_files_in_sub_folders_are_not_skipped(folder):
    with pytest.raises(FileError, match=r"2024_users/up\.sql is in a sub-folder"):
        read(folder.write({"1.sql": "", "2024_users/up.sql": ""}))


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(FileError, match="nowhere"):
        read(tmp_path / "nowhere")
