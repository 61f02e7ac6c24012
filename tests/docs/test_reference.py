"""The reference has a row for every command and every setting."""

from pathlib import Path

from sqlmigrate_runner.commands.parsing import command_names
from sqlmigrate_runner.settings import OPTIONS

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"


def test_the_reference_lists_every_command():
    page = (REFERENCE / "commands.md").read_text()
    assert [name for name in command_names() if f"| `{name}" not in page] == []


def test_the_reference_lists_every_setting():
    page = (REFERENCE / "settings.md").read_text()
    assert [name for name in OPTIONS if f"| `{name}` |" not in page] == []
