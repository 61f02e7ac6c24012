"""Release 0.1.0 itself, from the repository's history, to run as a process beside the code under test."""

import atexit
import functools
import io
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from .servers import Missing

COMMIT = "ed5bd4d"
_FOLDERS = ("core", "django_ext", "flask_ext")


@functools.cache
def search_path():
    """A PYTHONPATH under which the packages are that release's."""
    command = ["git", "archive", "--format=zip", COMMIT, *_FOLDERS]
    try:
        archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise Missing(f"git, or the commit {COMMIT}, is not at hand") from None
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(root)
    return os.pathsep.join(str(root / folder) for folder in _FOLDERS)
