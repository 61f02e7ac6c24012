import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqlmigrate_runner.migrations.version import Version


@pytest.mark.parametrize(
    ("stem", "version"),
    [
        ("1.10.0_add_email", "1.10.0"),
        ("2.0.0-rc.1", "2.0.0-rc.1"),
        ("2.0.0-rc.1_fix", "2.0.0-rc.1"),
        ("1.0.0+build.5_x", "1.0.0"),
        ("0007_x", "7.0.0"),
        ("0007_2fa", "7.0.0"),
        ("0007__404_page", "7.0.0"),
        ("1.2.0_2024_cleanup", "1.2.0"),
        ("V1.2__x", "1.2.0"),
        ("001-create-users", "1.0.0"),
        ("3 add users", "3.0.0"),
        ("20240131120000_x.up", "20240131120000.0.0"),
    ],
)
def test_versions_as_people_type_them(stem, version):
    assert str(Version.from_name(stem)) == version


@pytest.mark.parametrize("stem", ["V1_2__x", "2024-01-15_x", "1.2-rc.1", "1.2.3.4", "init", "1x", "1.0.0-a..b", "٣_x"])
def test_unreadable_or_ambiguous_names_are_refused(stem):
    with pytest.raises(ValueError, match=r"\w+"):
        Version.from_name(stem)


def test_order_is_semver():
    names = "1.0.0-2 1.0.0-11 1.0.0-RC 1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-rc 1.0.0 1.2.0 1.10.0".split()
    assert [str(version) for version in sorted(map(Version.parse, reversed(names)))] == names


@given(st.from_regex(r"v?[0-9]{1,4}(\.[0-9]{1,3}\.[0-9]{1,3}(-[a-c0-9]{1,3}(\.[a-c0-9]{1,3})?)?)?", fullmatch=True))
def test_a_recorded_version_reads_back_the_same(text):
    version = Version.parse(text)
    assert Version.parse(str(version)) == version
