"""The marks that each tool leaves in code, configuration and scripts."""

# A table reads best with one row to a line.
# ruff: noqa: E501

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from . import tables
from .files import File
from .found import IN_CODE, OURS, Evidence
from .kinds import CODE, CONFIG, DOTNET, JVM, PROJECTS, PYTHON, SCRIPTS

MIGRATION = "migration"
_CALLS_SHOWN = 20
_ON = r"""ON_STARTUP["'\]]*\s*[:=,]\s*"""


@dataclass(frozen=True)
class Sign:
    """`needle`, in lower case, spares most files the pattern. A sign that `runs` the tool may do so at start-up."""

    tool: str
    kinds: frozenset[str]
    needle: str
    pattern: str
    what: str
    runs: bool = False
    at_startup: bool | None = None
    is_command: bool = False


def _call(tool: str, kinds: frozenset[str], needle: str, pattern: str, what: str) -> Sign:
    return Sign(tool, kinds, needle, pattern, what, runs=True)


def _command(tool: str, needle: str, pattern: str, shown: str) -> Sign:
    # The words of a command may also be the items of a list, as in a Dockerfile or YAML, or go on in the next line.
    pattern = pattern.replace(" ", r"""(?:[ \t"',]|\\\r?\n|\r?\n[ \t]*+- )++""")
    return Sign(tool, SCRIPTS | PYTHON, needle, pattern, f"runs `{shown}`", runs=True, is_command=True)


