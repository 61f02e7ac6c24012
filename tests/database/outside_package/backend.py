"""Builds the wheel with the standard library, so that pip needs no network."""

import tomllib
from pathlib import Path
from zipfile import ZipFile


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    entry_points = ""
    for group, entries in tomllib.loads(Path("pyproject.toml").read_text())["project"]["entry-points"].items():
        entry_points += f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
    metadata = {
        "METADATA": "Metadata-Version: 2.1\nName: acme-migrations\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": entry_points,
        "RECORD": "",
    }
    name = "acme_migrations-1-py3-none-any.whl"
    with ZipFile(Path(wheel_directory, name), "w") as wheel:
        for source in Path().glob("acme*/*.py"):
            wheel.write(source)
        for file, text in metadata.items():
            wheel.writestr(f"acme_migrations-1.dist-info/{file}", text)
    return name
