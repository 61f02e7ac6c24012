"""The project installs, and runs outside its checkout."""

import compileall
import pkgutil
import re
import shutil
import sys
from pathlib import Path

import pytest

from sqlmigrate_runner.commands import verbs
from sqlmigrate_runner.commands.parsing import command_names
from tests.support.project import Folder, run

ROOT = Path(__file__).parents[1]


@pytest.fixture
def clone(tmp_path):
    copy = tmp_path / "clone"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "*.db"))
    return copy


def test_the_readmes_first_command_migrates_the_example(clone):
    command = re.search(r"^python3 .*sqlmigrate-runner migrate .*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    output = run(["sh", "-c", command[0].replace("python3", sys.executable, 1)], cwd=clone).expect(0).stdout
    assert len(re.findall(r"^Applied ", output, re.MULTILINE)) == 3


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_runs_anywhere(clone, tmp_path, form):
    if form == "wheel":
        # The wheel is built from the sdist.
        run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist"], cwd=clone).expect(0)
        [source] = (tmp_path / "dist").glob("*.whl")
    else:
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test"
        run(["sh", "-c", commit], cwd=clone).expect(0)
        source = f"git+{clone.as_uri()}"
    programs = tmp_path / "venv" / "bin"
    run([sys.executable, "-m", "venv", "--without-pip", programs.parent]).expect(0)
    run([sys.executable, "-m", "pip", "--python", programs / "python", "install", source]).expect(0)
    shutil.move(clone / "docs/examples/sql", tmp_path / "sql")
    shutil.rmtree(clone)
    for command in ("migrate", "status", "lint", "drift"):
        run(
            [programs / "sqlmigrate-runner", command, "--url", "sqlite:///app.db", "--dir", "sql"], cwd=tmp_path
        ).expect(0)
    installed = {path.parent.name for path in programs.parent.glob("lib/*/site-packages/*runner/py.typed")}
    assert installed == {"sqlmigrate_runner", "django_sqlmigrate_runner", "flask_sqlmigrate_runner"}


def test_the_list_of_commands_is_complete():
    assert command_names() == [module.name.rstrip("_") for module in pkgutil.iter_modules(verbs.__path__)]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The packages as a zip of their sources, and as a folder with nothing but bytecode."""
    bytecode = tmp_path_factory.mktemp("packed") / "bytecode"
    for package in ROOT.glob("*/*sqlmigrate_runner"):
        shutil.copytree(package, bytecode / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    archive = shutil.make_archive(bytecode.with_name("sources"), "zip", bytecode)
    assert compileall.compile_dir(bytecode, legacy=True, quiet=1, optimize=2)
    for source in bytecode.rglob("*.py"):
        source.unlink()
    return {"zip": archive, "bytecode": str(bytecode)}


@pytest.mark.on("postgres")
@pytest.mark.parametrize("form", ["zip", "bytecode"])
def test_an_install_without_source_files_is_like_any_other(packed, form, db, folder, tmp_path):
    def python(*words):
        return run([sys.executable, *words], {"PYTHONPATH": packed[form]}, cwd=tmp_path)

    def runner(*words):
        return python("-m", "sqlmigrate_runner", *words, "--url", db.url, "--dir", folder)

    Folder(tmp_path / "theirs").write({"V1__a.sql": "CREATE TABLE a (v int);"})
    runner("import", "theirs", "--dialect", "postgres").expect(0)
    runner("migrate").expect(0)
    runner("apps", "register", "shop").expect(0)
    folder.write({"2.sql": "DROP TABLE a;"})
    assert "Held" in runner("migrate").expect(3).stderr
    assert db.tables() == {"a"}
    django = f"""if True:
        import django, django.conf, django.core.management, django_sqlmigrate_runner as package
        print(package.__file__)
        django.conf.settings.configure(
            INSTALLED_APPS=[package.__name__],
            DATABASES={{"default": {db.django}}},
            SQLMIGRATE_RUNNER={{"default": {{"DIR": "sql"}}}},
        )
        django.setup()
        django.core.management.call_command("sqlmigrate_run", "status", json=True)"""
    output = python("-c", django).expect(0).stdout
    assert output.startswith(packed[form]) and "2.sql is held" in output