_OPTIONS = r"(?: [^\s]+){0,8}? "
SIGNS = (
    Sign(OURS, PYTHON | CONFIG, "on_startup", rf"""(?i){_ON}["']?migrate\b(?!\()""", "ON_STARTUP is migrate", at_startup=True),
    Sign(OURS, PYTHON | CONFIG, "on_startup", rf"""{_ON}["']?check\b""", "ON_STARTUP is check", at_startup=False),
    Sign(OURS, PYTHON, "sqlmigrate_runner", rf"{_ON}[\w.]+[(\[]", "ON_STARTUP is decided at run time"),
    _call(OURS, PYTHON, "sqlmigrate_runner", r"(?<!class )\bMigrator\(", "uses Migrator"),
    _command(OURS, "sqlmigrate", r"\bsqlmigrate[-_]runner(?: --[^\s]+(?: [^\s]+)?){0,4}? migrate\b|\bsqlmigrate_run(?: migrate\b| --|\s*(?:$|[&;]))", "migrate"),
    _command(OURS, "db-runner", r"\bdb-runner migrate\b", "flask db-runner migrate"),
    Sign("django", PYTHON, "migrations.migration", r"^class Migration\(migrations\.Migration\)", MIGRATION),
    Sign("django", PYTHON, "installed_apps", r"""["']django\.contrib\.(?:auth|contenttypes|sessions)["']""", "installs Django's own apps"),
    _call("django", PYTHON, "call_command", r"""\bcall_command\(\s*["']migrate["']""", "calls migrate"),
    _command("django", "migrate", r"(?:manage\.py|django-admin|-m django) migrate\b", "manage.py migrate"),
    Sign("alembic", PYTHON, "down_revision", r"^down_revision\b", MIGRATION),
    Sign("alembic", CONFIG, "alembic]", r"^\[(?:tool\.)?alembic\]", "configuration"),
    _call("alembic", PYTHON, "alembic", r"\bcommand\.upgrade\(", "calls upgrade()"),
    _call("alembic", PYTHON, "alembic.command import", r"(?<!def )(?<![\w.])upgrade\(", "calls upgrade()"),
    _call("alembic", PYTHON, "flask_migrate", r"(?<!def )(?<!command\.)\bupgrade\(", "calls upgrade()"),
    _command("alembic", "upgrade", rf"\b(?:alembic|flask(?: [^\s]+){{0,4}}? db){_OPTIONS}upgrade\b", "alembic upgrade"),
    _call("create_all", PYTHON, "create_all", r"\.create_all\b(?=\s*[(),])", "calls create_all()"),
    _call("create_all", PYTHON, "drop_all", r"\b(?:db|metadata)\.drop_all\b(?=\s*[(),])", "calls drop_all()"),
    _call("create_all", PYTHON, "__table__.", r"\.__table__\.(?:create|drop)\(", "creates or drops a model's table"),
    _call(IN_CODE, PYTHON, "schema_editor(", r"\.schema_editor\(", "uses Django's schema editor"),
    Sign("flyway", CONFIG | PROJECTS, "flyway", r"^\[flyway\]|\bflyway\.(?:url|locations)\b|^[ \t]*flyway:\s*$", "configuration"),
    _call("flyway", JVM, "flyway", r"\bFlyway\s*\.configure\(|\bnew Flyway\(|(?i:flyway)\w*\.migrate\(", "calls Flyway"),
    Sign("flyway", JVM, "flywaydb", r"\b(?:extends|implements|:) (?:Base)?JavaMigration\b", MIGRATION),
    Sign("flyway", PROJECTS, "spring", r"\b(?:flyway-core|starter-flyway)\b", "Spring Boot runs it", at_startup=True),
    _command("flyway", "flyway", rf"\bflyway{_OPTIONS}migrate\b|\bflyway:migrate\b|\bflywayMigrate\b|flyway/flyway\b", "flyway migrate"),
    _call("golang-migrate", CODE, "golang-migrate", r"\bmigrate\.New\w*\(", "calls golang-migrate"),
    _command("golang-migrate", "migrate", r"\bmigrate --?(?:path|source)\b|\bmigrate --?database\b.* up\b|\bmigrate/migrate\b", "migrate up"),
    _command("dbmate", "dbmate", rf"\bdbmate{_OPTIONS}(?:up|migrate)\b|amacneil/dbmate\b", "dbmate up"),
    _call("goose", CODE, "pressly/goose", r"\bgoose\.(?:Up\w*|Run\w*|NewProvider)\(", "calls goose"),
    Sign("goose", CODE, "pressly/goose", r"\bgoose\.Add\w*Migration", MIGRATION),
    _command("goose", "goose", rf"\bgoose{_OPTIONS}up\b", "goose up"),
    _call("diesel", frozenset({"rs"}), "migrations", r"\.run_pending_migrations\(|\bembedded_migrations::run", "calls diesel"),
    _command("diesel", "diesel", r"\bdiesel (?:migration run|setup|database setup)\b", "diesel migration run"),
    _command("prisma", "prisma", r"\bprisma (?:migrate (?:deploy|dev|reset)|db push)\b", "prisma migrate"),
    _call("sqlx", frozenset({"rs"}), "sqlx", r"\bmigrate!\(", "calls migrate!()"),
    _command("sqlx", "sqlx", r"\bsqlx (?:migrate run|database setup)\b", "sqlx migrate run"),
    _call("yoyo", PYTHON, "yoyo", r"\.apply_migrations\(", "calls yoyo"),
    Sign("yoyo", PYTHON, "yoyo", r"^from yoyo import .*\bstep\b", MIGRATION),
    _command("yoyo", "yoyo", rf"\byoyo{_OPTIONS}(?:apply|develop)\b", "yoyo apply"),
    Sign("liquibase", CONFIG, "databasechangelog", r"""<databaseChangeLog\b|^[ \t{]*"?databaseChangeLog"?\s*:""", MIGRATION),
    Sign("liquibase", CONFIG, "changelogfile", r"\bchange[lL]ogFile\s*[=:>]", "configuration"),
    Sign("liquibase", PROJECTS, "spring", r"\b(?:liquibase-core|starter-liquibase)\b", "Spring Boot runs it", at_startup=True),
    _call("liquibase", JVM, "liquibase", r"\bnew (?:Spring)?Liquibase\(", "calls Liquibase"),
    _command("liquibase", "liquibase", rf"\bliquibase(?:{_OPTIONS}|:)update\b", "liquibase update"),
    Sign("hibernate", CONFIG, "ddl", r"""\b(?:ddl-auto|hbm2ddl\.auto)\W+(?:value\W+)?(?:update|create)""", "generates the schema", at_startup=True),
    Sign("ef core", DOTNET, "migrationbuilder", r"\bUp\(\s*(?:MigrationBuilder\b|migrationBuilder\b)", MIGRATION),
    _call("ef core", DOTNET, ".migrate", r"\bDatabase\s*\.Migrate(?:Async)?\(", "calls Database.Migrate()"),
    _call("ef core", DOTNET, ".ensure", r"\.EnsureCreated(?:Async)?\(", "calls EnsureCreated()"),
    _command("ef core", "database", r"\bdotnet(?:-| )ef database update\b", "dotnet ef database update"),
    _command("ef core", "efbundle", r"(?:\./|\.\\)efbundle\b", "efbundle"),
    Sign("ef6", DOTNET, "dbmigration", r"(?::|\bInherits)\s*DbMigration\b", MIGRATION),
    _call("ef6", DOTNET, "dbmigrator", r"\b[nN]ew DbMigrator\(", "uses DbMigrator"),
    _call("ef6", DOTNET, "database.create", r"\bDatabase\.Create(?:IfNotExists)?\(", "creates the database"),
    Sign("ef6", DOTNET, "automaticmigrations", r"\bAutomaticMigrationsEnabled\s*=\s*[tT]rue", "automatic migrations"),
    Sign("ef6", DOTNET | PROJECTS, "database", r"\b(?:MigrateDatabaseToLatestVersion|CreateDatabaseIfNotExists|DropCreateDatabase\w+)\b", "a database initializer", at_startup=True),
    Sign("ef6", DOTNET, "setinitializer", r"\bSetInitializer(?:<\w+>)?\(\s*new (?!NullDatabase|Migrate|CreateDatabase|DropCreate)", "a database initializer", at_startup=True),
    _call("dbup", DOTNET | SCRIPTS, "deploychanges", r"\bDeployChanges\]?\s*(?:\.|::)To\b", "calls DbUp"),
    Sign("dbup", PROJECTS, "dbup", r'(?i)\b(?:Include|id)="dbup', "package"),
    Sign("roundhouse", PROJECTS | DOTNET, "roundhouse", r'(?i)(?:\b(?:Include|id)="|^using )roundhouse', "package"),
    _command("roundhouse", "rh", r"\brh(?:\.exe\b| (?:--|/)(?:d|database|c|cs|connectionstring|f|files)\b)", "rh"),
    Sign("dacpac", frozenset({"sqlproj"}), "<project", r"<Project\b", "database project"),
    Sign("dacpac", PROJECTS - {"sqlproj"}, "sdk", r"MSBuild\.Sdk\.SqlProj|Microsoft\.Build\.Sql\b", "database project"),
    _call("dacpac", DOTNET, "dacservices", r"\bnew DacServices\(", "deploys a DACPAC"),
    _command("dacpac", "sql", r"(?i)\bsqlpackage\b.*:Publish\b|\bSqlAzureDacpacDeployment@|azure/sql-action@", "sqlpackage"),
)  # fmt: skip
# What the signs say of code that runs a tool, which may or may not be reached at start-up.
CALLS = frozenset(sign.what for sign in SIGNS if sign.runs and not sign.is_command)

