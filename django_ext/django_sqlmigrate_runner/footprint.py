"""What Django's models map in one database."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connections, models, router

from sqlmigrate_runner.features.apps.footprint import MappedColumn, MappedTable
from sqlmigrate_runner.hosting.enrolment import Models
from sqlmigrate_runner.hosting.sources import Sources, is_installed, top_level

from .conf import settings_for
from .connection import outside_loop

# What shows a model in a source file.
_SIGN = re.compile(
    rb"class \w+\([^()]*(?<!Base)Model\s*[),]| =(?<!output_field =) models\.(?:\w+Field|ForeignKey)\(|db_table ="
)
# The others are named as in SQL. `set_on_delete` is what SET() returns.
_ON_DELETE = {"PROTECT": "restrict", "DO_NOTHING": None, "set_on_delete": None}


def models_of(alias: str) -> Models:
    checks = settings_for(alias).on_startup == "check"

    def tables() -> list[MappedTable]:
        # Naming a type can make Django ask MySQL for its version.
        connection = connections[alias]
        return outside_loop(connection, lambda: list(_tables(connection, checks)))

    return Models(tables, _sources)


def _sources() -> Sources:
    """The packages of the project's own apps, of its settings and of its URLs."""
    own = [config for config in apps.get_app_configs() if config.name != __package__ and not is_installed(config.path)]
    modules = [config.name for config in own if not config.name.startswith("django.")]
    modules += (getattr(settings, name, None) or "" for name in ("SETTINGS_MODULE", "ROOT_URLCONF"))
    folders = tuple(os.path.join(os.path.realpath(config.path), "") for config in apps.get_app_configs())

    def may_have_models(path: str, text: bytes) -> bool:
        # Outside an installed app, Django accepts only a model that names its app.
        return (path.startswith(folders) or b"app_label" in text) and (b"django" in text or b"models" in text)

    return Sources((root for module in modules for root in top_level(module)), _SIGN.search, may_have_models)


def _tables(connection: Any, checks: bool) -> Iterator[MappedTable]:
    # `get_models` would leave out those whose app_label is not an installed app's.
    for model in [model for group in list(apps.all_models.values()) for model in group.values()]:
        meta: Any = model._meta
        if meta.swapped or meta.required_db_vendor not in (None, connection.vendor):
            continue
        writes, reads, allowed = _routing(model, connection.alias)
        if writes or reads or allowed:
            # Django has no setting for a schema, so people write db_table = '"schema"."name"'.
            *schema, name = (part.strip('"`') for part in re.split(r'["`]\.["`]', meta.db_table))
            fields = (field for field in meta.concrete_model._meta.local_concrete_fields if field.column)
            columns = tuple(_column(field, connection) for field in fields)
            # Many projects install django.contrib.auth and the like, and never create their tables.
            library = meta.managed and is_installed(getattr(meta.app_config, "path", ""))
            certain = (writes or reads) and not meta.required_db_features and (checks or not library)
            writes = writes and not getattr(model, "sqlmigrate_read_only", False)
            yield MappedTable(name, columns, schema[-1] if schema else None, writes, certain)


def _routing(model: Any, alias: str) -> tuple[bool, bool, bool]:
    """Whether it is written here, read here, and may be here at all, as with `using()`."""
    # Django keeps a many-to-many table with the model that declares it.
    model = model._meta.auto_created or model
    try:
        writes = router.db_for_write(model) == alias
        reads = router.db_for_read(model) == alias
        return writes, reads, router.allow_migrate_model(alias, model)
    except Exception:
        # A router may need the request or an instance, and there is neither.
        return False, False, True


def _column(field: Any, connection: Any) -> MappedColumn:
    # `typed` ends as the field that gives the column its type, which for a relation is the key at its end.
    typed = field
    kind = ""
    references = None
    # The model at the other end of a relation may not be defined yet.
    with suppress(ValueError, AttributeError):
        while typed.is_relation:
            typed = typed.target_field
        kind = (field.db_type(connection) or "").lower()
        references = field.related_model._meta.db_table if field.is_relation else None
    on_delete, emulated = _on_delete(field)
    return MappedColumn(
        field.column.strip('"`'),
        kind,
        field.null,
        filled=not field.generated,
        length=typed.max_length if "char" in kind else None,
        precision=getattr(typed, "max_digits", None),
        scale=getattr(typed, "decimal_places", None),
        aware=settings.USE_TZ if isinstance(typed, models.DateTimeField) else None,
        references=references,
        on_delete=on_delete,
        emulated=emulated,
        # Django has no optimistic lock of its own. This is django-concurrency's.
        version=any(base.__name__ == "VersionField" for base in type(field).__mro__),
    )


def _on_delete(field: Any) -> tuple[str | None, bool]:
    """The action, and whether Django carries it out itself. It leaves those named DB_* to the database."""
    name = getattr(getattr(field.remote_field, "on_delete", None), "__name__", "")
    action = _ON_DELETE.get(name, name.removeprefix("DB_").replace("_", " ").lower()) or None
    return action, action is not None and not name.startswith("DB_")
