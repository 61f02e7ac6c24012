"""A flag that is given twice counts twice, or is refused."""

import pytest

from sqlmigrate_runner import UsageError
from sqlmigrate_runner.commands.context import FrontEnd
from sqlmigrate_runner.commands.parsing import _parser, command_names, parse
from tests.support.project import shell

FRONT = FrontEnd("runner", "database", "", None, "migrate")
NEEDED = {"backfill": ["run"], "import": ["from"], "lock": ["true"], "repair": ["1"]}


@pytest.mark.parametrize("command", command_names())
def test_no_value_of_any_flag_is_dropped(command):
    for action in _parser(FRONT, command).flags().values():
        if action.nargs == 0:
            continue
        flag, values = action.option_strings[0], list(action.choices or ["1", "2"])[:2]
        words = [command, *NEEDED.get(command, ()), flag, values[0], flag, values[1]]
        try:
            assert getattr(parse(FRONT, words, {})[1], action.dest) == values, flag
        except UsageError as error:
            assert f"{flag} is given more than once" in str(error)


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("--database a status --database=b", {}),
        ("--out-of-order --no-out-of-order", {}),
        ("--dir a", {"dir": "b"}),
        ("--to 1", {"to": "2"}),
        ("", {"to": ["1", "2"]}),
    ],
)
def test_values_that_disagree_are_refused_however_they_are_given(words, keywords):
    with pytest.raises(UsageError, match="more than once"):
        parse(FRONT, words.split(), keywords)


def test_the_same_value_may_be_given_again_and_a_keyword_may_be_a_list():
    assert parse(FRONT, ["--dir", "a", "--dir=a"], {"dir": "a"})[1].dir == "a"
    assert parse(FRONT, ["apps", "retire", "shop"], {"release": [1, 2]})[1].releases == ["1", "2"]


def test_a_placeholder_has_one_value(tmp_path):
    words = ["import", tmp_path, "--dir", tmp_path / "new", "--placeholder", "a=1", "--placeholder", "a=2"]
    assert "more than once" in shell(*words).expect(2).stderr


@pytest.mark.on("sqlite")
def test_retire_takes_every_release_or_none(cli):
    for release in "123":
        cli("apps", "register", "shop", "--release", release).expect(0)
    cli("apps", "register", "shop", "--release", "4", "--release", "5").expect(2)
    cli("apps", "retire", "shop", "--release", "3", "--release", "typo").expect(2)
    cli("apps", "retire", "shop", "--release", "1", "--release", "2").expect(0)
    releases = cli("apps", "--json").expect(0).json["releases"]
    assert {each["release"]: each["retired"] for each in releases} == {"1": True, "2": True, "3": False}