_ONLY_LOOKS = re.compile(r"[^\n;&|#]{0,300}--(?:check|plan|sql|dry-run|help)(?![\w-])")
_PRINTS = re.compile(r"\b(?:echo|printf|Write-Host) [^;&|`(]*$")
_SPAWNS = re.compile(r"\b(?:run|call|check_call|check_output|Popen|system|execute_from_command_line)\(")
_STARTS = re.compile(r"(?i)entrypoint|^(?:start|run|boot|prestart)(?:[-_.]|$)|\.service$")
_START_LINE = re.compile(r"""\s*(?:CMD|ENTRYPOINT|web:|worker:|ExecStart|"(?:pre)?start[\w:]*"|startCommand)""")
_MAIN = re.compile(r"(?i)(?:program|startup|global\.asax|main|\w*app(?:lication)?)\.\w+")
_FACTORY = re.compile(r"(?:create|make|get|build|init)_app\w*|ready|lifespan|\w*start_?up\w*")
_SCOPE = re.compile(r"^([ \t]*)(?:async )?def (\w+)|^(?=[^\s#)])", re.MULTILINE)


def search(file: File) -> Iterator[Evidence]:
    is_migration = False
    commands = file.kind not in PYTHON or any(
        word in file.lower for word in ("subprocess", "os.system", "from_command_line")
    )
    for needle, signs in _signs_for(file.kind, commands).items():
        if needle not in file.lower:
            continue
        for sign, pattern in signs:
            matches = (match for match in file.find(pattern) if not sign.is_command or _migrates(file, match))
            for match in islice(matches, _CALLS_SHOWN if sign.runs else 1):
                is_migration |= sign.what == MIGRATION
                names = tables.of(sign.tool, file) if sign.what == MIGRATION or needle == "installed_apps" else None
                at_startup = _at_startup(file, match.start()) if sign.runs else sign.at_startup
                line = file.line(match.start())
                yield Evidence(sign.tool, file.path, line, sign.what, names, at_startup, file.in_tests)
    if not is_migration and (file.kind in CODE or file.kind in SCRIPTS):
        yield from _ddl_in_strings(file)


def _migrates(file: File, command: re.Match[str]) -> bool:
    """False for a command that is only mentioned, or told only to look."""
    before = file.before(command.start())
    if _ONLY_LOOKS.match(file.text, command.start()):
        return False
    return bool(_SPAWNS.search(before)) if file.kind in PYTHON else not _PRINTS.search(before)


def _ddl_in_strings(file: File) -> Iterator[Evidence]:
    # In lower case it is more often prose or an error message, unless it opens a string or a line.
    matches = [
        match
        for match in tables.ddl(file)
        if match[0][:4].isupper() or file.before(match.start()).rstrip()[-1:] in ("", '"', "'", "`", ";")
    ]
    if matches:
        start = matches[0].start()
        what = " ".join(matches[0][0].upper().replace("OR REPLACE", "").split()[:2])
        if len(matches) > 1:
            what += f" and {len(matches) - 1} more"
        names = tables.in_ddl(matches) or None
        at_startup = _at_startup(file, start)
        yield Evidence(IN_CODE, file.path, file.line(start), what, names, at_startup, file.in_tests)


def _at_startup(file: File, offset: int) -> bool | None:
    """True where the place is known to run whenever an app starts. Any other place might."""
    if file.kind in PYTHON:
        return _python_at_startup(file, offset) or None
    if file.kind in CODE:
        return bool(_MAIN.match(file.name)) or None
    before = file.before(offset)
    serves = "&&" in file.text[offset : offset + 400].partition("\n")[0] and "command:" in before
    return bool(_STARTS.search(file.name) or _START_LINE.match(before) or serves) or None


def _python_at_startup(file: File, offset: int) -> bool:
    before = file.before(offset)
    indent = len(before) - len(before.lstrip())
    for scope in reversed(list(_SCOPE.finditer(file.text, max(0, offset - 20_000), offset + 1))):
        def_indent, function = scope.groups()
        if function is None:
            return file.name in ("app.py", "main.py", "wsgi.py", "asgi.py", "__init__.py", "server.py", "models.py")
        if len(def_indent) < indent:
            return bool(_FACTORY.fullmatch(function))
    return False


@cache
def _signs_for(kind: str, commands: bool) -> dict[str, list[tuple[Sign, re.Pattern[str]]]]:
    by_needle: dict[str, list[tuple[Sign, re.Pattern[str]]]] = {}
    for sign in SIGNS:
        if kind in sign.kinds and (commands or not sign.is_command):
            by_needle.setdefault(sign.needle, []).append((sign, re.compile(sign.pattern, re.MULTILINE)))
    return by_needle
